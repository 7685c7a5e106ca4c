"""Choose the fixes that can be made in one pass."""

from __future__ import annotations

from collections.abc import Iterable

from loopfix.model import Edit, Fix


def compatible(fixes: Iterable[Fix]) -> list[Fix]:
    """The first fixes whose edits do not overlap. The others wait for the next pass."""
    chosen: list[Fix] = []
    taken: dict[str, list[Edit]] = {}
    claimed: set[str] = set()
    for fix in fixes:
        if not claimed.isdisjoint(fix.claims):
            continue
        if not any(_clash(edit, other) for edit in fix.edits for other in taken.get(edit.path, ())):
            chosen.append(fix)
            claimed.update(fix.claims)
            for edit in fix.edits:
                taken.setdefault(edit.path, []).append(edit)
    return chosen


def _clash(first: Edit, second: Edit) -> bool:
    # Two insertions at one offset clash too: the second is laid out around the first.
    return first.start == second.start or (first.start < second.end and second.start < first.end)
