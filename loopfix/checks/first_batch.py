"""LF114: each pass of a training loop starts its dataset anew, and trains on the first batch."""

from __future__ import annotations

from loopfix.checks import gradient_paths as paths
from loopfix.checks.reporting import Reporter
from loopfix.facts.flow_events import FirstBatch
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.queries import marks_of
from loopfix.facts.values import Variable


def check(reporter: Reporter) -> None:
    # To show or to score the same batch each time is often meant.
    for asked in reporter.events(GradientAsked):
        marks = [each for each in marks_of(asked.target) if isinstance(each, FirstBatch)]
        if len(marks) == 1 and _trains_on(asked, taken := marks[0]):
            reporter.report(
                "LF114",
                "warning",
                taken.site,
                "this starts the dataset anew, so every step trains on its first batch",
                ctx=asked.ctx,
                related=[(taken.loop.site.head, "on each pass of this loop")],
                advice="Call `iter` once, before the loop, or loop over the dataset.",
            )


def _trains_on(asked: GradientAsked, taken: FirstBatch) -> bool:
    """Whether the passes are steps for the same variables, with no other batch."""
    loop = taken.loop
    if not loop.is_counted or loop.count == 1 or loop.makes_state:
        return False
    if not all(isinstance(each, Variable) for each in paths.named_sources(asked) or ()):
        return False
    batches = [each for each in paths.behind(asked.target) if each.op == "get_next"]
    return bool(batches) and all(taken in each.marks for each in batches)
