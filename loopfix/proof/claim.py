"""What is to be shown about a fix, and the answer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from loopfix.core.sites import Site
from loopfix.facts.repairs import Intent
from loopfix.facts.terms import Term

Span = tuple[str, int, int]  # a file, and offsets into it


class Claim(NamedTuple):
    intent: Intent
    ran: bool  # the program ran before the fix, so its results and names must be kept
    mended: tuple[Span, ...]  # the mistakes, in the old text
    removed: tuple[Span, ...]  # what the edits replace
    written: tuple[Span, ...]  # and what they write, in the new text
    keras2: bool


class Verdict(NamedTuple):
    risk: str = ""  # what might change; empty if nothing can
    is_wrong: bool = False  # the risk is known to come true

    def __or__(self, other: Verdict) -> Verdict:
        """The graver of two, or else the first."""
        return (
            other if (other.is_wrong, bool(other.risk)) > (self.is_wrong, bool(self.risk)) else self
        )


SAFE = Verdict()


def wrong(reason: str) -> Verdict:
    return Verdict(reason, is_wrong=True)


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    found = SAFE
    for verdict in verdicts:
        found |= verdict
        if found.is_wrong:
            break
    return found


def touches(site: Site | None, spans: Iterable[Span]) -> bool:
    return bool(site and site.node) and any(site.overlaps(*span) for span in spans if site)


def lies_in(term: Term, spans: Iterable[Span]) -> bool:
    """Whether a computation, or a call that leads to it, is written wholly within the spans."""
    calls = (call.site for call in term.ctx.activation.chain()) if term.ctx else ()
    for site in (term.site, *calls):
        for path, start, end in spans:
            if site and touches(site, [(path, start, end)]):
                first, last = site.chunk.span(site.node)
                if start <= first and last <= end:
                    return True
    return False


def named(site: Site | None, otherwise: str = "code that loopfix cannot see") -> str:
    """A piece of the old program, for a message."""
    if not site or not site.node or site.form == "file":
        return otherwise
    text = site.head.brief
    is_short_call = site.form == "call" and not text.endswith(("...", ")"))
    return f"`{text}{'()' * is_short_call}` at line {site.place.line}"
