"""Read from a file and its surroundings which TensorFlow and Keras it is written for."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import NamedTuple

from loopfix.core.findings import Options
from loopfix.facts.dialect import Dialect
from loopfix.project.tracing.keras_signs import keras_signs
from loopfix.project.tracing.neighbours import imported_modules, importers, modules_named
from loopfix.project.tracing.pins import pins_of
from loopfix.source.imports import Resolver
from loopfix.source.outline import outline_of, words_in
from loopfix.source.workspace import Workspace
from loopfix.specs.names import canonical

_TF1_NAMES = """Session InteractiveSession MonitoredTrainingSession MonitoredSession placeholder
    placeholder_with_default global_variables_initializer initialize_all_variables
    reset_default_graph get_variable variable_scope make_template dynamic_rnn raw_rnn rnn_cell
    bidirectional_dynamic_rnn random_normal random_uniform truncated_normal GraphKeys contrib
    add_to_collection get_collection trainable_variables global_variables assign assign_add
    layers.dense layers.conv2d train.AdamOptimizer train.GradientDescentOptimizer train.Saver
    to_float set_random_seed estimator.EstimatorSpec""".split()
_TF1_NAME = re.compile(
    r"\.(?:compat\.v1\.)?(?:nn\.|train\.)?(?:" + "|".join(map(re.escape, _TF1_NAMES)) + r")\b"
)
_STRUCTURAL = re.compile(r"Session|placeholder|initializ|default_graph|get_variable|_rnn|Saver")
_LAST_WORD = re.compile(r"\w*$")
_SESSION_CALL = re.compile(r"\b(?:Session|global_variables_initializer)\(")
_TF1_IMPORTS = frozenset(["Session", "placeholder", "get_variable", "dynamic_rnn", "contrib"])
_RUNS_GRAPH = re.compile(r"\.(?:\w*Session|placeholder)\(")
_DISABLES_V2 = re.compile(r"disable_(?:v2_behavior|eager_execution)\(")
_ENABLES_EAGER = re.compile(r"enable_(?:v2_behavior|eager_execution)\(")
_STARTS_EAGER = re.compile(r"\n[\w.]*\.enable_eager_execution\(")
_EAGER_SWITCH = re.compile(r"run_functions_eagerly(?!\(False)")
# A pattern that starts with plain text is found ten times as fast as one that does not.
_CONTROL_FLOW_V2 = (
    re.compile(r"\.enable_control_flow_v2\(\)\s*(?:#|\n)"),
    re.compile(r"\.ENABLE_CONTROL_FLOW_V2 = (?!False)"),
    re.compile(
        r"""TF_ENABLE_(?<=["'].{10})(?:CONTROL_FLOW|WHILE|COND|TENSOR_ARRAY)_V2["'](?!\W+0)"""
    ),
)
_KERAS_IS_EAGER = re.compile(r"""run_eagerly(?:["']\]?\s*[:=]|\s*=)\s*True\b(?![`.])""")
_KERAS_MAY_BE_EAGER = re.compile(r"(?:run_eagerly|dynamic)\s*=\s*(?!False)\w")
_FLOAT_POLICY = re.compile(r"set_(?:floatx|(?:global_|dtype_)?policy)\(")
_PROMOTION = re.compile(r"enable_numpy_behavior\b")
_OWN_KERAS = re.compile(r" keras\b(?:(?<=^import keras)|(?<=^from keras))", re.MULTILINE)
_EAGER_STYLE = re.compile(r"\.numpy\(\)|GradientTape\(|tf\.function\b")
_TAKES_EAGER = re.compile(r"contrib\.eager\b")
_MEANS_EAGER = re.compile(r"GradientTape\(|\nif .*executing_eagerly\(")
_STARTS_GRAPH = re.compile(r"\n[\w.]*\.disable_eager_execution\(")
_STARTS_V1 = re.compile(r"\n[\w.]*\.disable_(?:v2_behavior|control_flow_v2)\(")
_IMPORT_DEPTH = 3
_REFUSES_XLA = re.compile("supports_jit")
# What counts in the modules that a file imports, too.
_SWITCHES = (
    *(_ENABLES_EAGER, *_CONTROL_FLOW_V2, _EAGER_SWITCH, _KERAS_IS_EAGER),
    *(_FLOAT_POLICY, _PROMOTION, _REFUSES_XLA, _STARTS_GRAPH, _STARTS_V1),
)


def dialect_of(path: str, code: str, resolver: Resolver, options: Options) -> Dialect:
    pins, keras = pins_of(path, resolver.workspace), keras_signs(path, code, resolver)
    graph, reason = _own_signs(code)
    if graph is None and (related := _related_sign(path, resolver)):
        graph, reason = True, related
    if graph is None and pins.tf1:
        graph, reason = True, f"{pins.file} pins TensorFlow 1"
    if graph and not _RUNS_GRAPH.search(code) and (module := _eager_import(path, resolver)):
        graph, reason = False, f"it imports {module}, which turns eager execution on"
    if not graph and options.strategy == "initializer":
        graph, reason = True, "--strategy initializer"
    disabled = bool(_DISABLES_V2.search(code))
    only_tf1 = pins.tf1 or ("compat" not in code and "." in _tf1_name(code))
    keras2 = pins.keras2 or keras.keras2
    # Only Keras 3 has other backends.
    foreign_keras = keras.other_backend and not keras2
    workspace = resolver.workspace
    near = {
        pattern
        for file in imported_modules(path, resolver, 2)
        for pattern in workspace.recalled(("switches", file), partial(_switches, file, workspace))
    }

    def is_near(pattern: re.Pattern[str], text: str = code) -> bool:
        return pattern in near or bool(pattern.search(text))

    return Dialect(
        graph=bool(graph),
        reason=reason or "no sign of a graph or a tf.function",
        assumed=graph is None,
        only_tf1=only_tf1,
        only_tf2=disabled and not only_tf1,
        starts_eager=".numpy()" in code
        and not (graph or pins.tf1 or "compat" in code or is_near(_ENABLES_EAGER)),
        control_flow_v2=any(is_near(each, workspace.text(path)) for each in _CONTROL_FLOW_V2)
        or _has_control_flow_v2(code, only_tf1, near),
        keras2=keras2,
        is_keras3=not keras2 and "tf_keras" not in code and bool(_OWN_KERAS.search(code)),
        # A switch may be thrown where no trace goes. One that a trace sees overrides this.
        functions_run_eagerly=is_near(_EAGER_SWITCH),
        sets_float_policy=is_near(_FLOAT_POLICY),
        may_refuse_xla=is_near(_REFUSES_XLA),
        promotes_dtypes=is_near(_PROMOTION),
        keras_runs_eagerly=foreign_keras
        or is_near(_KERAS_IS_EAGER, workspace.text(path))
        or bool(_KERAS_MAY_BE_EAGER.search(code)),
    )


def _switches(file: str, workspace: Workspace) -> list[re.Pattern[str]]:
    text = workspace.text(file)
    return [pattern for pattern in _SWITCHES if pattern.search(text)]


def _eager_import(path: str, resolver: Resolver) -> str:
    files = imported_modules(path, resolver)
    eager = (each for each in files if _STARTS_EAGER.search(resolver.workspace.text(each)))
    return os.path.basename(next(eager, ""))


def _has_control_flow_v2(code: str, only_tf1: bool, near: set[re.Pattern[str]]) -> bool:
    if "enable_control_flow_v2(" in code:
        return True
    if only_tf1 or re.search(r"disable_(?:v2_behavior|control_flow_v2)\(", code):
        return False
    is_graph = "disable_eager_execution(" in code or re.search(r"Graph\((?<!\wGraph\()", code)
    return _STARTS_V1 not in near and (_STARTS_GRAPH in near or bool(is_graph))


def _own_signs(code: str) -> tuple[bool | None, str]:
    if sign := _DISABLES_V2.search(code):
        return True, f"the file calls {sign[0]})"
    if sign := _ENABLES_EAGER.search(code):
        return False, f"the file calls {sign[0]})"
    name = _tf1_name(code)
    if (".compat." in name or "hasattr(tf," in code) and "executing_eagerly(" in code:
        return None, "the file is written for both modes"
    if _TAKES_EAGER.search(code) and _MEANS_EAGER.search(code) and not _RUNS_GRAPH.search(code):
        return False, "the file is written for TensorFlow 1's eager execution"
    if _EAGER_STYLE.search(code):
        # TF2 code may borrow a TF1 name, or keep its session to a graph of its own.
        borrowed = "compat" in code and (not _RUNS_GRAPH.search(code) or "as_default(" in code)
        if not name or borrowed:
            return None, "the file is written for eager execution"
    return (True, f"the file uses {name}") if name else (None, "")


def _tf1_name(code: str) -> str:
    """The first name in the code that only TensorFlow 1's API has."""
    imports = [each for each in outline_of(code).imports if each.module.startswith("tensorflow")]
    aliases = {
        "tf",
        "tf1",
        "v1",
        *(each.bound_name for each in imports if canonical(each.path) == "tf"),
    }
    for sign in _TF1_NAME.finditer(code):
        root: str = _LAST_WORD.findall(code[max(sign.start() - 24, 0) : sign.start()])[0]
        # TF2 code borrows TF1's ops by their long names, but not its sessions or scopes.
        is_borrowed = not _STRUCTURAL.search(sign[0]) and (
            ".compat." in sign[0] or (root != "tf" and "v2" in code)
        )
        if root in aliases and not is_borrowed:
            return root + sign[0]
    for imported in imports:
        if imported.member in _TF1_IMPORTS or ".contrib" in imported.module:
            return imported.member or imported.module
        if imported.member in ("*", "session") and (call := _SESSION_CALL.search(code)):
            return call[0].rstrip("(")
    return ""


def _related_sign(path: str, resolver: Resolver) -> str:
    text = resolver.workspace.text(path)
    own = outline_of(text).bare
    eager_style = bool(_EAGER_STYLE.search(own)) or "compat.v2" in own
    if "tensorflow" in own:
        files = modules_named(path, resolver, frozenset(words_in(own)), _IMPORT_DEPTH)
    else:  # a script may do no more than start the modules that use it
        files = imported_modules(path, resolver, _IMPORT_DEPTH)
    for file in files:
        signs = _graph_signs(file, resolver.workspace)
        if signs.disables_v2 or (signs.is_tf1 and not eager_style):
            return f"it imports {os.path.basename(file)}, which is graph code"
    for file in [] if eager_style else importers(path, resolver):
        if _graph_signs(file, resolver.workspace).is_graph:
            return f"{os.path.basename(file)}, which imports it, is graph code"
    return ""


class _GraphSigns(NamedTuple):
    is_graph: bool
    is_tf1: bool
    disables_v2: bool


def _graph_signs(file: str, workspace: Workspace) -> _GraphSigns:
    def read() -> _GraphSigns:
        code = outline_of(workspace.text(file)).bare
        is_graph = bool(_own_signs(code)[0])
        # TF2 projects keep modules that spell out `compat.v1`, for tests or old exports.
        is_tf1 = is_graph and ".compat." not in _tf1_name(code)
        return _GraphSigns(is_graph, is_tf1, bool(_DISABLES_V2.search(code)))

    return workspace.recalled(("graph", file), read)
