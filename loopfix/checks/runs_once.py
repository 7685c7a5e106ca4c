"""LF106: Python state or a draw that is meant to change on each iteration."""

from __future__ import annotations

from itertools import zip_longest

from loopfix.checks.calls import is_reused
from loopfix.checks.reporting import Reporter, chain, is_traced, is_traced_in
from loopfix.facts.call_events import Called
from loopfix.facts.context import Context, Frame, Traced
from loopfix.facts.events import Collected, StateReplaced, VariableHidden
from loopfix.facts.values import ABSENT, Const, Items, Plain, Tensor, Value

_NOTE = "This Python runs once, to build the graph."
_FOR_A_DRAW = "Replace `{}` with an op of `tf.random`. If one value is meant, draw it beforehand."
_FOR_AN_ITEM = (
    "Put the values in a tensor, and replace `{}` with `tf.gather` on the loop's counter."
)


def check(reporter: Reporter) -> None:
    calls = list(reporter.events(Called))

    def is_repeated(ctx: Context) -> bool:
        """A `tf.function` that is called once loses nothing by running its Python once."""
        if ctx.loop_frames() or not ctx.traced or ctx.traced.kind != "function":
            return True
        return any(each.traced is ctx.traced and is_reused(each, calls) for each in calls)

    for event in reporter.events(StateReplaced):
        start = event.ctx._replace(frame=None) if isinstance(event.region, Traced) else event.ctx
        if is_traced(event) and _advances(event, event.first, event.final) and is_repeated(start):
            name = event.site.brief
            reporter.report(
                "LF106",
                "warning",
                event.site,
                f"`{name}` is updated once, so every {_turn(start)} reads its first value",
                ctx=event.ctx,
                label="runs once",
                related=[
                    *chain(event.ctx),
                    (event.read.site, f"every {_turn(start)} gets what is read here"),
                ],
                note=_NOTE,
                advice=f"Carry `{name}` as a loop variable, or in the cell's state."
                if start.loop_frames()
                else f"Make `{name}` a `tf.Variable` that is made once, and `assign` to it.",
            )
    for hidden in filter(is_traced, reporter.events(VariableHidden)):
        name = hidden.site.brief
        reporter.report(
            "LF106",
            "warning",
            hidden.site,
            f"`{name}` becomes a tensor of the graph, and its variable is never updated",
            ctx=hidden.ctx,
            label="runs once",
            related=chain(hidden.ctx),
            note=_NOTE,
            advice=f"Use `{name}.assign_add(...)` or `{name}.assign(...)`.",
        )
    for added in filter(is_traced, reporter.events(Collected)):
        reporter.report(
            "LF106",
            "warning",
            added.site,
            f"`{added.site.subject.brief}` gets one symbolic tensor, "
            f"not each {_turn(added.ctx)}'s value",
            ctx=added.ctx,
            label="runs once",
            related=chain(added.ctx),
            note=_NOTE,
            advice="Count in a loop variable, or collect in a `tf.TensorArray`."
            if added.ctx.loop_frames()
            else "Add the values up in a metric, or return them from the step.",
        )
    for draw in reporter.trace.draws:
        if draw.ctx.cached_calls():
            continue  # it may be drawn once in eager code too
        if is_traced_in(draw.ctx, draw.mode) and is_repeated(draw.ctx):
            call = draw.site.head.brief
            advice = _FOR_AN_ITEM if call.endswith(("next", ".pop")) else _FOR_A_DRAW
            reporter.report(
                "LF106",
                "warning",
                draw.site,
                f"`{call}` is called once, so every {_turn(draw.ctx)} gets the same value",
                ctx=draw.ctx,
                label="runs once",
                related=chain(draw.ctx),
                note=_NOTE,
                advice=advice.format(call),
            )


def _turn(ctx: Context) -> str:
    if ctx.loop_frames() or not ctx.traced:
        return "iteration"
    return {"dataset": "element", "keras": "batch"}.get(ctx.traced.kind, "call")


def _advances(event: StateReplaced, first: Value, final: Value) -> bool:
    """Whether the state would differ on the next iteration, had the body run again."""
    region, read = event.region, event.read
    if isinstance(first, Items) and isinstance(final, Items):
        pairs = zip_longest(first.values, final.values, fillvalue=ABSENT)
        return any(old is not new and _advances(event, old, new) for old, new in pairs)
    varies = isinstance(region, Frame) and region.varies in final.marks
    if event.stays or (final in read.settled and not varies):
        return False
    if isinstance(final, Tensor):
        if not isinstance(region, Frame):
            return final.born > region.born and read in final.marks and not final.updates
        return final.frame is region and (read in final.marks or varies)
    if isinstance(first, Const) and isinstance(final, Const) and first.value == final.value:
        return False
    return read in final.marks and isinstance(final, (Const, Plain))
