"""Results of earlier runs, kept for as long as every input has the same content.

Time stamps play no part. There is one cache file for each source folder and set of options, so a
run on one file reads little. Two runs at once may drop each other's entries, but no more.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

from loopfix.core.digest import digest
from loopfix.core.findings import Assumed, Edit, FileResult, Finding, Fix, Options, Place, Related
from loopfix.project.steps import Checked, Request
from loopfix.source.workspace import Disk, Workspace
from loopfix.source.write import WriteError, write_file

MARKERS = {
    ".gitignore": b"*\n",
    "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n",  # for backup tools
}


class Cache:
    def __init__(self) -> None:
        self._files: dict[tuple[str, str, Options], _CacheFile] = {}

    def get(self, request: Request, root: str, disk: Disk) -> Checked | None:
        entry = self._file(request, root).entries.get(request.path)
        if entry is None:
            return None
        inputs, result = entry
        if any(disk.digest(path) != known for path, known in inputs.items()):
            return None
        return Checked(request.path, _result(result), inputs)

    def put(self, request: Request, root: str, checked: Checked) -> None:
        file = self._file(request, root)
        file.entries[request.path] = [checked.inputs, checked.result]
        file.changed = True

    def save(self) -> None:
        for file in self._files.values():
            if file.changed:
                with suppress(WriteError):
                    file.save()

    def _file(self, request: Request, root: str) -> _CacheFile:
        folder, options = os.path.dirname(request.path), request.options
        key = root, folder, options
        if key not in self._files:
            home = os.environ.get("LOOPFIX_CACHE_DIR") or os.path.join(root, ".loopfix_cache")
            name = digest(ascii((folder, sorted(options.codes), options[1:])).encode())
            self._files[key] = _CacheFile(os.path.join(home, name))
        return self._files[key]


class _CacheFile:
    """A seal on the first line, then JSON. Damage or another build of loopfix breaks the seal."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.changed = False
        seal, _, body = (Workspace().read(path) or b"").partition(b"\n")
        self.entries: dict[str, Any] = json.loads(body) if body and seal == _seal(body) else {}

    def save(self) -> None:
        home = os.path.dirname(self.path)
        for name, content in MARKERS.items():
            if not os.path.lexists(marker := os.path.join(home, name)):
                write_file(marker, content, durable=False)
        live = {path: entry for path, entry in self.entries.items() if os.path.exists(path)}
        body = json.dumps(live, separators=(",", ":")).encode()
        write_file(self.path, _seal(body) + b"\n" + body, durable=False)


def _seal(body: bytes) -> bytes:
    return digest(_build() + body).encode()


@cache
def _build() -> bytes:
    """Stands for Python, libcst and loopfix's own code: installs from git share a version."""
    paths = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(os.path.dirname(os.path.dirname(__file__)))
        for name in names
        if name.endswith((".py", ".json"))
    ]
    libcst = PathFinder.find_spec("libcst")
    if libcst and libcst.origin:
        paths.append(os.path.join(os.path.dirname(libcst.origin), "_version.py"))
    code = b"".join(Workspace().read(path) or b"" for path in sorted(paths))
    return digest(sys.version.encode() + code).encode()


def _result(fields: Any) -> FileResult:
    findings, remarks, visited, assumed, called, signs = fields
    return FileResult(
        tuple(map(_finding, findings)),
        _related(remarks),
        tuple(map(Place._make, visited)),
        tuple(Assumed(Place._make(place), tuple(map(tuple, way))) for place, way in assumed),
        tuple(map(tuple, called)),
        tuple(signs),
    )


def _finding(fields: Any) -> Finding:
    finding = Finding._make(fields)
    fix = None if finding.fix is None else Fix._make(finding.fix)
    return finding._replace(
        place=Place._make(finding.place),
        related=_related(finding.related),
        notes=tuple(finding.notes),
        fix=fix and fix._replace(edits=tuple(map(Edit._make, fix.edits)), claims=tuple(fix.claims)),
    )


def _related(items: Any) -> tuple[Related, ...]:
    return tuple(Related(Place._make(place), message) for place, message in items)
