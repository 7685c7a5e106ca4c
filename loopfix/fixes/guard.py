"""The one check that every fix must pass before it is offered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from loopfix.fixes.edits import compatible
from loopfix.merge import family
from loopfix.model import Finding, Fix
from loopfix.source.document import UnreadableSourceError
from loopfix.source.outline import comments
from loopfix.source.workspace import Workspace

Recheck = Callable[[Workspace], list[Finding]]


def verified(findings: list[Finding], workspace: Workspace, recheck: Recheck) -> list[Finding]:
    """Withdraw each fix whose result does not parse, loses a comment or keeps its finding."""
    owners: dict[Fix, list[Finding]] = {}
    for finding in findings:
        if finding.fix:
            owners.setdefault(finding.fix, []).append(finding)
    before = Counter(family(finding.code) for finding in findings)
    faults: dict[Fix, str] = {}

    def examine(batch: list[Fix]) -> None:
        mended = Counter(family(finding.code) for fix in batch for finding in owners[fix])
        fault = _fault(batch, workspace, recheck, before - mended)
        if fault and len(batch) == 1:
            faults[batch[0]] = fault
        elif fault:
            examine(batch[: len(batch) // 2])
            examine(batch[len(batch) // 2 :])

    pending = list(owners)
    while pending:
        batch = compatible(pending)
        examine(batch)
        done = set(batch)
        pending = [fix for fix in pending if fix not in done]
    return [
        finding._replace(fix=None, advice=f"{faults[finding.fix]}. {finding.advice}".strip())
        if finding.fix in faults
        else finding._replace(advice="")
        if finding.fix
        else finding
        for finding in findings
    ]


def _fault(fixes: list[Fix], workspace: Workspace, recheck: Recheck, allowed: Counter[str]) -> str:
    edits = sorted(edit for fix in fixes for edit in fix.edits)
    if any(a.path == b.path and b.start < a.end for a, b in zip(edits, edits[1:], strict=False)):
        return "The repair's edits would overlap"
    try:
        edited = workspace.edited(edit for fix in fixes for edit in fix.edits)
        for path in {edit.path for edit in edits}:
            old, new = workspace.source(path).code, edited.source(path).code
            if Counter(comments(old)) - Counter(comments(new)):
                return "The repair would lose a comment"
        after = Counter(family(finding.code) for finding in recheck(edited))
    except UnreadableSourceError:
        return "The repair cannot be written at this place"
    aimed_at = {name for name in after if after[name] > allowed[name]}
    return "The repair that loopfix knows would not be enough here" if aimed_at else ""
