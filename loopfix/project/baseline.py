"""Record today's findings, and know them again after their lines have moved."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence

from loopfix.core.errors import LoopfixError
from loopfix.core.findings import Finding
from loopfix.core.paths import relative
from loopfix.source.marks import Mark, mark
from loopfix.source.workspace import Workspace

VERSION = 1


def render(findings: Iterable[Finding], workspace: Workspace, path: str) -> str:
    """The text of a baseline to be kept at `path`."""
    folder = os.path.dirname(os.path.abspath(path))
    marks = [mark(finding, workspace) for finding in findings]
    counts = Counter(mark._replace(path=relative(mark.path, folder)) for mark in marks)
    entries = [{**mark._asdict(), "count": count} for mark, count in sorted(counts.items())]
    return json.dumps({"version": VERSION, "findings": entries}, indent=2) + "\n"


def load(path: str) -> Counter[Mark]:
    name = f"baseline {relative(path)}"
    known: Counter[Mark] = Counter()
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        if document["version"] != VERSION:
            raise LoopfixError(f"{name}: it has version {document['version']}, not {VERSION}")
        for entry in document["findings"]:
            own = os.path.normpath(os.path.join(os.path.dirname(path), entry["path"]))
            recorded = Mark(own, entry["code"], entry["scope"], entry["source"])
            known[recorded.without_layout()] += entry["count"]
    except OSError as error:
        raise LoopfixError(f"{name}: {error.strerror}; make one with --write-baseline") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise LoopfixError(f"{name}: not a loopfix baseline; see --write-baseline") from None
    return known


def new_findings(
    findings: Sequence[Finding], known: Counter[Mark], workspace: Workspace
) -> list[Finding]:
    marks = [(finding, mark(finding, workspace).without_layout()) for finding in findings]
    spare = known.copy()
    unmatched = [(finding, own) for finding, own in marks if not _take(spare, own)]
    # What is left over may lie in a function that has been renamed.
    anywhere: Counter[Mark] = Counter()
    for own, count in spare.items():
        anywhere[own._replace(scope="")] += count
    return [finding for finding, own in unmatched if not _take(anywhere, own._replace(scope=""))]


def _take(counts: Counter[Mark], mark: Mark) -> bool:
    if counts[mark] <= 0:
        return False
    counts[mark] -= 1
    return True
