"""A generated program, with all that the judge needs to know of it."""

from typing import NamedTuple


class Case(NamedTuple):
    text: bytes
    correct: bytes  # prints what a right repair prints
    settings: dict  # for loopfix
    has_one_mistake: bool = True  # so that a fix which leaves an error has failed
    is_silently_wrong: bool = False  # so that a fix should change what it prints
    stale_comment: str = ""  # the one that a fix may change
