"""LF102: a loop variable is grown by `concat`, and has no shape invariant."""

from __future__ import annotations

from functools import partial

from loopfix.analysis.events import Growth
from loopfix.checks.common import Checker, chain, grouped, is_traced
from loopfix.fixes import loop_state


def check(checker: Checker) -> None:
    for growths in grouped(filter(is_traced, checker.events(Growth)), lambda event: event.frame):
        for growth in growths:
            subject = f"`{growth.name}`" if growth.name else f"loop variable {growth.position + 1}"
            option = (
                "set_loop_options(shape_invariants=...)"
                if growth.frame.is_autograph
                else "shape_invariants"
            )
            checker.report(
                "LF102",
                "error",
                growth.site,
                f"{subject} grows along axis {growth.axis} on each iteration",
                ctx=growth.ctx,
                label="longer than the value that came in",
                related=chain(growth.ctx),
                note="A loop variable keeps its shape unless an invariant lets an axis change.",
                advice=f"Give `{option}` None for that axis, or collect in a `tf.TensorArray`.",
                fix=partial(loop_state.add_invariants, growths),
            )
