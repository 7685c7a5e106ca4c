"""Refuse a repair, or offer several in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from loopfix.core.findings import Edit
from loopfix.facts.repairs import Candidate, Intent
from loopfix.source.tree import OutOfReachError

Attempt = Callable[[], Iterable[Candidate]]


class NoFixError(Exception):
    """Why a repair cannot be made; empty where the finding's advice says enough."""


def in_turn(attempts: Iterable[Attempt]) -> Iterator[Candidate]:
    """The distinct candidates of each attempt. Raises the first reason if there is none."""
    seen: set[tuple[tuple[Edit, ...], Intent]] = set()
    reason = ""
    for attempt in attempts:
        try:
            for candidate in attempt():
                if (candidate.edits, candidate.intent) not in seen:
                    seen.add((candidate.edits, candidate.intent))
                    yield candidate
        except (NoFixError, OutOfReachError) as error:
            reason = reason or str(error)
    if not seen:
        raise NoFixError(reason)


def or_else(usual: Attempt, other: Attempt) -> Iterator[Candidate]:
    """The other attempt is made only if the usual one is refused."""
    try:
        yield from usual()
    except NoFixError as refusal:
        try:
            yield from other()
        except NoFixError:
            raise refusal from None


def sharing(intent: Intent, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """The candidates, which share what `intent` does."""
    for each in candidates:
        yield each._replace(intent=each.intent._replace(shares=intent.shares))
