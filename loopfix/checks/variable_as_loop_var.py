"""LF104: a variable is passed in `loop_vars` and assigned to in the body."""

from __future__ import annotations

from loopfix.analysis.events import CarriedAssignment
from loopfix.checks.common import Checker, chain, is_traced, is_unconditional


def check(checker: Checker) -> None:
    for event in checker.events(CarriedAssignment):
        if is_traced(event) and is_unconditional(event.ctx):
            name = event.operand.brief
            checker.report(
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
