"""Know a finding again after its lines have moved, for baselines and fingerprints."""

from __future__ import annotations

import re
from typing import NamedTuple

from loopfix.core.findings import Finding, Place
from loopfix.source.workspace import Workspace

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
    if finding.code == "LF900":
        return Mark(path, finding.code, "", "")
    source = " ".join(workspace.text(path)[start:end].split())
    return Mark(path, finding.code, scope_of(finding.place, workspace), source)


def scope_of(place: Place, workspace: Workspace) -> str:
    """The definitions around a place, with dots between them."""
    text, offset = workspace.text(place.path), place.start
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
