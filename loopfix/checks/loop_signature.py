"""LF101: the parts of a `while_loop` disagree in length."""

from __future__ import annotations

from loopfix.analysis.events import Mismatch
from loopfix.checks.common import Checker, head_of


def check(checker: Checker) -> None:
    for event in checker.events(Mismatch):
        if any(condition.kind in ("try", "probe") for condition in event.ctx.conditions):
            continue
        expected = f"{event.expected} loop variable" + "s" * (event.expected != 1)
        message, advice = {
            "return": (f"the body returns {event.found}", "Return one value for each, in order."),
            "shape_invariants": (
                f"`shape_invariants` lists {event.found}",
                "Give one shape for each.",
            ),
        }.get(
            event.part, (f"`{event.part}` takes {event.found}", "Give it one parameter for each.")
        )
        related = [(head_of(event.frame.site), f"this loop has {expected}")]
        if event.definition:
            related.append((event.definition, "it is defined here"))
        checker.report(
            "LF101", "error", event.site, f"the loop has {expected}, but {message}",
            ctx=event.ctx,
            related=related,
            note="`cond` and `body` each receive all of `loop_vars`, and `body` returns all of them.",
            advice=advice,
        )  # fmt: skip
