"""Choose the repair for a misplaced variable, and say what it could change."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import libcst as cst

from loopfix.analysis.context import Activation, Context, FrameMark
from loopfix.analysis.events import VariableMade
from loopfix.analysis.values import (
    OPAQUE,
    RANDOM,
    STATEFUL,
    Handle,
    Instance,
    Value,
    Variable,
    const_of,
    leaves,
    marks_of,
)
from loopfix.core.findings import Fix, Strategy
from loopfix.fixes import hoist, initializer, keras_weight, style
from loopfix.fixes.choice import NoFixError, best, with_risks
from loopfix.fixes.route import Spot


class _Creation(NamedTuple):
    """A variable, and the frame or trace that it has to leave."""

    event: VariableMade
    start: Context
    born: int  # when that frame or trace began
    owner: Instance | Handle | None  # made there too, so that it moves in the variable's place


def owner_within(event: VariableMade, born: int) -> Instance | Handle | None:
    """The object that owns a variable, if it too was made since a moment."""
    return event.owner if event.owner and event.owner.born >= born else None


def _in_frames(event: VariableMade) -> _Creation:
    frame = event.ctx.frames()[-1]
    # In a graph the owner stays where it is, and only the creation moves.
    owner = owner_within(event, frame.born) if event.mode == "eager" else None
    return _Creation(event, frame.ctx, frame.born, owner)


def _in_trace(event: VariableMade) -> _Creation:
    if traced := event.ctx.traced:
        return _Creation(event, traced.ctx, traced.born, owner_within(event, traced.born))
    *_, root = event.ctx.activation.chain()
    return _Creation(event, Context(root), 0, owner_within(event, 0))


def _spots(creation: _Creation) -> list[Spot]:
    """The expressions that could move: the creation, then each call that only returns it."""
    event, owner = creation.event, creation.owner
    spots = [Spot(owner.site, owner.ctx) if owner else Spot(event.site, event.ctx)]
    ctx = spots[0].ctx
    for call in reversed(ctx.calls_since(creation.start)):
        site, caller = call.site, call.called_in
        if not site or not caller or not isinstance(site.node, cst.Call):
            break
        is_plain_call = caller.frame is ctx.frame and caller.traced is ctx.traced
        is_body = caller.frame is not None and call in caller.frame.bodies
        if not is_plain_call or is_body or not _only_makes(call, owner or event.value):
            break
        spots.append(Spot(site, caller))
    return spots


def _only_makes(call: Activation, made: Value) -> bool:
    results = list(leaves(call.result))
    all_made = all(isinstance(each, Variable | Handle | Instance) for each in results)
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


def _hoist(creations: Sequence[_Creation], mover: Callable[[list[Spot], str], Fix]) -> Fix:
    """Move the creation itself or, if that goes better, the call of a helper that makes it."""
    chains = [_spots(creation) for creation in creations]

    def attempt(spots: Sequence[Spot]) -> Fix:
        fix = mover(list(spots), _wish(creations[0]))
        merges = creations[0].event.mode != "eager" and _merges(creations, spots)
        return with_risks(fix, ["several variables would become one"] * merges)

    return best(partial(attempt, spots) for spots in zip(*chains, strict=False))


def _merges(creations: Sequence[_Creation], spots: Sequence[Spot]) -> bool:
    """Whether one expression, once moved, would stand for several of the variables."""
    visits: Counter[Hashable] = Counter()
    entries: dict[Hashable, set[Hashable]] = {}
    for creation, spot in zip(creations, spots, strict=True):
        if creation.event.site.node is not creations[0].event.site.node:
            continue  # another variable of the same owner
        calls = spot.ctx.activation.chain()
        holder = next((c.receiver for c in calls if c.function and c.function.owner), None)
        visits[spot.site.node, holder, creation.born] += 1
        entered = spot.ctx.calls_since(creation.start)
        if creation.event.mode == "function" and entered and entered[0].function:
            # Each `tf.function` that wraps one plain function would have had its own.
            traced = creation.event.ctx.traced
            wrapper = (
                traced.site.node if traced and traced.kind == "function" and not holder else None
            )
            entry = (entered[0].function.node, wrapper)
            entries.setdefault((spot.site.node, holder), set()).add(entry)
    return max(visits.values()) > 1 or any(len(each) > 1 for each in entries.values())


def _is_written(events: Sequence[VariableMade]) -> bool:
    return any(
        (isinstance(event.value, Variable) and event.value.written) or event.maker.kind == "metric"
        for event in events
    )


def in_graph(events: Sequence[VariableMade], strategy: Strategy, *, runs_today: bool) -> Fix:
    first = events[0]

    def by_hoist() -> Fix:
        fix = _hoist(list(map(_in_frames, events)), partial(hoist.out_of_frames, counts=True))
        renamed = runs_today and not first.ctx.traced
        risks = [f"it would leave the scope `{name}`" for name in _scopes_in_use(first)]
        return with_risks(fix, risks + ["its name in checkpoints could change"] * renamed)

    def in_place() -> Fix:
        fix = initializer.fix(events, prefer_constant=strategy == "initializer")
        marks = marks_of(*(event.initial for event in events if event.initial))
        unsure = any(isinstance(mark, FrameMark) and mark.kind == "maybe" for mark in marks)
        return with_risks(fix, ["its initial value may depend on the loop"] * unsure)

    if strategy == "hoist" or (strategy == "auto" and first.maker.kind != "get_variable"):
        fix = _preferring(by_hoist, in_place, "a hoist")
    else:
        fix = _preferring(in_place, by_hoist, "an initializer")
    if _is_written(events) and any(frame.is_loop for frame in first.ctx.frames()):
        return with_risks(fix, ["it is written to, and will not start afresh on each iteration"])
    return fix


def _scopes_in_use(event: VariableMade) -> list[str]:
    """The name scopes that a hoist would leave, if the program names them a second time."""
    frames = event.ctx.frames()
    names = [const_of(frame.args.keywords.get("name")) for frame in frames if frame.args]
    names += event.ctx.name_scopes[len(frames[-1].ctx.name_scopes) :]
    text = event.site.chunk.source.text
    return [n for n in names if n and len(re.findall(rf"""["'/]{re.escape(str(n))}""", text)) > 1]


def _preferring(chosen: Callable[[], Fix], other: Callable[[], Fix], name: str) -> Fix:
    """The chosen strategy's fix, unless only the other can be safe; then that says why."""
    objections: list[str] = []

    def try_chosen() -> Fix:
        try:
            fix = chosen()
        except NoFixError as error:
            objections.append(str(error))
            raise
        objections.append(fix.risk)
        return fix

    def try_other() -> Fix:
        fix = other()
        return fix._replace(
            description=f"{fix.description}; {name} will not do, since {objections[0]}"
        )

    return best([try_chosen, try_other])


def in_function(events: Sequence[VariableMade]) -> Fix:
    creations = list(map(_in_trace, events))
    first = creations[0]
    if first.event.symbol and first.event.symbol.name.startswith("tf.metrics."):
        raise NoFixError("a TF1 metric makes its variables and its update in one call")
    dress = partial(keras_weight.dress, events, first.owner or first.event.value)
    fix = _hoist(
        creations, partial(hoist.out_of_function, start=first.start, counts=True, dress=dress)
    )
    return with_risks(fix, _function_risks(events))


def _function_risks(events: Sequence[VariableMade]) -> Iterator[str]:
    if _is_written(events):
        yield "it is written to, and would keep its value between iterations and calls"
    uses = {event.value.used_on for event in events if isinstance(event.value, Handle)} - {None}
    if len(uses) > 1:
        yield "one copy would have to serve calls with different inputs or variables"
    for event in events:
        if const_of(event.args.keywords.get("stateful")):
            yield "it would keep its state between calls"
        if isinstance(event.value, Variable) and event.value.passed_on:
            yield "it is given to code that may write to it"
        if event.initial and STATEFUL in marks_of(event.initial):
            yield "its initial value would be read once, earlier than now"
        if event.maker.kind == "get_variable":
            yield "`get_variable` may find or name it differently there"


def in_eager_code(events: Sequence[VariableMade]) -> Fix:
    creations = list(map(_in_frames, events))

    def mover(spots: list[Spot], wish: str) -> Fix:
        to_loop = partial(hoist.out_of_frames, spots, wish, counts=False)
        further = partial(hoist.out_of_function, spots, wish, creations[0].start, counts=False)
        return best([to_loop, further])

    return with_risks(_hoist(creations, mover), _eager_risks(creations))


def _eager_risks(creations: Sequence[_Creation]) -> Iterator[str]:
    if _is_written([creation.event for creation in creations]):
        yield "it is written to, and would no longer be reset on each iteration"
    for event, _, _, owner in creations:
        variable = event.value
        if owner or not isinstance(variable, Variable):
            yield "all iterations would share one set of weights"
            continue
        marks = marks_of(event.initial) if event.initial else frozenset()
        if RANDOM in marks or (event.maker.kind != "variable" and not event.initial):
            yield "there may be one random draw in place of one per iteration"
        elif marks & {STATEFUL, OPAQUE} or event.maker.kind == "get_variable":
            yield "its initial value would be computed once, and may differ between iterations"
        returned = any(variable in leaves(frame.result) for frame in event.ctx.frames())
        if variable.kept or variable.passed_on or returned:
            yield "it outlives its iteration, or is given to code that may write to it"
