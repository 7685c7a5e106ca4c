"""The one check that every fix must pass before it is offered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from loopfix.core.findings import Edit, Finding, Fix, Place
from loopfix.project.merge import family
from loopfix.source.document import UnreadableSourceError
from loopfix.source.edits import compatible, joined
from loopfix.source.outline import comments
from loopfix.source.workspace import Workspace

Recheck = Callable[[Workspace], list[Finding]]


def verified(findings: list[Finding], workspace: Workspace, recheck: Recheck) -> list[Finding]:
    """Withdraw each fix whose result does not parse, loses a comment or keeps its finding."""
    faults = _Guard(findings, workspace, recheck).faults()

    def judged(finding: Finding) -> Finding:
        if finding.fix in faults:
            advice = f"{faults[finding.fix]}. {finding.advice}".strip()
            return finding._replace(fix=None, advice=advice)
        return finding._replace(advice="") if finding.fix else finding

    return list(map(judged, findings))


class _Guard:
    def __init__(self, findings: list[Finding], workspace: Workspace, recheck: Recheck) -> None:
        self.findings = findings
        self.workspace = workspace
        self.recheck = recheck

    def faults(self) -> dict[Fix, str]:
        """Fixes are tried together, since each trial costs a trace."""
        fixes = list(dict.fromkeys(finding.fix for finding in self.findings if finding.fix))
        faults: dict[Fix, str] = {}
        # A safe fix is applied without the unsafe ones, so it must not lean on them.
        for pending in ([f for f in fixes if f.safe], [f for f in fixes if not f.safe]):
            while batch := compatible(pending, keep_order=False):
                faults |= self._bisect(batch)
                done = set(batch)
                pending = [fix for fix in pending if fix not in done]
        return faults

    def _bisect(self, batch: list[Fix]) -> dict[Fix, str]:
        fault = self._fault(batch)
        if not fault or len(batch) == 1:
            return {batch[0]: fault} if fault else {}
        middle = len(batch) // 2
        return self._bisect(batch[:middle]) | self._bisect(batch[middle:])

    def _fault(self, batch: list[Fix]) -> str:
        edits = joined(batch, self.workspace)
        if any(a.path == b.path and b.start < a.end for a, b in pairwise(edits)):
            return "The repair's edits would overlap"
        try:
            edited = self.workspace.edited(edits)
            for path in {edit.path for edit in edits}:
                old, new = self.workspace.source(path).code, edited.source(path).code
                if Counter(comments(old)) - Counter(comments(new)):
                    return "The repair would lose a comment"
            after = self.recheck(edited)
        except UnreadableSourceError:
            return "The repair cannot be written at this place"
        return self._shortfall(set(batch), edits, after)

    def _shortfall(self, batch: set[Fix], edits: list[Edit], after: list[Finding]) -> str:
        mended = [finding for finding in self.findings if finding.fix in batch]
        allowed = Counter(family(each.code) for each in self.findings if each.fix not in batch)
        unmasked = [finding for finding in after if self._is_separate(finding, edits)]
        remaining = Counter(family(each.code) for each in after if each not in unmasked)
        if remaining - allowed:
            return "The repair that loopfix knows would not be enough here"
        # A program that failed may go on to its next mistake. One that ran must not begin to fail.
        ran = any(finding.severity == "warning" for finding in mended)
        if ran and any(finding.severity == "error" for finding in unmasked):
            return "The repair would make the program fail at another place"
        return ""

    def _is_separate(self, finding: Finding, edits: list[Edit]) -> bool:
        """Whether a finding is new, in code that was neither reported nor rewritten."""
        start = _old_start(finding.place, edits)
        if start is None:
            return False
        end = start + finding.place.end - finding.place.start
        return not any(
            old.place.path == finding.place.path and old.place.start < end and start < old.place.end
            for old in self.findings
        )


def _old_start(place: Place, edits: list[Edit]) -> int | None:
    """Where a place began before the edits; None if they wrote in it."""
    growth = 0
    for edit in edits:
        if edit.path == place.path:
            start = edit.start + growth
            if place.end <= start:
                break
            if place.start < start + len(edit.text):
                return None
            growth += len(edit.text) - (edit.end - edit.start)
    return place.start - growth
