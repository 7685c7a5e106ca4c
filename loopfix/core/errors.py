"""The error that a caller can mend."""

from __future__ import annotations

from collections.abc import Iterable


class LoopfixError(Exception):
    """A wrong call, a wrong configuration, or a read or write that the system refuses."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, if one is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""
