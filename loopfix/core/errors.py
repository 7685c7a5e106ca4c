"""The error that a caller can mend, and the words for one that was not foreseen."""

from __future__ import annotations

import os
from collections.abc import Iterable


class LoopfixError(Exception):
    """A wrong call, a wrong configuration, or a read or write that the system refuses."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, if one is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""


def describe(error: BaseException) -> str:
    """An unexpected exception in one line, with enough to find it in a bug report."""
    where, step = "", error.__traceback__
    while step is not None:
        where = f" ({os.path.basename(step.tb_frame.f_code.co_filename)}:{step.tb_lineno})"
        step = step.tb_next
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}{where}"
