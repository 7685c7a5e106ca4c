"""The repairs for a misplaced variable, in the order in which they are preferred."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from loopfix.core.findings import Strategy
from loopfix.facts.context import Activation, Context
from loopfix.facts.events import VariableMade
from loopfix.facts.queries import const_of, leaves
from loopfix.facts.repairs import Candidate, Intent, MisplacedVariable, Misplacement, Visit
from loopfix.facts.values import Handle, Instance, Value, Variable
from loopfix.repairs import (
    create_once,
    first_call,
    hoist,
    initializer,
    keras_weight,
    plain_tensor,
    python_loop,
    style,
)
from loopfix.repairs.choice import Attempt, NoFixError, in_turn, or_else, sharing
from loopfix.repairs.meanings import written
from loopfix.repairs.move import Cargo, Restart
from loopfix.repairs.scratch import is_from_data, may_be_scratch
from loopfix.source.tree import Tree
from loopfix.specs import loops


class _Creation(NamedTuple):
    """A variable, and the frame or trace that it has to leave."""

    event: VariableMade
    start: Context
    owner: Instance | Handle | None  # made there too, so that it moves in the variable's place


def repair(mistake: MisplacedVariable, strategy: Strategy) -> Iterator[Candidate]:
    attempts: list[Attempt] = [partial(_moved, mistake, strategy)]
    if may_be_scratch(mistake):
        event = mistake.events[0]
        place = 0 if event.mode == "graph" and is_from_data(event) else 1
        attempts.insert(place, lambda: [plain_tensor.repair(mistake)])
    return in_turn(attempts)


def _moved(mistake: MisplacedVariable, strategy: Strategy) -> Iterator[Candidate]:
    events = mistake.events
    match mistake.how:
        case Misplacement.DEPENDS_ON_LOOP:
            raise NoFixError("its initial value exists only inside the loop")
        case Misplacement.CROSSES_FRAME:
            return _in_graph(events, strategy)
        case Misplacement.MADE_ONCE:  # a `lambda` would only hide it
            return _out_of_graph_loop(events)
        case Misplacement.EACH_TRACE if mistake.restarts_by:
            return _restarted(events, mistake.restarts_by)
        case Misplacement.EACH_TRACE_IN_LOOP | Misplacement.EACH_TRACE:
            return sharing(Intent("calls"), _out_of_trace(mistake))
        case Misplacement.EACH_CALL:
            return _for_training(events)
        case Misplacement.EACH_PASS:
            return python_loop.lasting(events[0])
        case Misplacement.GUARD_IN_AUTOGRAPH:
            return sharing(Intent("calls"), [create_once.repair(events[0], mistake.visit)])
        case Misplacement.EACH_ITERATION:
            # An object's weight must outlast the call, and not only the loop.
            is_trained = events[0].trainable and events[0].ctx.is_in("GradientTape")
            owner = events[0].ctx.receiver_before(events[0].args.started)
            further = [partial(_for_training, events)] if is_trained and owner else []
            return in_turn([*further, lambda: sharing(Intent("passes"), _in_eager_code(events))])


def _out_of_graph_loop(events: Sequence[VariableMade]) -> Iterator[Candidate]:
    is_primed = hoist.outermost_frame(events[0].ctx).api in loops.PRIMED_LOOPS
    hoists = _hoist(list(map(_in_frames, events)), hoist.out_of_frames)
    return sharing(Intent("calls" if is_primed else "nothing"), hoists)


def _in_graph(events: Sequence[VariableMade], strategy: Strategy) -> Iterator[Candidate]:
    by_hoist = partial(_out_of_graph_loop, events)
    in_place = partial(initializer.repair, events, prefer_constant=strategy == "initializer")
    if strategy == "hoist" or (strategy == "auto" and events[0].maker.kind != "get_variable"):
        return _preferring(by_hoist, in_place, "a hoist")
    return _preferring(in_place, by_hoist, "an initializer")


def _preferring(chosen: Attempt, other: Attempt, name: str) -> Iterator[Candidate]:
    """The chosen strategy's repairs, then the other's. If the first has none, those say why."""
    objection = ""

    def try_chosen() -> Iterator[Candidate]:
        nonlocal objection
        try:
            yield from (each._replace(strategy=name) for each in in_turn([chosen]))
        except NoFixError as error:
            objection = f"; {name} will not do, since {error}"
            raise

    def try_other() -> Iterator[Candidate]:
        return (each._replace(description=each.description + objection) for each in other())

    return in_turn([try_chosen, try_other])


def _out_of_trace(mistake: MisplacedVariable) -> Iterator[Candidate]:
    events = mistake.events
    if may_be_scratch(mistake):
        return _in_function(events, may_build=not mistake.writes)
    owners = {(each.ctx.traced, each.ctx.activation.receiver) for each in events}
    if len(events) > len(owners):  # one trace makes several for one object
        return _in_function(events)
    return or_else(partial(_in_function, events), lambda: [first_call.repair(events[0])])


def _in_function(events: Sequence[VariableMade], may_build: bool = True) -> Iterator[Candidate]:
    creations = list(map(_in_trace, events))
    first = creations[0]
    if first.event.symbol and first.event.symbol.name.startswith("tf.metrics."):
        raise NoFixError("a TF1 metric makes its variables and its update in one call")
    adapt = partial(keras_weight.as_tracked, events, first.owner or first.event.value)
    mover = partial(hoist.out_of_function, start=first.start, adapt=adapt, may_build=may_build)
    return _hoist(creations, mover)


def _restarted(events: Sequence[VariableMade], method: str) -> Iterator[Candidate]:
    """A bare hoist would carry one call's total over to the next."""
    creation = _in_trace(event := events[0])
    is_repeated = any({*each.ctx.loops} - {*_in_trace(each).start.loops} for each in events)
    if is_repeated or creation.owner not in (None, event.value):
        raise NoFixError("it must start afresh on each call")

    def with_restart(tree: Tree, cargo: Cargo) -> Cargo:
        start = written(tree, event.args, "initial_value") if method == "assign" else None
        return cargo._replace(restart=Restart(method, start))

    adapt = partial(keras_weight.as_tracked, events, event.value)
    visits = [Visit(each.site, each.ctx) for each in events]
    intent = Intent("calls", changes="it starts afresh on each call, where it may be meant to last")
    for each in hoist.out_of_function(visits, _wish(creation), creation.start, adapt, with_restart):
        yield each._replace(description=f"{each.description}, and reset it here", intent=intent)


def _for_training(events: Sequence[VariableMade]) -> Iterator[Candidate]:
    if any(
        loop.ctx.is_in("GradientTape") or loop.ctx.traced for e in events for loop in e.ctx.loops
    ):
        raise NoFixError("each pass of a Python loop has one of its own")
    lasting = Intent("calls", changes="it is trained now, so the results change")
    return (each._replace(intent=lasting) for each in _in_function(events))


def _in_eager_code(events: Sequence[VariableMade]) -> Iterator[Candidate]:
    creations = list(map(_in_frames, events))

    def mover(visits: Sequence[Visit], wish: str) -> Iterator[Candidate]:
        to_loop = partial(hoist.out_of_frames, visits, wish)
        return in_turn([to_loop, partial(hoist.out_of_function, visits, wish, creations[0].start)])

    return _hoist(creations, mover)


def _in_frames(event: VariableMade) -> _Creation:
    frame = hoist.outermost_frame(event.ctx)
    # In a graph the owner stays where it is, and only the creation moves.
    owner = event.owner_since(frame.born) if event.mode == "eager" else None
    return _Creation(event, frame.ctx, owner)


def _in_trace(event: VariableMade) -> _Creation:
    if traced := event.ctx.traced:
        return _Creation(event, traced.ctx, event.owner_since(traced.born))
    *_, root = event.ctx.activation.chain()
    return _Creation(event, Context(root), event.owner_since(0))


def _hoist(
    creations: Sequence[_Creation], mover: Callable[[Sequence[Visit], str], Iterable[Candidate]]
) -> Iterator[Candidate]:
    """Move the creation itself, or else the call of a helper that makes it."""
    levels = zip(*map(_visits, creations), strict=False)
    return in_turn(partial(mover, visits, _wish(creations[0])) for visits in levels)


def _visits(creation: _Creation) -> list[Visit]:
    """The expressions that could move: the creation, then each call that only returns it."""
    event, owner = creation.event, creation.owner
    visits = [Visit(owner.site, owner.ctx) if owner else Visit(event.site, event.ctx)]
    ctx = visits[0].ctx
    for call in reversed(ctx.calls_since(creation.start)):
        site, caller = call.site, call.called_in
        if not site or not caller or site.form != "call":
            break
        is_plain_call = caller.frame is ctx.frame and caller.traced is ctx.traced
        is_body = caller.frame is not None and call in caller.frame.bodies
        if not is_plain_call or is_body or not _only_makes(call, owner or event.value):
            break
        visits.append(Visit(site, caller))
    return visits


def _only_makes(call: Activation, made: Value) -> bool:
    results = list(leaves(call.result))
    all_made = all(isinstance(each, (Variable, Handle, Instance)) for each in results)
    return made in results and all_made and not call.has_effects


def _wish(creation: _Creation) -> str:
    """A name for what is made inside an expression."""
    event, owner = creation.event, creation.owner
    if owner:
        name = owner.cls.name if isinstance(owner, Instance) else owner.name.rpartition(".")[2]
    elif isinstance(given := const_of(event.args.get("name")), str):
        name = given
    elif isinstance(event.value, Handle) and event.symbol:
        name = event.symbol.name.rpartition(".")[2]
    else:
        name = "variable"
    return style.snake_case(name)
