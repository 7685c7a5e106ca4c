"""GitLab's Code Quality report."""

from __future__ import annotations

import json

from loopfix.core.outcome import Outcome
from loopfix.core.paths import relative
from loopfix.report.hosting import fingerprints, located, region, repository_root
from loopfix.source.document import Region
from loopfix.source.workspace import Workspace

SEVERITIES = {"error": "major", "warning": "minor"}


def render(outcome: Outcome, workspace: Workspace) -> str:
    root = repository_root()
    issues = [
        {
            "description": f"{finding.code} {located(finding.place, finding.message)}",
            "check_name": finding.name,
            "fingerprint": fingerprint,
            "severity": SEVERITIES[finding.severity],
            "location": {
                "path": relative(finding.place.path, root),
                "lines": _lines(region(finding.place, workspace)),
            },
        }
        for finding, fingerprint in zip(
            outcome.findings, fingerprints(outcome.findings, workspace, root), strict=True
        )
    ]
    return json.dumps(issues, indent=2) + "\n"


def _lines(region: Region) -> dict[str, int]:
    return {"begin": region.line, "end": region.end_line}
