"""LF106: Python state or a draw that is meant to change on each iteration."""

from __future__ import annotations

from loopfix.analysis.events import Event, FrozenState
from loopfix.checks.common import Checker, chain, head_of, is_traced

_NOTE = "The body's Python runs once, to build the graph."
_FOR_A_DRAW = "Replace `{}` with an op of `tf.random`. If one value is meant, draw it beforehand."
_FOR_AN_ITEM = (
    "Put the values in a tensor, and replace `{}` with `tf.gather` on the loop's counter."
)


def check(checker: Checker) -> None:
    for event in checker.events(FrozenState):
        if is_traced(event):
            name = event.site.brief
            checker.report(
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
    for draw in checker.trace.draws:
        if is_traced(Event(draw.site, draw.ctx, draw.mode)):
            call = head_of(draw.site).brief
            advice = _FOR_AN_ITEM if call.endswith(("next", ".pop")) else _FOR_A_DRAW
            checker.report(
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
