"""Datasets and Estimators, which trace the functions that they are given."""

from __future__ import annotations

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.queries import unwrapped
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.values import NONE, UNKNOWN, Decorated, Function, Handle, Partial, Symbol, Value
from loopfix.interpreter import havoc
from loopfix.models import functions, graph_collections, sessions, tensors
from loopfix.models.tracer import Model, Tracer
from loopfix.specs import loops


def _required_count(callee: Value) -> int:
    taken = 0
    while isinstance(callee, Partial):
        taken += len(callee.positional) + len(callee.keywords)
        callee = callee.callee
    if not isinstance(callee, Function):
        return 1
    return sum(name not in callee.defaults for name in callee.signature.positional) - taken


def mapped(t: Tracer, args: Arguments) -> Handle:
    given = (v for v in args.values() if isinstance(v, Function | Partial | Decorated))
    callee = next(given, args.first())

    def run() -> Value:
        count = _required_count(callee)
        elements: list[Value] = [tensors.fed(t, "element", args.site) for _ in range(count)]
        return t.call_back(
            callee, Arguments(args.site, elements), None if t.dialect.graph else True
        )

    if loops.DATASET_DEBUG_MODE in t.graph_state.slots:  # the function runs for each element
        havoc.opaque_call(t, args.site, callee, {})
    else:
        functions.trace(t, functions.new_trace(t, "dataset", args.site), run)
    return _new(t, args)


def _new(t: Tracer, args: Arguments) -> Handle:
    t.notes.reads([Shared.SEED])  # it may shuffle
    return Handle("dataset", args.site, t.ctx, t.tick())


def _source(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    tensors.use(t, args.values(), args.site)
    tensors.note_started(t)
    if symbol.name.endswith("from_generator"):
        havoc.havoc(t, args.site, args.values())
    return _new(t, args)


def _debug_mode(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.heap.write(t.graph_state, symbol.name, NONE)
    return NONE


def _iterator(t: Tracer, symbol: Symbol | None, args: Arguments) -> Value:
    return Handle("iterator", args.site, t.ctx, t.tick())


def call_method(t: Tracer, dataset: Handle, name: str, args: Arguments) -> Value | None:
    if name in loops.DATASET_MAPS:
        return mapped(t, args)
    if name == "reduce":
        mapped(t, args)
        return tensors.fed(t, name, args.site)
    if name in loops.DATASET_STEPS:
        if any(map(unwrapped, args.values())):
            havoc.havoc(t, args.site, args.values())
        return _new(t, args)
    is_iterator = name.startswith("make_") and name.endswith("_iterator")
    return _iterator(t, None, args) if is_iterator else None


def _run_hook(
    t: Tracer, hook: Value | None, site: Site, *, is_model: bool = False, trains: bool = False
) -> None:
    """Call a `model_fn` or an `input_fn`, in a graph of its own."""
    takes_labels = isinstance(hook, Function) and "labels" in hook.signature.positional[1:2]

    def run() -> Value:
        count = 1 + takes_labels if is_model else 0
        given: list[Value] = [tensors.fed(t, "features", site) for _ in range(count)]
        result = t.call_back(hook, Arguments(site, given, more_keywords=is_model))
        if trains:
            graph_collections.save_summaries(t, Arguments(site))
        return result

    graph = Handle("graph", site, t.ctx, t.tick())
    inside = t.in_block(t.ctx, "placement", "Estimator", t.notes.term())
    with t.within(inside._replace(graph=graph)), t.and_undo():
        sessions.reset_graph(t)
        functions.trace(t, functions.new_trace(t, "estimator", site), run)


def _estimator(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    _run_hook(t, args.get("model_fn"), args.site, is_model=True)
    estimator = Handle("estimator", args.site, t.ctx, t.tick())
    estimator.args = args
    return estimator


def _input_spec(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.EFFECT)
    _run_hook(t, args.get("input_fn"), args.site)
    return UNKNOWN


def call_estimator(t: Tracer, estimator: Handle, name: str, args: Arguments) -> None:
    if name in ("train", "evaluate", "predict"):
        _run_hook(t, args.keywords.get("input_fn", args.first()), args.site)
    if name == "train" and not estimator.option("config"):
        _run_hook(t, estimator.option("model_fn"), args.site, is_model=True, trains=True)


MODELS: dict[str, Model] = {
    loops.DATASET_DEBUG_MODE: _debug_mode,
    "tf.estimator.Estimator": _estimator,
    "tf.estimator.TrainSpec": _input_spec,
    "tf.estimator.EvalSpec": _input_spec,
    "tf.data.make_one_shot_iterator": _iterator,
    "tf.data.make_initializable_iterator": _iterator,
    **dict.fromkeys(loops.DATASET_SOURCES, _source),
}
