"""Code that TensorFlow traces as a whole, and `tf.function`."""

from __future__ import annotations

from collections.abc import Callable

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.call_events import Called
from loopfix.facts.call_keys import call_key
from loopfix.facts.context import PythonLoop, Traced, TracedKind
from loopfix.facts.conversion import kind_of, type_of
from loopfix.facts.events import How
from loopfix.facts.marks import KERAS_INPUT, PROBED, STATEFUL
from loopfix.facts.queries import (
    array_of,
    const_of,
    exact_items,
    is_none,
    leaves,
    tensors_in,
    unwrapped,
)
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.types import DYNAMIC, STATIC, Type, is_fixed
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Decorated,
    Handle,
    Holder,
    Instance,
    Map,
    Partial,
    Plain,
    Scope,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
)
from loopfix.interpreter.operators import truth
from loopfix.models import state, structures, tensors
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes, scopes
from loopfix.specs import loops

_EAGER = "functions run eagerly"


def trace(t: Tracer, traced: Traced, run: Callable[[], Value]) -> Value:
    """Run code as TensorFlow traces it, and again if it made variables."""
    outer, site = t.ctx.traced, traced.site
    # A second pass of an eager Python loop only asks which functions are made again.
    is_second_pass = t.ctx.replay and t.mode == "eager" and not t.ctx.frame
    if t.loading or is_second_pass:
        return UNKNOWN
    is_nested = outer and outer.kind != "unseen" and not t.ctx.lifted
    if outer and is_nested and (outer.kind == "function" or traced.kind != "function"):
        was_compiled, outer.is_compiled = outer.is_compiled, outer.is_compiled or traced.is_compiled
        result = run()
        outer.is_compiled |= was_compiled
        return result
    first_event = len(t.trace.events)
    inside = t.ctx._replace(traced=traced, lifted=False, loops=(), tensor_ifs=())

    def traced_run() -> Value:
        with t.budget_for(site), t.within(inside._replace(replay=t.ctx.replay)):
            result = run()
            tensors.use(t, [result], site)
            t.notes.observe(result, "result")
            return result

    if t.recorder and not t.visits[site.node]:
        traced_run()  # so that the log shows what one call leaves for the next
    with t.heap.watch() as changes:
        result = traced_run()
    if (traced.kind in ("function", "dataset") or traced.is_step) and not outer:
        state.settle(t, traced, result, changes, set())
    t.check_repeats(traced, first_event, traced_run)
    return _crossed(t, result, site)


def new_trace(t: Tracer, kind: TracedKind, site: Site, *, certain: bool = True) -> Traced:
    t.tick()
    return Traced(kind, site, t.ctx, t.now, certain)


def _crossed(t: Tracer, value: Value, site: Site, is_batch: bool = False, depth: int = 3) -> Value:
    """A value on the other side of a traced function's boundary."""
    if isinstance(value, Seq) and value.kind in ("list", "tuple") and depth:
        values = [_crossed(t, v, site, is_batch, depth - 1) for v in value.items.values]
        return value.like(values, t.tick())
    if isinstance(value, Map) and depth:
        mapping = Map(t.tick())
        for key, entry in value.slots.items():
            mapping.slots[key] = _crossed(t, entry, site, is_batch, depth - 1)
        return mapping
    if type(value) is Tensor or (isinstance(value, Plain) and value.kind == "array"):
        dtype, shape = type_of(value)
        dtype = dtype or tensors.shown_dtype(t, value)
        if shape and not getattr(value, "symbolic", False) and KERAS_INPUT not in value.marks:
            shape = tuple(size if is_fixed(size) else STATIC for size in shape)
        if shape and is_batch:  # Keras runs a layer on other sizes than those that it has met
            shape = (None, *(size if is_fixed(size) else None for size in shape[1:]))
        tensor = tensors.fed(t, "argument", site, kind_of(value), Type(dtype, shape))
        tensor.marks |= value.marks & {m for f in t.ctx.frames() for m in f.own_marks}
        tensor.link, tensor.array = (value,), array_of(value)
        return t.notes.derive(tensor, "argument", value)
    if isinstance(value, Plain) and value.kind == "data" and not t.recorder and not value.counts:
        return Unknown(value.marks)  # one of NumPy's numbers becomes a tensor
    return value


def as_arguments(t: Tracer, args: Arguments, is_batch: bool = False) -> Arguments:
    copy = args.after((), {})
    copy.positional = [_crossed(t, v, args.site, is_batch) for v in args.positional]
    copy.keywords = {k: _crossed(t, v, args.site, is_batch) for k, v in args.keywords.items()}
    return copy


def _converted(t: Tracer, value: Value | None, spec: Value, site: Site) -> Value:
    """An argument as an `input_signature` makes it, whatever was passed."""
    if isinstance(spec, Seq) and spec.items.exact:
        given = exact_items(value) or ()
        parts = [*given, *[None] * len(spec.items.values)]
        pairs = zip(parts, spec.items.values, strict=False)
        return spec.like([_converted(t, part, each, site) for part, each in pairs], t.tick())
    tensor = tensors.fed(t, "argument", site)
    if isinstance(typed := structures.of_signature(spec), Type):
        tensor.kind, (tensor.dtype, tensor.shape) = "tensor", typed
    tensor.link = (value or UNKNOWN,)
    return t.notes.derive(tensor, "argument", value, spec)


def _by_signature(t: Tracer, callee: Value, args: Arguments, signature: Value) -> Arguments:
    function, given = unwrapped(callee), args.after((), {})
    names = function.signature.positional if function else ()
    is_bound = bool(function and function.owner) and callee is function
    first = int(is_bound or (bool(function and function.owner) and not exact_items(signature)))
    specs = exact_items(signature)
    if specs is None:
        specs = (UNKNOWN,) * (len(args.values()) - first)
    for index, spec in enumerate(specs, first):
        name = names[index] if index < len(names) else ""
        if index < len(given.positional):
            given.positional[index] = _converted(t, given.positional[index], spec, args.site)
        elif name in given.keywords:
            given.keywords[name] = _converted(t, given.keywords[name], spec, args.site)
        elif function and name in function.defaults and not given.more_positional:
            given.keywords[name] = _converted(t, function.defaults[name], spec, args.site)
        elif given.more_positional and index == len(given.positional):
            given.positional.append(_converted(t, None, spec, args.site))
    return given


def _function(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.PURE)
    for loop in t.ctx.loops[-1:]:
        loop.makes_functions = True
    for loop in t.ctx.loops:
        if not loop.first_pass and t.ctx.conditions_since(loop.ctx) <= {"try"}:
            loop.remade.add(args.site)
    options = Holder(t.tick())
    options.slots["signature"] = args.get("input_signature") or NONE
    compiles = args.keywords.get("jit_compile") or args.keywords.get("experimental_compile")
    options.slots["compiles"] = compiles or NONE
    options.slots["features"] = args.keywords.get("experimental_autograph_options", NONE)
    callee = args.get("func")
    converts = const_of(args.get("autograph"), True) is not False
    if is_none(callee):
        return Decorated("function_options", NONE, args.site, converts, options)
    return Decorated("function", callee or NONE, args.site, converts, options)


def may_run_eagerly(t: Tracer) -> bool:
    switch = t.graph_state.slots.get(_EAGER)
    return truth(switch) is not False if switch else t.dialect.functions_run_eagerly


def _switch_eager(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.heap.write(t.graph_state, _EAGER, args.first())
    return NONE


def call(t: Tracer, function: Decorated, args: Arguments) -> Value:
    if may_run_eagerly(t):
        return t.call(function.callee, args)
    options = function.state.slots if function.state else {}
    signature = options.get("signature", NONE)
    tensors.use(t, args.values(), args.site)
    for leaf in (leaf for value in args.values() for leaf in leaves(value) if t.recorder):
        t.use(leaf, How.TRACED_WITH, args.site)

    def run() -> Value:
        if is_none(signature):
            given = as_arguments(t, args)
        else:
            given = _by_signature(t, function.callee, args, signature)
        compiled = t.ctx.compiled or truth(options.get("compiles", NONE)) is True
        # AutoGraph's optional features convert asserts, lists and more.
        is_plain = is_none(options.get("features"))
        inside = t.ctx if is_plain else t.under("wrapper", function.site)
        with t.within(inside._replace(compiled=compiled, never_converted=False)):
            return t.call_back(function.callee, given, function.converts)

    traced = new_trace(t, "function", function.site)
    traced.wrapper = function.state
    traced.is_compiled = truth(options.get("compiles", NONE)) is not False
    if not t.ctx.traced:
        _note_call(t, function, args, traced, has_signature=not is_none(signature))
    result = _returned(trace(t, traced, run))
    for tensor in tensors_in(result) if not is_none(signature) else ():
        if tensor.shape and tensor.born > traced.born:  # a caller's graph may infer these sizes
            tensor.shape = tuple(None if size == DYNAMIC else size for size in tensor.shape)
    return result


def _note_call(
    t: Tracer, function: Decorated, args: Arguments, traced: Traced, *, has_signature: bool
) -> None:
    callee, wrapper = unwrapped(function.callee), function.state
    loops = [loop for loop in t.ctx.loops if wrapper and loop.born < wrapper.born]
    bound = {nodes.dotted(each) for loop in loops[-1:] for each in nodes.targets(loop.site.node)}
    captures = not callee or any(
        name in bound or _is_of_pass(callee.closure.owner_of(name), loops)
        for name in scopes.free_names(callee.site.node)
    )
    keyed, key = [leaf for value in args.values() for leaf in leaves(value)], call_key(args)
    if has_signature:  # only the object of a method has a trace of its own
        keyed = [each for each in args.positional[:1] if isinstance(each, Instance)]
        key = tuple(keyed)
    at = args.site, t.ctx, t.mode
    t.emit(Called(*at, function, args, traced, keyed, key, has_signature, captures))


def _is_of_pass(scope: Scope | None, loops: list[PythonLoop]) -> bool:
    return bool(scope and loops and scope.born > loops[-1].born)


def _returned(result: Value) -> Value:
    """A TensorArray comes back from a `tf.function` as a bare tensor, with none of its methods."""
    for tensor in tensors_in(result):
        if tensor.kind == "array" and tensor.op == "argument":
            tensor.op = "returned array"
    return result


def _wrap_function(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """It traces once and at once, and the function may make variables as in a TF1 graph."""
    args.names = ("fn", "signature")
    specs = exact_items(args.get("signature"))

    def run() -> Value:
        given = [_converted(t, None, spec, args.site) for spec in specs or ()]
        is_spec = [isinstance(spec, (Handle, Seq)) for spec in specs or ()]
        values = [g if s else spec for g, s, spec in zip(given, is_spec, specs or (), strict=True)]
        return t.call_back(args.get("fn"), Arguments(args.site, values, more_positional=not specs))

    graph = Handle("graph", args.site, t.ctx, t.tick())
    with t.within(
        t.in_block(t.ctx, "placement", "wrap_function", t.notes.term())._replace(graph=graph)
    ):
        trace(t, new_trace(t, "graph", args.site), run)
    return UNKNOWN


def _do_not_convert(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.PURE)
    return (
        Decorated("unconverted", args.first(), args.site) if args.values() else Partial(symbol, ())
    )


def _executing_eagerly(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.PURE)
    t.notes.reads([Shared.RUNTIME])
    t.notes.operand(Const(t.builds_graph), "in a graph")
    traced = t.ctx.traced
    if t.builds_graph and (not traced or traced.certain):
        return Const(False)
    return Unknown(frozenset([PROBED, STATEFUL]))


MODELS: dict[str, Model] = {
    "tf.function": _function,
    "tf.wrap_function": _wrap_function,
    "tf.autograph.experimental.do_not_convert": _do_not_convert,
    "tf.executing_eagerly": _executing_eagerly,
    **dict.fromkeys(loops.EAGER_SWITCHES, _switch_eager),
}
