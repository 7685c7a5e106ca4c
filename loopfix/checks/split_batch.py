"""LF210: one pass of a session loop fetches the parts of one batch in separate runs."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise

from loopfix.checks.reporting import Reporter, grouped
from loopfix.facts.events import Evaluation, How
from loopfix.facts.graph import Tensors, ancestors, tensors_of
from loopfix.facts.marks import UNSEEN
from loopfix.facts.queries import leaves, marks_of
from loopfix.facts.values import Tensor


def check(reporter: Reporter) -> None:
    runs = (each for each in reporter.events(Evaluation) if each.mode == "graph" and each.ctx.loops)
    for together in grouped(runs, _pass_of):
        once = [same[0] for same in grouped(together, lambda each: each.site.node)]
        # A run between the two might start the iterator anew.
        for pair in pairwise(once):
            if any(map(_fetched_parts, pair)) and all(map(_is_in_sight, pair)):
                needs = {each: ancestors(each.fetches, since=-1) for each in pair}
                _check_pair(reporter, *pair, needs)
                _check_pair(reporter, pair[1], pair[0], needs)


def _pass_of(run: Evaluation) -> Hashable:
    return run.ctx.loops[-1], *((each.site.node, each.arm) for each in run.ctx.conditions)


def _is_in_sight(run: Evaluation) -> bool:
    is_whole = all(isinstance(leaf, Tensor) for leaf in leaves(run.fetches))
    return is_whole and UNSEEN not in marks_of(run.fetches)


def _fetched_parts(run: Evaluation) -> list[Tensor]:
    return [each for each in tensors_of([run.fetches]) if each.op == "get_next"]


def _check_pair(
    reporter: Reporter, first: Evaluation, second: Evaluation, needs: dict[Evaluation, Tensors]
) -> None:
    """`second` fetches a part that `first` lacks, and lacks one that `first` needs."""
    for part in (each for each in _fetched_parts(second) if each not in needs[first]):
        for other in needs[first]:
            is_sibling = (
                other.op == "get_next" and other.site == part.site and other.ctx is part.ctx
            )
            is_fed = reporter.trace.is_used(other, How.CALLED)
            if is_sibling and not is_fed and other not in needs[second]:
                earlier, later = needs
                reporter.report(
                    "LF210",
                    "warning",
                    later.site,
                    "this run takes the next batch, so it does not match the one before it",
                    ctx=later.ctx,
                    related=[
                        (earlier.site.head, "this takes another part of an earlier batch"),
                        (part.site.head, "both come from here"),
                    ],
                    note="Each run that needs any part of `get_next()` advances the iterator.",
                    advice="Fetch both in one `run`.",
                )
