"""Code that TensorFlow traces as a whole: `tf.function`, `Dataset.map` and Estimator hooks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from loopfix.analysis import calls, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import Traced
from loopfix.analysis.models import collections, sessions
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    PROBED,
    STATEFUL,
    UNKNOWN,
    Const,
    Decorated,
    Function,
    Handle,
    Holder,
    Map,
    Partial,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    const_of,
    exact_items,
    is_none,
    marks_of,
)
from loopfix.source import nodes
from loopfix.source.chunk import Site

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model

_MAPPING_METHODS = frozenset(["map", "filter", "flat_map", "interleave", "scan"])
_DATASET_METHODS = frozenset(
    """batch padded_batch shuffle repeat take skip prefetch cache unbatch enumerate concatenate
    shard window apply with_options""".split()
)
_DATASET_SOURCES = """Dataset.from_tensor_slices Dataset.from_tensors Dataset.from_generator
    Dataset.range Dataset.zip Dataset.list_files TFRecordDataset TextLineDataset""".split()


def trace(
    t: Tracer, kind: str, site: Site, run: Callable[[], Value], certain: bool = True
) -> Value:
    """Run code as TensorFlow traces it, and again if it made variables."""
    outer = t.ctx.traced
    if t.loading:
        return UNKNOWN
    if outer and not t.ctx.lifted and (outer.kind == "function" or kind != "function"):
        return run()
    traced = Traced(kind, site, t.ctx, t.now + 1, certain)
    t.tick()
    first_event = len(t.trace.events)
    inside = t.ctx._replace(traced=traced, lifted=False, loops=())

    def traced_run() -> Value:
        with t.budget_for(site), t.within(inside._replace(replay=t.ctx.replay)):
            result = run()
            tensors.use(t, [result], site)
            return result

    result = traced_run()
    if not t.ctx.replay:
        t.trace.draws += [draw for draw in traced.draws if draw in marks_of(result)]
    t.check_repeats(first_event, traced_run)
    return _as_argument(t, result, site)


def _as_argument(
    t: Tracer, value: Value, site: Site, keeps_shape: bool = True, depth: int = 3
) -> Value:
    """A value on the other side of a traced function's boundary."""
    if isinstance(value, Seq) and value.kind in ("list", "tuple") and depth:
        values = [_as_argument(t, v, site, keeps_shape, depth - 1) for v in value.items.values]
        return value.like(values, t.tick())
    if isinstance(value, Map) and depth:
        mapping = Map(t.tick())
        for key, entry in value.slots.items():
            mapping.slots[key] = _as_argument(t, entry, site, keeps_shape, depth - 1)
        return mapping
    if type(value) is Tensor or (isinstance(value, Plain) and value.kind == "array"):
        kind, dtype, shape = tensors.describe(value)
        tensor = tensors.fed(t, "argument", site, kind)
        tensor.dtype, tensor.shape = dtype, shape if keeps_shape else None
        tensor.marks |= value.marks & {m for f in t.ctx.frames() for m in f.own_marks}
        return tensor
    return value


def as_arguments(t: Tracer, args: Arguments, keeps_shape: bool = True) -> Arguments:
    copy = args.after((), {})
    copy.positional = [_as_argument(t, v, args.site, keeps_shape) for v in args.positional]
    copy.keywords = {
        k: _as_argument(t, v, args.site, keeps_shape) for k, v in args.keywords.items()
    }
    return copy


def _function(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    options = Holder(t.tick())
    options.slots["signature"] = args.get("input_signature") or NONE
    callee = args.get("func")
    converts = const_of(args.get("autograph"), True) is not False
    kind = "function_options" if is_none(callee) else "function"
    return Decorated(kind, callee or NONE, args.site, converts, options)


def call(t: Tracer, function: Decorated, args: Arguments) -> Value:
    if t.dialect.functions_run_eagerly:
        return calls.call(t, function.callee, args)
    signature = function.state.slots["signature"] if function.state else NONE
    tensors.use(t, args.values(), args.site)

    def run() -> Value:
        given = as_arguments(t, args, keeps_shape=is_none(signature))
        specs = exact_items(signature)
        if specs and given.more_positional:
            given.positional += [tensors.fed(t, "argument", args.site, "tensor") for _ in specs]
        return calls.call_back(t, function.callee, given, function.converts)

    return trace(t, "function", function.site, run)


def _required_count(callee: Value) -> int:
    taken = 0
    while isinstance(callee, Partial):
        taken += len(callee.positional) + len(callee.keywords)
        callee = callee.callee
    if not isinstance(callee, Function):
        return 1
    names = [param.name.value for param in nodes.positional_parameters(callee.node)]
    return sum(name not in callee.defaults for name in names) - taken


def map_dataset(t: Tracer, args: Arguments) -> None:
    functions = (v for v in args.values() if isinstance(v, Function | Partial | Decorated))
    callee = next(functions, args.first())

    def run() -> Value:
        given: list[Value] = [
            tensors.fed(t, "element", args.site) for _ in range(_required_count(callee))
        ]
        converted = None if t.dialect.graph else True
        return calls.call_back(t, callee, Arguments(args.site, given), converted)

    trace(t, "dataset", args.site, run)


def _dataset(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    tensors.use(t, args.values(), args.site)
    return Handle("dataset", args.site, t.ctx, t.tick())


def _run_hook(
    t: Tracer, hook: Value | None, site: Site, *, is_model: bool = False, trains: bool = False
) -> None:
    """Call a `model_fn` or an `input_fn`, in a graph of its own."""
    takes_labels = isinstance(hook, Function) and "labels" in nodes.parameter_names(hook.node)[1:2]

    def run() -> Value:
        count = 1 + takes_labels if is_model else 0
        given: list[Value] = [tensors.fed(t, "features", site) for _ in range(count)]
        result = calls.call_back(t, hook, Arguments(site, given, more_keywords=is_model))
        if trains:  # training saves every summary
            collections.merge_all(t, Symbol("tensorflow"), Arguments(site))
        return result

    graph = Handle("graph", site, t.ctx, t.tick())
    with t.within(t.ctx._replace(graph=graph)), t.and_undo():
        sessions.reset_graph(t)
        trace(t, "estimator", site, run)


def _estimator(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    hook = args.get("model_fn")
    _run_hook(t, hook, args.site, is_model=True)
    estimator = Handle("estimator", args.site, t.ctx, t.tick())
    estimator.parts = (hook,) if hook and "config" not in args.keywords else ()
    return estimator


def _input_spec(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    _run_hook(t, args.keywords.get("input_fn", args.first()), args.site)
    return UNKNOWN


def call_method(t: Tracer, handle: Handle, name: str, args: Arguments) -> Value | None:
    if handle.kind == "estimator":
        if name in ("train", "evaluate", "predict"):
            _run_hook(t, args.keywords.get("input_fn", args.first()), args.site)
        if name == "train" and handle.parts:
            _run_hook(t, handle.parts[0], args.site, is_model=True, trains=True)
        return None
    if name in _MAPPING_METHODS or name == "reduce":
        map_dataset(t, args)
    if name in _MAPPING_METHODS or name in _DATASET_METHODS:
        return Handle("dataset", args.site, t.ctx, t.tick())
    if name.startswith("make_") and name.endswith("_iterator"):
        return Handle("iterator", args.site, t.ctx, t.tick())
    return None


def _executing_eagerly(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    traced = t.ctx.traced
    if t.builds_graph and (not traced or traced.certain):
        return Const(False)
    return Unknown(frozenset([PROBED, STATEFUL]))


MODELS: dict[str, Model] = {
    "tf.function": _function,
    "tf.executing_eagerly": _executing_eagerly,
    "tf.inside_function": lambda t, symbol, args: Unknown(frozenset([PROBED])),
    "tf.estimator.Estimator": _estimator,
    "tf.estimator.TrainSpec": _input_spec,
    "tf.estimator.EvalSpec": _input_spec,
    "tf.data.make_one_shot_iterator": lambda t, _, a: Handle("iterator", a.site, t.ctx, t.tick()),
    **{f"tf.data.{source}": _dataset for source in _DATASET_SOURCES},
}
