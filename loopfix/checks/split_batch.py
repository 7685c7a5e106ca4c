"""LF210: one pass of a session loop fetches the parts of one batch in separate runs."""

from __future__ import annotations

from itertools import pairwise

from loopfix.checks.reporting import Reporter
from loopfix.facts.events import Evaluation, How
from loopfix.facts.graph import Tensors, ancestors, tensors_of
from loopfix.facts.marks import UNSEEN
from loopfix.facts.queries import leaves, marks_of
from loopfix.facts.values import Tensor


def check(reporter: Reporter) -> None:
    runs = (each for each in reporter.events(Evaluation) if each.mode == "graph" and each.ctx.loops)
    for pair in pairwise(runs):
        is_sure = any(map(_fetched_parts, pair)) and all(map(_gives_values, pair))
        if is_sure and _are_neighbours(*pair):
            needs = {each: ancestors(each.fetches, since=-1) for each in pair}
            _check_pair(reporter, *pair, needs)
            _check_pair(reporter, pair[1], pair[0], needs)


def _are_neighbours(first: Evaluation, second: Evaluation) -> bool:
    """Any code between the two might start the iterator anew, and each session has its own."""
    one, other = first.ctx, second.ctx
    if one.activation is not other.activation or one.conditions != other.conditions:
        return False
    sessions = {each.site.head.brief for each in (first, second) if each.how == "Session.run"}
    return len(sessions) < 2 and second.site.place.line - first.site.place.end_line in (0, 1)


def _gives_values(run: Evaluation) -> bool:
    """Whether it fetches known values, to be paired with others. A training step gives none."""
    is_whole = all(isinstance(leaf, Tensor) and leaf.kind != "op" for leaf in leaves(run.fetches))
    return is_whole and UNSEEN not in marks_of(run.fetches)


def _fetched_parts(run: Evaluation) -> list[Tensor]:
    return [each for each in tensors_of([run.fetches]) if each.op == "get_next"]


def _check_pair(
    reporter: Reporter, first: Evaluation, second: Evaluation, needs: dict[Evaluation, Tensors]
) -> None:
    """`second` fetches a part that `first` lacks, and lacks one that `first` needs."""
    for part in (each for each in _fetched_parts(second) if each not in needs[first]):
        for other in (each for each in needs[first] if _are_parts_of_one(each, part)):
            if other not in needs[second] and not _may_be_fed(reporter, other, needs[first]):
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


def _are_parts_of_one(tensor: Tensor, part: Tensor) -> bool:
    return tensor.op == "get_next" and tensor.site == part.site and tensor.ctx is part.ctx


def _may_be_fed(reporter: Reporter, part: Tensor, needed: Tensors) -> bool:
    """Whether a feed may stand for it, or for something that is computed from it."""
    keys = (each for each in needed if reporter.trace.is_used(each, How.CALLED))
    return any(part in ancestors(each, since=-1) for each in keys)
