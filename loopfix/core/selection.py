"""Turn codes, prefixes and names into sets of rules."""

from __future__ import annotations

from collections.abc import Iterable

from loopfix.core.catalog import RULES
from loopfix.core.errors import LoopfixError, suggestion


def matching(selector: str) -> frozenset[str]:
    """The codes that a code, a prefix, a name or ALL stands for. Empty if it is unknown."""
    prefix = "LF" if selector.upper() == "ALL" else selector.upper()
    return frozenset(
        code
        for code, rule in RULES.items()
        if (prefix.startswith("LF") and code.startswith(prefix)) or rule.name == selector.lower()
    )


def expand(selector: str) -> frozenset[str]:
    codes = matching(selector)
    if not codes:
        hint = suggestion(selector, [*RULES, *(rule.name for rule in RULES.values())])
        raise LoopfixError(f"unknown rule `{selector}`{hint or '; see --list-rules'}")
    return codes


def refine(
    codes: frozenset[str],
    select: Iterable[str] | None,
    extend_select: Iterable[str],
    ignore: Iterable[str],
) -> frozenset[str]:
    """Apply one layer of settings. The narrower selector wins, and `ignore` wins a tie."""
    if select is not None:
        # Passing over an unreadable file in silence must be asked for.
        codes = frozenset({"LF900"})
    steps = [(expand(selector), False) for selector in (*(select or ()), *extend_select)]
    steps += [(expand(selector), True) for selector in ignore]
    for chosen, remove in sorted(steps, key=lambda step: (-len(step[0]), step[1])):
        codes = codes - chosen if remove else codes | chosen
    return codes
