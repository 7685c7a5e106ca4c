"""GitLab's Code Quality report."""

from __future__ import annotations

import json

from loopfix.core.paths import relative
from loopfix.project.runner import Outcome
from loopfix.report.hosting import fingerprints, lines, located, repository_root

SEVERITIES = {"error": "major", "warning": "minor"}


def render(outcome: Outcome) -> str:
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
        for finding, fingerprint in zip(outcome.findings, fingerprints(outcome, root), strict=True)
    ]
    return json.dumps(issues, indent=2) + "\n"
