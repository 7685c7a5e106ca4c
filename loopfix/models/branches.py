"""Choices that a tensor makes: `cond` and its kin, and AutoGraph's `if`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Activation, Frame, Slot, TensorIf
from loopfix.facts.conversion import kind_of, type_of
from loopfix.facts.events import Store
from loopfix.facts.flow_events import AlwaysAppended, BranchesTraced, Outcome
from loopfix.facts.marks import RANDOM, STATEFUL, UNSEEN
from loopfix.facts.queries import exact_items, is_none, is_plain, is_tensor, marks_of
from loopfix.facts.terms import Role
from loopfix.facts.types import Type
from loopfix.facts.values import ABSENT, NONE, UNKNOWN, Map, Symbol, Tensor, Value, Variable
from loopfix.interpreter import statements
from loopfix.interpreter.heap import join
from loopfix.interpreter.machine import Flow
from loopfix.interpreter.operators import truth
from loopfix.models import callbacks, closures, frames, state, tensors, threaded
from loopfix.models.tracer import Model, Tracer
from loopfix.specs import loops
from loopfix.specs.operands import covering


def staged_if(t: Tracer, node: cst.If, test: Value, branches: list[Callable[[], Flow]]) -> Flow:
    site, targets = t.site(node.test), threaded.assigned(t, node)
    region = TensorIf(site, t.ctx, t.tick())
    ends: list[tuple[Flow, dict[Slot, Value]]] = []

    def run(branch: Callable[[], Flow]) -> Flow:
        flow = branch()
        ends.append((flow, {slot: slot[0].slots.get(slot[1], ABSENT) for slot in targets}))
        return flow

    state.note_effect(t, marks_of(test) & {mark for r in t.ctx.regions() for mark in r.draws})
    outside = t.ctx
    t.ctx = outside._replace(tensor_ifs=(*outside.tensor_ifs, region))
    with t.heap.watch() as changes:
        flow = statements.branch(t, [partial(run, each) for each in branches], t.ctx, all_run=True)
    if t.mode == "function":
        state.settle(t, region, UNKNOWN, changes, set(targets))
    flows = {each for each, _ in ends}
    if flows <= {Flow.NEXT, Flow.RAISE}:  # otherwise the test also decides on what follows
        t.ctx = outside
    outcomes = []
    for slot, written in targets.items() if flows == {Flow.NEXT} else ():
        first, second = (values[slot] for _, values in ends)
        if first is not second and threaded.is_kept(t, node, written[0]):
            sites = tuple(map(t.site, written))
            outcomes.append(Outcome(sites[0].brief, first, second, sites))
        if first is not second and (value := _merged(t, site, test, [first, second])):
            t.heap.write(*slot, value)
    if flows == {Flow.NEXT, Flow.BREAK} and outside.frame:
        outcomes = _set_only_here(t, outside.frame, targets, [values for _, values in ends])
    t.emit(BranchesTraced(site, outside, t.mode, outcomes, test))
    for store in region.appends:
        before, after = changes.get((store.holder, None)), store.holder.slots[None]
        is_taken_back = getattr(before, "values", None) == getattr(after, "values", ())
        if not is_taken_back and _outlasts(t, node, store):
            t.emit(AlwaysAppended(store.site, store.ctx, store.mode))
    return flow


def _set_only_here(
    t: Tracer, frame: Frame, targets: dict[Slot, list[cst.CSTNode]], ends: list[dict[Slot, Value]]
) -> list[Outcome]:
    """A graph loop goes on past a `break`, and so carries the names of that branch too."""
    outcomes = []
    for slot, written in targets.items():
        sites, (first, second) = tuple(map(t.site, written)), (each[slot] for each in ends)
        if ABSENT in (first, second) and frame.unset.get(sites[0].brief) == list(sites):
            outcomes.append(Outcome(sites[0].brief, first, second, sites))
    return outcomes


def _outlasts(t: Tracer, node: cst.If, store: Store) -> bool:
    """Whether a list may be read after the `if`. Within its branch it is as it should be."""
    call, name = t.ctx.activation, store.site.subject.node
    is_own = store.ctx.activation is call and store.holder.born > call.scope.born
    return not (is_own and isinstance(name, cst.Name)) or threaded.is_kept(t, node, name)


def staged_choice(t: Tracer, site: Site, test: Value, first: Value, second: Value) -> Value:
    """`first if test else second`."""
    t.emit(BranchesTraced(site, t.ctx, t.mode, [Outcome("", first, second)], test))
    merged = _merged(t, site, test, [first, second])
    return merged or tensors.make(t, "cond", site, [test, first, second], kind="nest")


def note_returns(t: Tracer, call: Activation) -> None:
    """Where only tensors choose among a function's returns, they are the results of branches."""
    if call.returns_on_tensor and not call.reasons and len(call.returns) > 1:
        (site, first), *others = call.returns
        outcomes = [Outcome("", first, other, (site, where)) for where, other in others]
        t.emit(BranchesTraced(site, t.ctx, t.mode, outcomes))


def _merged(t: Tracer, site: Site, test: Value, values: list[Value]) -> Value | None:
    """The one tensor that stands for what each branch gives. None if that is no plain tensor."""
    if any(kind_of(each) != "tensor" or isinstance(each, Variable) for each in values):
        return None
    dtypes, shapes = map(set, zip(*map(type_of, values), strict=True))
    typed = Type(dtypes.pop() if len(dtypes) == 1 else None, covering([*shapes]))
    with t.notes.call("cond", site, dict(enumerate([test, *values])), Role.OP):
        tensor = tensors.make(t, "cond", site, [test, *values], typed)
        tensor.link = tuple(values)
        return t.notes.labelled(tensor)


def _functions_of(args: Arguments, name: str) -> dict[str, Value]:
    """Each branch, by the parameter that holds it."""
    branching = loops.BRANCHES[name]
    found = {key: args.get(key) for key in branching.functions.split()}
    if branching.table:
        table = args.get(branching.table) or UNKNOWN
        rows = table.slots.values() if isinstance(table, Map) else exact_items(table) or [table]
        found |= {
            f"{branching.table}[{i}]": (exact_items(r) or [r])[-1] for i, r in enumerate(rows)
        }
    is_whole = not args.more_keywords and not args.more_positional
    given = {key: fn for key, fn in found.items() if fn and not is_none(fn)}
    return {key: fn for key, fn in given.items() if is_whole or not key.startswith("fn")}


def _cond(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    branching = loops.BRANCHES[symbol.name]
    args.names = args.names or tuple(branching.parameters.split())
    test, functions = args.first(), _functions_of(args, symbol.name)
    tensors.use(t, [test], args.site)
    operands = args.positional[2:] if symbol.name == "keras.ops.switch" else []
    for parameter, function in functions.items() if not branching.takes_tensors else ():
        callbacks.note_given(t, symbol.name, args, parameter, function, len(operands))
    for parameter in (each for each in ("true_fn", "false_fn") if args.get(each) is NONE):
        callbacks.note_given(t, symbol.name, args, parameter, NONE, 0)

    for parameter, function in functions.items():
        if "[" in parameter:
            closures.note_late_reads(t, function)

    def call(function: Value, _: Frame | None = None) -> Value:
        if branching.takes_tensors and (is_tensor(function) or is_plain(function)):
            return function
        return t.call_back(function, Arguments(args.site, list(operands)))

    is_python = branching.folds and not is_tensor(test)
    if is_python and len(functions) == 2 and (answer := truth(test)) is not None:
        return call(list(functions.values())[not answer])
    if not t.builds_graph or is_python or (branching.folds and _is_constant(test)):
        options = [partial(call, function) for function in functions.values()]
        return t.choose(options, t.under("test", args.site, test))
    traced = [
        frames.trace(t, symbol.name, args.site, partial(call, function), args, is_loop=False)
        for function in functions.values()
    ]
    results = [frames.leave(t, frame, frame.result, lambda each: each.shape) for frame in traced]
    outcomes = [
        Outcome("", traced[0].result, frame.result, _returns_of(traced[0], frame))
        for frame in traced[1:]
    ]
    for function in functions.values():
        closures.note_ready_value(t, function, [frame.result for frame in traced])
    tested = test if branching.parameters.startswith("pred ") else None
    t.emit(BranchesTraced(args.site, t.ctx, t.mode, outcomes, tested, is_autograph=False))
    if (
        results
        and all(map(is_tensor, results))
        and (merged := _merged(t, args.site, test, results))
    ):
        return merged
    lengths = {len(exact_items(result) or ()) for result in results}
    if len(lengths) == 1 and min(lengths) > 1:
        return join(results)
    return tensors.make(t, "cond", args.site, results, kind="nest")


def _returns_of(*branches: Frame) -> tuple[Site, ...]:
    return tuple(site for each in branches for body in each.bodies[:1] for site, _ in body.returns)


def _is_constant(test: Value) -> bool:
    return isinstance(test, Tensor) and not test.marks & {STATEFUL, RANDOM, UNSEEN}


MODELS: dict[str, Model] = dict.fromkeys(loops.BRANCHES, _cond)
