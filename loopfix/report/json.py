"""An array with an object for each finding."""

from __future__ import annotations

import json

from loopfix.core.findings import Finding, Place
from loopfix.core.outcome import Outcome
from loopfix.core.paths import relative
from loopfix.source.workspace import Workspace


def render(outcome: Outcome, _workspace: Workspace) -> str:
    return json.dumps([_finding(finding, outcome) for finding in outcome.findings], indent=2) + "\n"


def _finding(finding: Finding, outcome: Outcome) -> dict[str, object]:
    fix = finding.fix
    return {
        "code": finding.code,
        "name": finding.name,
        "severity": finding.severity,
        "message": finding.message,
        **_place(finding.place),
        "related": [{**_place(place), "message": message} for place, message in finding.related],
        "notes": finding.notes,
        "advice": finding.advice or None,
        "fix": fix
        and {
            "safety": "safe" if fix.safe else "unsafe",
            "description": fix.description,
            "risk": fix.risk or None,
            "outside": [relative(path) for path in outcome.out_of_reach(finding)],
        },
    }


def _place(place: Place) -> dict[str, object]:
    return {
        "path": relative(place.path),
        **({} if place.cell is None else {"cell": place.cell}),
        "line": place.line,
        "column": place.column,
        "end_line": place.end_line,
        "end_column": place.end_column,
    }
