"""Record today's findings, and know them again after their lines have moved."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopfix.core.errors import LoopfixError
from loopfix.core.findings import Finding
from loopfix.core.paths import relative
from loopfix.source.document import UnreadableSourceError
from loopfix.source.workspace import Workspace

VERSION = 1
DEFINITION = re.compile(r"\s*(?:async\s+)?(?:def|class)\s+(\w+)")


class Mark(NamedTuple):
    """What a finding is, without its line number or the wording of its message."""

    path: str
    code: str
    scope: str  # the definitions around it
    source: str

    def without_layout(self) -> Mark:
        source = re.sub(r"\s+|,(?=\s*[)\]}])", "", self.source).replace("'", '"')
        return self._replace(source=source)


def mark(finding: Finding, workspace: Workspace) -> Mark:
    path, start, end = finding.place[:3]
    try:
        text = "" if finding.code == "LF900" else workspace.source(path).text
    except UnreadableSourceError:
        text = ""
    return Mark(path, finding.code, _scope(text, start), " ".join(text[start:end].split()))


def _scope(text: str, offset: int) -> str:
    names: list[str] = []
    limit = len(text)
    for line in reversed(text[: offset + 1].split("\n")):
        indent = len(line) - len(line.lstrip())
        if indent < limit and line.lstrip()[:1] not in ("", "#", ")"):
            limit = indent
            if definition := DEFINITION.match(line):
                names.insert(0, definition[1])
            if not limit:
                break
    return ".".join(names)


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
