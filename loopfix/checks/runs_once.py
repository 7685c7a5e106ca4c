"""LF106: Python state or a draw that is meant to change on each iteration."""

from __future__ import annotations

from itertools import zip_longest

from loopfix.checks.reporting import Reporter, chain, is_traced
from loopfix.facts.events import Event, StateReplaced
from loopfix.facts.values import ABSENT, Const, Items, Plain, Tensor, Value

_NOTE = "The body's Python runs once, to build the graph."
_FOR_A_DRAW = "Replace `{}` with an op of `tf.random`. If one value is meant, draw it beforehand."
_FOR_AN_ITEM = (
    "Put the values in a tensor, and replace `{}` with `tf.gather` on the loop's counter."
)


def check(reporter: Reporter) -> None:
    for event in reporter.events(StateReplaced):
        if is_traced(event) and _advances(event, event.first, event.final):
            name = event.site.brief
            reporter.report(
                "LF106",
                "warning",
                event.site,
                f"`{name}` is updated once, so every iteration reads its first value",
                ctx=event.ctx,
                label="runs once",
                related=[
                    *chain(event.ctx),
                    (event.read.site, "every iteration gets what is read here"),
                ],
                note=_NOTE,
                advice=f"Carry `{name}` as a loop variable, or in the cell's state.",
            )
    for draw in reporter.trace.draws:
        if is_traced(Event(draw.site, draw.ctx, draw.mode)):
            call = draw.site.head.brief
            advice = _FOR_AN_ITEM if call.endswith(("next", ".pop")) else _FOR_A_DRAW
            reporter.report(
                "LF106",
                "warning",
                draw.site,
                f"`{call}` is called once, so every iteration gets the same value",
                ctx=draw.ctx,
                label="runs once",
                related=chain(draw.ctx),
                note=_NOTE,
                advice=advice.format(call),
            )


def _advances(event: StateReplaced, first: Value, final: Value) -> bool:
    """Whether the state would differ on the next iteration, had the body run again."""
    frame, read = event.frame, event.read
    if isinstance(first, Items) and isinstance(final, Items):
        pairs = zip_longest(first.values, final.values, fillvalue=ABSENT)
        return any(old is not new and _advances(event, old, new) for old, new in pairs)
    if isinstance(final, Tensor):
        return final.frame is frame and (read in final.marks or frame.varies in final.marks)
    if isinstance(first, Const) and isinstance(final, Const) and first.value == final.value:
        return False
    return read in final.marks and isinstance(final, Const | Plain)
