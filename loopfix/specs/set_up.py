"""The calls that set TensorFlow up, as words that a file's text can be searched for."""

from __future__ import annotations

import re
from functools import cache

from loopfix.facts.shared import Shared
from loopfix.specs import graphs, lookup

SETTINGS = (Shared.RUNTIME, Shared.POLICY, Shared.SEED)


def _words() -> frozenset[str]:
    names = [name for name, spec in lookup.records() if spec.writes.intersection(SETTINGS)]
    names = [name for name in names if not name.startswith("os.")]  # too common as words
    return frozenset(name.rpartition(".")[2] for name in (*names, *graphs.GRAPH_RESETS))


@cache
def call_pattern() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(_words())})\(")
