"""Combine the results of tracing from several files."""

from __future__ import annotations

from collections.abc import Iterable

from loopfix.core.findings import FileResult, Finding

# These rules describe one variable in different modes, so a site gets only one of them.
VARIABLE_CODES = ("LF004", "LF003", "LF002", "LF001")


def family(code: str) -> str:
    return "variable" if code in VARIABLE_CODES else code


def merge(results: Iterable[FileResult]) -> list[Finding]:
    """One finding per mistake, in source order. A trace with real callers beats one without."""
    results = list(results)
    visited = {place for result in results for place in result.visited}
    called: dict[frozenset[str], set[tuple[str, str]]] = {}
    for result in results:
        called.setdefault(frozenset(result.signs), set()).update(result.called)
    best: dict[tuple[str, int, str], Finding] = {}
    for result in results:
        # A script that lacks a sign of the version may see less in the same code.
        known = [each for signs, each in called.items() if signs.issuperset(result.signs)]
        outdone = {
            place
            for place, way in result.assumed
            if (place in visited and place not in result.visited)
            or (way and any(each.issuperset(way) for each in known))
        }
        for finding in (each for each in result.findings if each.place not in outdone):
            key = (finding.place.path, finding.place.start, family(finding.code))
            if key not in best or weight(finding) > weight(best[key]):
                best[key] = finding
    return [best[key] for key in sorted(best)]


def weight(finding: Finding) -> tuple[bool, bool, bool]:
    """Of two views of one mistake, the graver and more cautious one is reported."""
    fix = finding.fix
    return finding.severity == "error", fix is None, fix is not None and not fix.safe
