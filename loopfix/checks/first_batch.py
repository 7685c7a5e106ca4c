"""LF114: each pass of a training loop starts its dataset anew, and trains on the first batch."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter
from loopfix.facts.events import FirstBatch, GradientAsked
from loopfix.facts.queries import marks_of
from loopfix.facts.values import Tensor


def _is_of_input(asked: GradientAsked) -> bool:
    """A gradient for an input, as a saliency map is, trains nothing."""
    return type(asked.sources) is Tensor


def check(reporter: Reporter) -> None:
    # To show or to score the same batch each time is often meant.
    for asked in reporter.events(GradientAsked):
        marks = (each for each in marks_of(asked.target) if isinstance(each, FirstBatch))
        for taken in sorted(marks, key=lambda each: each.loop.born):
            if taken.loop.is_counted and taken.loop.count != 1 and not _is_of_input(asked):
                reporter.report(
                    "LF114",
                    "warning",
                    taken.site,
                    "this starts the dataset anew, so every step trains on its first batch",
                    ctx=asked.ctx,
                    related=[(taken.loop.site.head, "on each pass of this loop")],
                    advice="Call `iter` once, before the loop, or loop over the dataset.",
                )
