"""LF104: a variable is passed in `loop_vars` and assigned to in the body."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain, is_traced, is_unconditional
from loopfix.facts.events import Assignment
from loopfix.facts.values import Tensor, Value, Variable


def check(reporter: Reporter) -> None:
    for event in reporter.events(Assignment):
        is_sure = is_traced(event) and is_unconditional(event.ctx)
        if is_sure and event.operand and _was_variable(event.target):
            name = event.operand.brief
            reporter.report(
                "LF104",
                "error",
                event.site,
                f"`{name}` is a plain tensor here, and cannot be assigned to",
                ctx=event.ctx,
                label="not the variable any more",
                related=chain(event.ctx),
                note="A variable in `loop_vars` is read once, and the body gets its value.",
                advice=f"Take the variable out of `loop_vars` and use it directly, "
                f"or return the new value of `{name}`.",
            )


def _was_variable(target: Value) -> bool:
    """Whether it is, or is a slice of, a loop variable that started as a variable."""
    whole = target.origin if isinstance(target, Tensor) and target.op == "slice" else target
    if not isinstance(whole, Tensor):
        return False
    return whole.op == "loop_var" and isinstance(whole.origin, Variable)
