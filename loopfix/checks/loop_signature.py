"""LF101: the parts of a `while_loop` disagree in length."""

from __future__ import annotations

from loopfix.analysis.events import Mismatch
from loopfix.checks.common import Checker, head_of

# For each part: what it does with its values, and what to write.
_WORDING = {
    "cond": ("`cond` takes", "Give it one parameter for each."),
    "body": ("`body` takes", "Give it one parameter for each."),
    "return": ("the body returns", "Return one value for each, in order."),
    "shape_invariants": ("`shape_invariants` lists", "Give one shape for each."),
}


def check(checker: Checker) -> None:
    for event in checker.events(Mismatch):
        if event.ctx.is_under("try", "probe"):
            continue
        expected = f"{event.expected} loop variable" + "s" * (event.expected != 1)
        message, advice = _WORDING[event.part]
        related = [(head_of(event.frame.site), f"this loop has {expected}")]
        if event.definition:
            related.append((event.definition, "it is defined here"))
        checker.report(
            "LF101",
            "error",
            event.site,
            f"the loop has {expected}, but {message} {event.found}",
            ctx=event.ctx,
            related=related,
            note="`cond` and `body` both receive all of `loop_vars`, and `body` returns them.",
            advice=advice,
        )
