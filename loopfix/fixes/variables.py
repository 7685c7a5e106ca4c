"""Choose the repair for a misplaced variable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import libcst as cst

from loopfix.analysis.context import Context, FrameMark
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
from loopfix.fixes import hoist, initializer, keras_weight, layout
from loopfix.fixes.hoist import Spot
from loopfix.fixes.tree import NoFixError, locate
from loopfix.model import Fix, Strategy
from loopfix.source import nodes


def owner_within(event: VariableMade, born: int) -> Instance | Handle | None:
    """The object that owns a variable, if it too was made since a moment."""
    return event.owner if event.owner and event.owner.born >= born else None


def _spots(event: VariableMade, born: int, start: Context) -> list[Spot]:
    """The expressions that could move: the creation, then each call that only returns it."""
    owner = owner_within(event, born)
    made: Value = owner or event.value
    spots = [Spot(owner.site, owner.ctx) if owner else Spot(event.site, event.ctx)]
    for call in reversed(spots[0].ctx.calls_since(start)):
        results = list(leaves(call.result))
        only_makes = made in results and all(
            isinstance(r, Variable | Handle | Instance) for r in results
        )
        if not only_makes or call.has_effects or not call.site or not call.called_in:
            break
        if (
            not isinstance(call.site.node, cst.Call)
            or call.called_in.frame is not spots[0].ctx.frame
        ):
            break
        if call.called_in.traced is not spots[0].ctx.traced or call in getattr(
            call.called_in.frame, "bodies", ()
        ):
            break
        spots.append(Spot(call.site, call.called_in))
    return spots


def _wish(event: VariableMade, born: int) -> str:
    owner = owner_within(event, born)
    given = const_of(event.args.get("name"))
    if owner:
        return hoist.snake_case(
            owner.cls.name if isinstance(owner, Instance) else owner.name.rpartition(".")[2]
        )
    if isinstance(given, str):
        return hoist.snake_case(given)
    is_object = isinstance(event.value, Handle) and event.symbol
    return (
        hoist.snake_case(event.symbol.name.rpartition(".")[2])
        if event.symbol and is_object
        else "variable"
    )


def _hoists(
    events: Sequence[VariableMade],
    born: Callable[[VariableMade], int],
    start: Callable[[VariableMade], Context],
    move: Callable[[list[Spot]], Fix],
) -> Fix:
    chains = [_spots(event, born(event), start(event)) for event in events]

    def attempt(level: int) -> Fix:
        spots = [chain[level] for chain in chains]
        routes = {}
        for event, spot in zip(events, spots, strict=True):
            holder = next(
                (
                    c.receiver
                    for c in spot.ctx.activation.chain()
                    if c.function and c.function.owner
                ),
                None,
            )
            key = (born(event), spot.site.node, holder)
            routes[key] = routes.get(key, 0) + (event.site.node is events[0].site.node)
        fix = move(list({spot.site.node: spot for spot in spots}.values()))
        if max(routes.values()) > 1 and events[0].mode != "eager":
            return hoist.with_risk(fix, "several variables would become one")
        return fix

    return hoist.best([partial(attempt, level) for level in range(min(map(len, chains)))])


def _outermost(event: VariableMade) -> tuple[int, Context]:
    frame = event.ctx.frames()[-1]
    return frame.born, frame.ctx


def _is_written(events: Sequence[VariableMade]) -> bool:
    return any(
        (isinstance(event.value, Variable) and event.value.written) or event.maker.kind == "metric"
        for event in events
    )


def in_graph(events: Sequence[VariableMade], strategy: Strategy, *, runs_today: bool) -> Fix:
    first = events[0]

    def by_hoist() -> Fix:
        # In a graph the owner of a variable stays where it is: only the creation moves.
        fix = _hoists(
            events,
            lambda event: 2**62,
            lambda event: _outermost(event)[1],
            lambda spots: hoist.out_of_frames(spots, _wish(first, 2**62), counts=True),
        )
        renamed = runs_today and not first.ctx.traced
        return hoist.with_risk(fix, "its name in checkpoints would change" * renamed)

    def in_place() -> Fix:
        fix = initializer.fix(first, prefer_constant=strategy == "initializer")
        marks = marks_of(*(event.initial for event in events if event.initial))
        unsure = any(isinstance(mark, FrameMark) and mark.kind == "maybe" for mark in marks)
        return hoist.with_risk(fix, "its initial value may depend on the loop" * unsure)

    hoists_first = strategy == "hoist" or (
        strategy == "auto" and first.maker.kind != "get_variable"
    )
    order = [by_hoist, in_place] if hoists_first else [in_place, by_hoist]
    tried: list[str] = []

    def noting(attempt: Callable[[], Fix]) -> Fix:
        try:
            fix = attempt()
        except NoFixError as error:
            tried.append(str(error))
            raise
        if fix.safe and tried:
            other = "a hoist" if hoists_first else "an initializer"
            return fix._replace(
                description=f"{fix.description}; {other} will not do, since {tried[0]}"
            )
        tried.append(fix.risk)
        return fix

    fix = hoist.best([partial(noting, attempt) for attempt in order])
    if _is_written(events) and any(frame.is_loop for frame in first.ctx.frames()):
        return hoist.with_risk(
            fix, "the loop writes to it, and it will not start afresh on each iteration"
        )
    return fix


def in_function(events: Sequence[VariableMade]) -> Fix:
    first = events[0]

    def born(event: VariableMade) -> int:
        return event.ctx.traced.born if event.ctx.traced else 0

    def start(event: VariableMade) -> Context:
        if event.ctx.traced:
            return event.ctx.traced.ctx
        root = list(event.ctx.activation.chain())[-1]
        return Context(root)

    made = owner_within(first, born(first)) or first.value
    dress = partial(keras_weight.dress, first, made)

    def move(spots: list[Spot]) -> Fix:
        return hoist.out_of_function(
            spots, _wish(first, born(first)), start(first), counts=True, dress=dress
        )

    return hoist.with_risk(_hoists(events, born, start, move), *_function_risks(events))


def _function_risks(events: Sequence[VariableMade]) -> Iterator[str]:
    if _is_written(events):
        yield "it is written to, and would keep its value between iterations and calls"
    for event in events:
        if isinstance(event.value, Variable) and event.value.passed_on:
            yield "it is given to code that may write to it"
        if event.initial and STATEFUL in marks_of(event.initial):
            yield "its initial value would be read once, earlier than now"
        if event.maker.kind == "get_variable":
            yield "`get_variable` may find or name it differently there"
        if event.symbol and event.symbol.name.startswith("tf.metrics."):
            raise NoFixError("a TF1 metric makes its variables and its update in one call")


def in_eager_code(events: Sequence[VariableMade]) -> Fix:
    first = events[0]
    born, start = _outermost(first)
    wish = _wish(first, born)

    def move(spots: list[Spot]) -> Fix:
        return hoist.best([
            partial(hoist.out_of_frames, spots, wish, counts=False),
            partial(hoist.out_of_function, spots, wish, start, counts=False),
        ])  # fmt: skip

    fix = _hoists(events, lambda e: _outermost(e)[0], lambda e: _outermost(e)[1], move)
    return hoist.with_risk(fix, *_eager_risks(events))


def _eager_risks(events: Sequence[VariableMade]) -> Iterator[str]:
    if _is_written(events):
        yield "it is written to, and would no longer be reset on each iteration"
    for event in events:
        variable = event.value
        if not isinstance(variable, Variable) or owner_within(event, _outermost(event)[0]):
            yield "all iterations would share one set of weights"
            continue
        marks = marks_of(event.initial) if event.initial else frozenset()
        if RANDOM in marks or (event.maker.kind != "variable" and not event.initial):
            yield "there would be one random draw in place of one per iteration"
        elif marks & {STATEFUL, OPAQUE} or event.maker.kind == "get_variable":
            yield "its initial value would be computed once, and may differ between iterations"
        returned = any(variable in leaves(frame.result) for frame in event.ctx.frames())
        if variable.kept or variable.passed_on or returned:
            yield "it outlives its iteration, or is given to code that may write to it"


def guard_above_loop(event: VariableMade, store: Spot) -> Fix:
    """Move a create-once guard, with its creation, above the AutoGraph loops of its function."""
    tree, node = locate(store.site)
    frames = [
        f for f in event.ctx.frames() if f.is_autograph and f.ctx.activation is store.ctx.activation
    ]
    loops = [tree.parents[tree.find(frame.site)] for frame in frames]
    around = [a for a in tree.ancestors(node) if isinstance(a, cst.BaseCompoundStatement)]
    between = [a for a in around[: around.index(loops[-1])] if a not in loops]
    guard = between[0] if len(between) == 1 else None
    if not isinstance(guard, cst.If) or guard.orelse or isinstance(tree.parents[guard], cst.If):
        raise NoFixError("its guard is not a plain `if` directly in the loop")
    if not all(isinstance(each, cst.Assign) for each in nodes.statements(guard.body)):
        raise NoFixError("its guard does more than create it")
    scope, (start, _) = tree.scope(guard), tree.span(loops[-1])
    for name in nodes.names_used(guard):
        bound = tree.bindings(scope, name.value)
        if any(b is not scope and start <= tree.span(b)[0] < tree.start(guard) for b in bound):
            raise NoFixError(f"its guard reads `{name.value}`, which the loop binds")
    lines = layout.lifted(tree, guard, layout.indent_of(tree, loops[-1]))
    edits = [
        layout.insert_before(tree, loops[-1], lines),
        *layout.removals(tree, [guard], keep_comments=False),
    ]
    return Fix("move the guard above the loop", tuple(edits))
