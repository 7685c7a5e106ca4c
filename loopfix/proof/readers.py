"""What is done with a value. A proof allows the uses that it knows, and no others."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from loopfix.facts.terms import CHOICE, CLOSURE, CONTENTS, STATE, Log, Role, Term

_NESTS = ("list", "tuple", "items", "dict")
ITERATIONS = ("pass", "For", "ListComp", "GeneratorExp")
_SHOWN_BY = (
    *ITERATIONS,
    "part",
    "one of",
    "FormattedString",
    "builtins.float",
    "builtins.tuple",
    "builtins.sorted",
)
_SHOWN_AS = ("shape", "dtype", "numpy", "tolist", "as_list", "name", "op")


class Reader(NamedTuple):
    step: Term
    place: Hashable  # among its parts
    is_nested: bool  # it is given a list or dict that holds the value


def readers_of(log: Log, term: Term) -> Iterator[Reader]:
    """The computations that are given a value. To be kept in an object or a closure is none."""
    wholes, pending = log.wholes, [(term, False)]
    seen = set(pending)
    while pending:
        part, is_nested = pending.pop()
        for whole, place in wholes.get(part, ()):
            if whole.head in (CONTENTS, CHOICE, *_NESTS):
                around = whole, is_nested or whole.head in _NESTS
                pending += [around] * (around not in seen)
                seen.add(around)
            elif whole.head not in (STATE, CLOSURE, "if"):
                yield Reader(whole, place, is_nested)


def is_used(log: Log, term: Term) -> bool:
    """Whether code that is in sight does more than pick another item from beside it."""
    seen = (e for e in readers_of(log, term) if not (e.step.site and e.step.site.form == "file"))
    return any(not each.is_nested or each.step.role is not Role.PURE for each in seen)


def only_shows(log: Log, step: Term, depth: int = 8) -> bool:
    """Whether a step only counts or prints what it is given, whole or item by item."""
    callee = step.parts.get("callee", step).thing
    if step.head in ("builtins.len", "builtins.print"):
        return True
    is_harmless = step.head in _SHOWN_BY or re.split("[ .]", callee.head)[-1] in _SHOWN_AS
    further = (reader.step for reader in readers_of(log, step))
    return is_harmless and depth > 0 and all(only_shows(log, e, depth - 1) for e in further)
