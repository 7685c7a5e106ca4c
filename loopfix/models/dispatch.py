"""Route a call that leaves the project to its model or its record. With neither, it is opaque."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from loopfix.facts.arguments import Arguments, unseen_arguments
from loopfix.facts.call_events import Called
from loopfix.facts.context import VariableScope
from loopfix.facts.marks import LISTED, OWN_GRADIENT
from loopfix.facts.queries import const_of, exact_items, is_handle, tensors_in
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.types import DYNAMIC, STATIC, Shape, is_fixed
from loopfix.facts.values import (
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Function,
    Handle,
    Instance,
    Manager,
    Map,
    Method,
    Parameter,
    Partial,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter import formats, havoc, managers
from loopfix.interpreter.cached_results import is_cache
from loopfix.models import (
    autograph,
    branches,
    cells,
    command_lines,
    control_flow,
    datasets,
    estimators,
    functions,
    gradients,
    graph_collections,
    keras_callbacks,
    keras_cells,
    keras_steps,
    layers,
    python,
    python_uses,
    recorded,
    records,
    reflection,
    scopes,
    script_tools,
    sessions,
    state,
    subclasses,
    switches,
    tensor_syntax,
    tensors,
    updates,
    variables,
)
from loopfix.models.structures import Dataset
from loopfix.models.tracer import Model, Tracer
from loopfix.models.types import shape_given
from loopfix.specs import graphs, lookup, loops, makers, names, traits
from loopfix.specs.generated import names_in

# Python's own calls have no effect unless their model says so.
_OF_PYTHON = {**python.MODELS, **records.MODELS, **reflection.MODELS, **script_tools.MODELS}
_OF_TENSORFLOW = {
    name: model
    for owner in (
        *(autograph, branches, cells, control_flow, datasets, estimators, functions, gradients),
        *(graph_collections, keras_callbacks, keras_cells, keras_steps),
        *(scopes, sessions, switches, updates),
    )
    for name, model in owner.MODELS.items()
}
_CALLABLE = Function | Partial | Decorated


def call(t: Tracer, callee: Value, args: Arguments) -> Value | None:
    if isinstance(callee, (Symbol, Method)) and callee.name.endswith("__new__") and not t.loading:
        t.notes.gap(f"`{args.site.brief}` makes an object without its `__init__`")
    if isinstance(callee, Symbol):
        result = _call_symbol(t, callee, args)
        if result and callee.name in traits.IDEMPOTENT:
            state.note_settled(t, args.values(), result)
        return result
    if isinstance(callee, Method):
        return _call_method(t, callee.receiver, callee.name, args)
    if isinstance(callee, (Handle, Instance)):
        return _call_method(t, callee, "__call__", args)
    return _call_decorated(t, callee, args) if isinstance(callee, Decorated) else None


def _version(t: Tracer, symbol: Symbol) -> Literal[1, 2] | None:
    """Which of a call's two signatures applies."""
    if symbol.name.startswith("keras"):
        return 1 if t.dialect.keras2 or not names.may_be_keras3(symbol.path) else 2
    if ".v2." in symbol.path:
        return 2
    if ".v1." in symbol.path or t.dialect.only_tf1:
        return 1
    is_public = ".python." not in symbol.path
    return 2 if t.dialect.only_tf2 or (t.dialect.starts_eager and is_public) else None


@cache
def _model_of(name: str) -> tuple[Model | None, bool]:
    """And whether the call keeps its arguments, so that all that they hold counts."""
    if model := _OF_PYTHON.get(name) or _OF_TENSORFLOW.get(name):
        return model, False
    if not name.startswith(("tf.", "keras.")):
        return None, False
    if maker := makers.makers().get(name):
        return partial(variables.make, maker=maker), True
    return (None if lookup.spec_of(name) else layers.model_for(name)), True


def _call_symbol(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    name = symbol.name
    args.names = lookup.parameters_of(name, _version(t, symbol))
    model, whole = _model_of(name)
    if "flags.DEFINE_" in name:
        command_lines.note_flag(t, symbol, args)
    if name in graphs.ALSO_READS:
        t.notes.reads([graphs.ALSO_READS[name]])
        if graphs.ALSO_READS[name] is Shared.OPS:
            graph_collections.note_ops_read(t, args.site)
        tensors.note_started(t)
    elif name.startswith(graphs.EXPORTS) and t.mode == "graph":
        t.notes.reads([Shared.OPS])
    if model:
        role = Role.PURE if name in _OF_PYTHON else Role.EFFECT
        return _logged(t, name, args, partial(model, t, symbol, args), role, whole=whole)
    if name.endswith(".__init__") and symbol.is_tensorflow:
        return _logged(t, name, args, partial(subclasses.initialize, t, args.first(), args))
    spec = lookup.spec_of(name)
    special = spec and (python.folded(t, name, args) or python.on_tensors(t, name, args))
    return special or (spec and recorded.call(t, name, spec, args))


def _logged(
    t: Tracer,
    head: str,
    args: Arguments,
    run: Callable[[], Value | None],
    role: Role = Role.EFFECT,
    *,
    receiver: Value | None = None,
    whole: bool = False,
) -> Value | None:
    if not t.recorder:
        return run()
    given = {"self": receiver, **args.bound()} if receiver else args.bound()
    with t.notes.call(head, args.site, given, role, whole):
        result = run()
        if not result:
            t.notes.is_a(Role.PURE)  # the opaque call that follows stands for it
        return result and t.notes.labelled(result)


def _call_decorated(t: Tracer, callee: Decorated, args: Arguments) -> Value:
    if callee.kind == "function":
        return functions.call(t, callee, args)
    if callee.kind == "function_options":
        return Decorated("function", args.first(), callee.site, callee.converts, callee.state)
    if callee.kind == "template":
        return scopes.call_template(t, callee, args)
    if callee.kind == "contextmanager":
        return managers.from_generator(t, callee.callee, args)
    if callee.kind == "configured" or (callee.kind == "scoped" and t.ctx.is_in("arg_scope")):
        args = replace(args, more_keywords=True)
    if callee.kind == "custom_gradient":
        value, *gradient = exact_items(t.call(callee.callee, args)) or [UNKNOWN]
        havoc.havoc(t, args.site, gradient)
        for tensor in (each for each in tensors_in(value) if each.born > args.started):
            tensor.marks |= {OWN_GRADIENT}
        return value
    if callee.kind == "unconverted":
        with t.within(t.ctx._replace(never_converted=True)):
            return t.call(callee.callee, args)
    if callee.kind == "recomputed":  # the gradient calls it again, outside AutoGraph
        return t.call_back(callee.callee, args, t.ctx.converted and None)
    if callee.kind == "name_scope":
        with t.within(t.ctx._replace(name_scopes=(*t.ctx.name_scopes, "?"))):
            return t.call(callee.callee, args)
    if callee.kind == "identity":
        return args.first()
    if callee.kind == "unplaced":  # a partial whose arguments are not all known
        havoc.opaque_call(t, args.site, UNKNOWN, args.bound())
        return t.call(callee.callee, unseen_arguments(args.site))
    with t.within(t.under("wrapper", callee.site) if callee.kind == "unknown" else t.ctx):
        result = t.call(callee.callee, args)
    return _remembered(t, callee, result) if is_cache(callee) and not t.recorder else result


def _remembered(t: Tracer, cache: Decorated, result: Value) -> Value:
    """A cache may give what an earlier call made, outside any trace."""
    slot = "remembered", cache
    if t.ctx.traced:
        return t.one_of([t.graph_state.slots.get(slot, result), result])
    t.heap.write(t.graph_state, slot, result)
    return result


def _call_method(t: Tracer, receiver: Value, name: str, args: Arguments) -> Value | None:
    if isinstance(receiver, Decorated):
        return _call_on_wrapper(t, receiver, name, args)
    is_saver = isinstance(receiver, Tensor) and receiver.op == "Saver"  # a proof follows its paths
    if name in ("restore", "assert_consumed", "assert_existing_objects_matched") and not is_saver:
        t.notes.reads([Shared.FULL_NAMES])
    if name == "get" and isinstance(receiver, Map):
        python_uses.note_looked_up(t, receiver, args)
        state.note_optional(receiver.slots.get(const_of(args.first())))
    if name == "format" and isinstance(template := const_of(receiver), str):
        formats.with_method(t, template, args)
    if name == "set_shape":
        t.has_set_shape = True
        for frame in t.ctx.frames():
            frame.may_set_shapes = True
    entered = receiver if name == "__enter__" else args.first() if name == "enter_context" else None
    if isinstance(entered, Manager):  # it may be a scope that reuses
        scopes.call_method(t, scopes.current(t, t.ctx), "reuse_variables")
    if name == "add_argument":
        command_lines.note_option(t, args)
    elif name == "set_defaults":
        command_lines.note_defaults(t, args)
    if name == "consumers":
        graph_collections.note_ops_read(t, args.site)
    if name == "get_layer":
        t.notes.reads([Shared.NAMES])
    run = partial(_call_modelled_method, t, receiver, name, args)
    is_modelled = isinstance(receiver, (Tensor, Instance, Class, Handle, VariableScope, Unknown))
    if is_modelled and (result := _logged(t, f".{name}", args, run, receiver=receiver)):
        return result
    if isinstance(receiver, Seq) and receiver.fields and name == "_replace":
        return records.replaced(t, receiver, args)
    for prefix in _record_prefixes(receiver, name):
        if spec := lookup.spec_of(f"{prefix}.{name}"):
            given = args.after((receiver,), {})
            given.names = lookup.parameters_of(f"{prefix}.{name}", None) or ("self",)
            result = recorded.call(t, f"{prefix}.{name}", spec, given)
            return command_lines.parsed(t, name, args) or result
    if _stands_for_graph(receiver):  # it may find variables and ops by their names
        t.notes.reads([Shared.NAMES, Shared.FULL_NAMES])
    return None


def _stands_for_graph(value: Value) -> bool:
    if isinstance(value, Method):
        return value.name == "graph"
    return isinstance(value, VariableScope) or is_handle(value, "graph")


def _record_prefixes(receiver: Value, name: str) -> list[str]:
    """The types that a receiver may have."""
    if isinstance(receiver, Const):
        return [f"builtins.{type(receiver.value).__name__}"]
    if isinstance(receiver, Plain):
        is_text = receiver.kind in ("text", "data")
        return ["np.ndarray"] * (receiver.kind != "text") + ["builtins.str"] * is_text
    if isinstance(receiver, Tensor):
        is_variable = isinstance(receiver, Variable) or name in names_in("variable_writers")
        return ["tf.Variable"] * is_variable
    if type(receiver) is Unknown and LISTED in receiver.marks:
        return ["tf.Variable"] * name.startswith("assign")
    if isinstance(receiver, Handle):
        return {"library": [receiver.name], "graph": ["tf.Graph"]}.get(receiver.kind, [])
    return []


def _call_on_wrapper(t: Tracer, wrapper: Decorated, name: str, args: Arguments) -> Value | None:
    if wrapper.kind == "property" and name in ("setter", "deleter"):
        return python.with_setter(t, wrapper, args.first()) if name == "setter" else wrapper
    if name in ("get_concrete_function", "__call__"):
        earlier = len(t.trace.events)
        result = _call_decorated(t, wrapper, args)
        for event in t.trace.events[earlier:]:
            if isinstance(event, Called) and event.args is args:
                event.only_traces = name != "__call__"
        return result if name == "__call__" else UNKNOWN
    return None


def _call_modelled_method(t: Tracer, receiver: Value, name: str, args: Arguments) -> Value | None:
    if isinstance(receiver, Tensor):
        return _call_on_tensor(t, receiver, name, args)
    if isinstance(receiver, (Instance, Class)):
        result = subclasses.call_inherited(t, receiver, name, args)
        if not result and isinstance(receiver, Instance) and subclasses.is_layer(receiver.cls):
            return keras_steps.call_method(t, receiver, name, args)
        return result
    if isinstance(receiver, VariableScope):
        return scopes.call_method(t, receiver, name)
    if not isinstance(receiver, Handle):
        return _call_on_unknown(t, receiver, name, args)
    if receiver.name in loops.SOLVERS:
        return control_flow.call_solver(t, receiver, name, args)
    if isinstance(receiver, Dataset) and receiver.kind == "dataset":
        return datasets.call_method(t, receiver, name, args)
    if receiver.kind == "estimator":
        estimators.call_estimator(t, receiver, name, args)
    elif receiver.kind in ("session", "graph", "iterator"):
        return sessions.call_method(t, receiver, name, args)
    elif receiver.kind == "namedtuple" and name == "__call__":
        t.notes.is_a(Role.PURE)
        return records.new_tuple(t, receiver.name.split(), args)
    elif receiver.kind in ("layer", "metric", "optimizer", "initializer", "tape"):
        return layers.call_method(t, receiver, name, args)
    return None


def _call_on_tensor(t: Tracer, tensor: Tensor, name: str, args: Arguments) -> Value | None:
    if name == "get_shape":
        t.notes.is_a(Role.PURE)
        return tensor_syntax.static_shape(t, tensor, args.site.head)
    if name == "set_shape":
        _set_shape(tensor, shape_given(args.first()))
        return Const(None)
    if name in ("eval", "numpy", "run"):
        return sessions.evaluate(t, name, tensor, args)  # type: ignore[arg-type]
    if tensor.op == "Saver":
        return sessions.call_saver(t, tensor, name, args)
    if updates.is_array_method(tensor, name, args):
        return updates.call_array_method(t, tensor, name, args)
    return None


def _set_shape(tensor: Tensor, given: Shape | None) -> None:
    """It adds to what is known, and takes nothing away."""
    old = tensor.shape
    if given is not None and old is not None and len(old) == len(given):
        pairs = zip(old, given, strict=True)
        given = tuple(
            was if size == DYNAMIC or (size == STATIC and is_fixed(was)) else size
            for was, size in pairs
        )
    elif given is not None and not tensor.has_no_rank:
        given = tuple(None if size == DYNAMIC else size for size in given)
    tensor.shape, tensor.args, tensor.has_no_rank = given, None, False


def _call_on_unknown(t: Tracer, receiver: Value, name: str, args: Arguments) -> Value | None:
    """A method of an unknown object, where what it is given shows what the object is."""
    first = args.first()
    is_op = isinstance(first, Symbol) and first.is_tensorflow and "args" in args.keywords
    if name == "run" and (is_op or isinstance(first, _CALLABLE)):  # a distribution strategy
        given = exact_items(args.keywords.get("args") or args.second())
        inside = t.in_block(t.ctx, "placement", "run", t.notes.term())
        with t.within(inside):
            return t.call(first, Arguments(args.site, list(given or ()), more_positional=True))
    if name == "run" and t.mode == "graph":
        key = (receiver.receiver, receiver.name) if isinstance(receiver, Method) else receiver
        if tensors_in(first) or args.keywords.keys() & {"feed_dict", "fetches"}:
            t.sessions.add(key)
        return sessions.run(t, args) if key in t.sessions and key is not UNKNOWN else None
    if name == "numpy" and isinstance(receiver, Parameter) and not args.values():
        return sessions.evaluate(t, "numpy", receiver, args)
    if name == "map" and isinstance(first, _CALLABLE) and "num_parallel_calls" in args.keywords:
        return datasets.new(t, args, datasets.mapped(t, args))
    is_reduction = const_of(first) in ("SUM", "MEAN") or "ReduceOp." in getattr(first, "name", "")
    if name == "reduce" and is_reduction and tensors_in(args.second()):
        t.notes.is_a(Role.OP)
        return tensors.make(t, name, args.site, args.values()[1:], kind="nest")
    if name in loops.DISTRIBUTORS:
        return datasets.distributed(t, args)
    if name == "reuse_variables":
        return scopes.call_method(t, scopes.current(t, t.ctx), name)
    if name in ("get_shape", "as_list") and not args.values():
        t.notes.is_a(Role.PURE)
        return Plain("data", receiver.marks if name == "as_list" else frozenset())
    return None
