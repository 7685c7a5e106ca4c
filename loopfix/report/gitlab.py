"""GitLab's Code Quality report."""

from __future__ import annotations

import json

from loopfix.core.outcome import Outcome
from loopfix.core.paths import relative
from loopfix.report.hosting import fingerprints, lines, located, repository_root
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
                "lines": dict(zip(("begin", "end"), lines(finding.place), strict=True)),
            },
        }
        for finding, fingerprint in zip(
            outcome.findings, fingerprints(outcome.findings, workspace, root), strict=True
        )
    ]
    return json.dumps(issues, indent=2) + "\n"
