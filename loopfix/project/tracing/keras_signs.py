"""Signs in the code of which Keras it runs on, and of which backend."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from loopfix.project.tracing.neighbours import imported_modules, importers, packages
from loopfix.source.imports import Resolver
from loopfix.source.lexing import skeleton
from loopfix.source.outline import outline_of
from loopfix.source.workspace import Workspace

# Under `keras.` and `tf.keras.`. Keras 3 has none of them, or only one that raises.
_GONE = """engine estimator experimental layers.AbstractRNNCell layers.CuDNNGRU
    layers.CuDNNLSTM layers.DenseFeatures layers.LocallyConnected1D layers.LocallyConnected2D
    layers.advanced_activations layers.convolutional layers.core layers.embeddings
    layers.experimental layers.merge layers.normalization layers.pooling layers.recurrent
    layers.wrappers mixed_precision.experimental optimizers.experimental optimizers.legacy
    utils.generic_utils utils.multi_gpu_model utils.np_utils utils.vis_utils
    wrappers.scikit_learn""".split()
_ONLY_KERAS2 = re.compile(
    rf"(?:(?:tensorflow\.)?keras\.(?:{'|'.join(map(re.escape, _GONE))})"
    # Only tf.keras keeps the ops of the old backend module.
    r"|keras\.backend\.(?!backend|clear_session|epsilon|floatx|get_uid|image_data_format|is_"
    r"|result_type|set_(?:epsilon|floatx|image_data_format)|standardize_dtype)\w+"
    # These went with TensorFlow 2.15.
    r"|tensorflow\.estimator|tensorflow\.contrib|tensorflow_addons)\b"
)
_KERAS2_METHOD = re.compile(r"\.(?:fit|evaluate|predict)_generator\(")
_MAY_LEAD_THERE = re.compile(r"keras|tensorflow(?!\.python\b)")
_IMPORT_DEPTH = 3


class KerasSigns(NamedTuple):
    keras2: bool
    other_backend: bool  # PyTorch, JAX or another that builds no TensorFlow graph


def keras_signs(path: str, code: str, resolver: Resolver) -> KerasSigns:
    """`code` is the file's own, bare. The files that run with it may set the environment."""
    files = [path, *packages(path, resolver), *imported_modules(path, resolver, _IMPORT_DEPTH)]
    if "keras" in code:
        files += importers(path, resolver)
    workspace = resolver.workspace
    found = [
        workspace.recalled(("environment", f), partial(_settings, f, workspace)) for f in files
    ]
    legacy = [value for values, _ in found for value in values]
    backends = [value for _, values in found for value in values]
    # A value that is computed may be any, and then no fault of Keras 3 on TensorFlow is sure.
    keras2 = any(value in (None, "1", "true", "True") for value in legacy) or _uses_keras2(code)
    if backends:
        return KerasSigns(keras2, any(value != "tensorflow" for value in backends))
    libraries = {each.module.partition(".")[0] for each in outline_of(code).imports}
    is_foreign = "tensorflow" not in libraries and not libraries.isdisjoint(("torch", "jax"))
    return KerasSigns(keras2, is_foreign and "keras" in libraries)


def _settings(file: str, workspace: Workspace) -> list[list[str | None]]:
    text = workspace.text(file)
    return [list(_values(name, text)) for name in ("TF_USE_LEGACY_KERAS", "KERAS_BACKEND")]


def _uses_keras2(code: str) -> bool:
    imports = outline_of(code).imports
    paths = {each.bound_name: each.path for each in imports if not each.level}
    used = [f"{each.module}.{each.member}" for each in imports if not each.level]
    for root, path in paths.items():
        if root.isidentifier() and _MAY_LEAD_THERE.match(path):
            dotted = rf"{root}(?<![\w.]{root})((?:\.\w+)+)"  # a leading word is found fast
            used += [path + rest for rest in set(re.findall(dotted, code))]
    plain = (re.sub(r"\.compat\.v[12]", "", name) for name in used)
    return any(map(_ONLY_KERAS2.match, plain)) or bool(_KERAS2_METHOD.search(code))


def _values(variable: str, text: str) -> Iterator[str | None]:
    """What the text sets an environment variable to. None stands for a computed value."""
    value = r"""\s*(?:["'](?P<value>\w*)["'])?"""
    forms = []
    if variable in text:
        forms += [
            rf"""\[\s*["']{variable}["']\s*\]\s*=(?!=){value}""",
            rf"""(?:setdefault|putenv)\(\s*["']{variable}["']\s*,{value}""",
            rf"""["']{variable}["']\s*:{value}""",
            rf"(?<=[(,])\s*{variable}\s*=(?!=){value}",
            rf"""%(?:set_)?env +{variable}[ =]+["']?(?P<value>\w+)""",
        ]
    if variable == "KERAS_BACKEND" and "config.set_backend(" in text:
        forms.append(rf"config\.set_backend\({value}")
    for form in forms:
        for match in re.finditer(form, text):
            start = match.end() - len(match[0].lstrip())
            if skeleton(text)[start] not in " $":  # not in a comment or a longer string
                yield match["value"]
