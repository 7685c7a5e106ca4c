"""Know a finding again after its lines have moved, for baselines and fingerprints."""

from __future__ import annotations

import re
from typing import NamedTuple

from loopfix.core.findings import Finding
from loopfix.source.document import UnreadableSourceError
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
