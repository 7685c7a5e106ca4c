"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from urllib.parse import quote

from loopfix.core.catalog import RULES, Rule
from loopfix.core.findings import Finding, Fix, Place, Related
from loopfix.core.outcome import Outcome
from loopfix.core.pages import page
from loopfix.core.paths import relative
from loopfix.core.version import __version__
from loopfix.report.hosting import fingerprints, located, region, repository_root
from loopfix.source.document import Region
from loopfix.source.workspace import Workspace

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
Json = dict[str, object]


def render(outcome: Outcome, workspace: Workspace) -> str:
    root = repository_root()
    prints = fingerprints(outcome.findings, workspace, root)
    rules = [_rule(rule) for rule in RULES.values()]
    problems = [{"level": "error", "message": _message(line)} for line in outcome.problems]
    run = {
        "tool": {"driver": {"name": "loopfix", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not problems, "toolExecutionNotifications": problems}
        ],
        "originalUriBaseIds": {"SRCROOT": {"uri": Path(root).as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(finding, fingerprint, workspace, root)
            for finding, fingerprint in zip(outcome.findings, prints, strict=True)
        ],
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> Json:
    text = page(rule.code)
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": f"{rule.summary}."},
        "help": {"text": text, "markdown": text},
        "defaultConfiguration": {"enabled": rule.default},
    }


def _result(finding: Finding, fingerprint: str, workspace: Workspace, root: str) -> Json:
    links = [_link(number, each, root) for number, each in enumerate(finding.related, 1)]
    text = "\n".join(filter(None, [finding.message, *links, *finding.notes, finding.advice]))
    result: Json = {
        "ruleId": finding.code,
        "ruleIndex": list(RULES).index(finding.code),
        "level": finding.severity,
        "message": _message(located(finding.place, text)),
        "locations": [_location(finding.place, workspace, root)],
        "relatedLocations": [
            {
                "id": number,
                **_location(place, workspace, root),
                "message": _message(located(place, message)),
            }
            for number, (place, message) in enumerate(finding.related, 1)
        ],
        # GitHub reads only the second. The one that it would make is the same for a whole line.
        "partialFingerprints": {"loopfix/v1": fingerprint, "primaryLocationLineHash": fingerprint},
    }
    if finding.fix and (fix := _fix(finding.fix, workspace, root)):
        result["fixes"] = [fix]
    return result


def _fix(fix: Fix, workspace: Workspace, root: str) -> Json | None:
    changes = []
    for path in sorted({edit.path for edit in fix.edits}):
        source = workspace.source(path)
        if source.is_notebook:  # its edits are to the cells' text, not to the file's
            return None
        replacements = [
            {"deletedRegion": _region(where), "insertedContent": {"text": text}}
            for where, text in source.replacements(edit for edit in fix.edits if edit.path == path)
        ]
        changes.append({"artifactLocation": _artifact(path, root), "replacements": replacements})
    description = fix.description if fix.safe else f"{fix.description} (unsafe: {fix.risk})"
    return {
        "description": _message(description),
        "artifactChanges": changes,
        "properties": {"safety": "safe" if fix.safe else "unsafe"},
    }


def _location(place: Place, workspace: Workspace, root: str) -> Json:
    where = _region(region(place, workspace))
    return {"physicalLocation": {"artifactLocation": _artifact(place.path, root), "region": where}}


def _link(number: int, related: Related, root: str) -> str:
    """GitHub shows a related location only where the message links to it."""
    place = related.place
    cell = "" if place.cell is None else f"cell {place.cell}:"
    name = re.sub(r"[][\\]", r"\\\g<0>", f"{relative(place.path, root)}:{cell}{place.line}")
    return f"[{name}]({number}): {related.message}"


def _artifact(path: str, root: str) -> Json:
    return {"uri": quote(os.fsencode(relative(path, root))), "uriBaseId": "SRCROOT"}


def _region(where: Region) -> dict[str, int]:
    return {
        "startLine": where.line,
        "startColumn": where.column,
        "endLine": where.end_line,
        "endColumn": where.end_column,
    }


def _message(text: str) -> Json:
    # A single brace would start a placeholder.
    return {"text": text.replace("{", "{{").replace("}", "}}")}
