"""Phrases that several formats share."""

from __future__ import annotations

from loopfix.core.findings import Finding, Place
from loopfix.core.outcome import Outcome
from loopfix.core.paths import relative


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def location(place: Place) -> str:
    cell = "" if place.cell is None else f"cell {place.cell}:"
    return f"{relative(place.path)}:{cell}{place.line}:{place.column}"


def remedy(finding: Finding, outcome: Outcome) -> list[str]:
    """The fix and how to get it, or why there is none."""
    fix = finding.fix
    if fix is None:
        return [finding.advice] if finding.advice else []
    flags = "--apply --unsafe-fixes" if outcome.needs_consent(finding) else "--apply"
    lines = [f"{'fix' if fix.safe else 'unsafe fix'}: {fix.description} ({flags})"]
    if fix.risk:
        lines.append(f"risk: {fix.risk}")
    if outside := outcome.out_of_reach(finding):
        names = ", ".join(map(relative, outside))
        lines.append(f"the fix edits a file outside the paths given: add {names} to them")
    return lines
