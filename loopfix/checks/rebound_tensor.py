"""LF209: a session loop gives the name of a tensor that it runs or feeds to NumPy data."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, recurs
from loopfix.facts.flow_events import Rebound


def check(reporter: Reporter) -> None:
    for event in reporter.events(Rebound):
        name, loop = event.site.brief, event.loop
        tests = event.ctx.conditions[len(loop.ctx.conditions) :]
        if event.mode != "graph" or event.ctx.is_under("try"):
            continue
        if not event.tensor:
            reporter.report(
                "LF209",
                "error",
                event.site,
                f"`{name}` is fed with itself, so it cannot be both the placeholder and the data",
                ctx=event.ctx,
                related=[(loop.site.head, "in this loop")],
                advice=f"Give the data a name of its own, such as `{name}_batch`.",
            )
        elif loop.count != 1 and all(
            recurs(test) and (test.site, test.arm) not in loop.last_arms for test in tests
        ):
            reporter.report(
                "LF209",
                "error",
                event.site,
                f"the result of this run replaces `{name}`, which the next pass fetches again",
                ctx=event.ctx,
                label="a tensor on the first pass only",
                related=[(event.tensor.site.head, "the tensor"), (loop.site.head, "the loop")],
                advice=f"Give the result a name of its own, such as `{name}_value`.",
            )
