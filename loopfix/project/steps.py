"""The two steps of checking one file. Each notes what it read, and outlives what goes wrong."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from loopfix.core.digest import digest
from loopfix.core.errors import describe
from loopfix.core.findings import FileResult, Finding, Options, Place
from loopfix.core.paths import identity
from loopfix.source.document import UnreadableSourceError
from loopfix.source.workspace import Workspace

# These come and go without changing what an import finds.
TRANSIENT_NAMES = frozenset({".loopfix_cache", "__pycache__"})


class Request(NamedTuple):
    path: str
    options: Options
    overlay: Mapping[str, bytes]
    tracked: bool  # whether to take digests, which only the cache and fixing need


class Checked(NamedTuple):
    path: str
    result: FileResult | None  # None while the file is still to be traced
    inputs: dict[str, str]  # a digest for each file read, and each folder/ listed
    problem: str = ""  # why the file could not be checked

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.findings if self.result else ()

    @property
    def unread(self) -> list[Place]:
        """Where reading stopped: in the file itself, in its cells, or in modules that it needs."""
        return [finding.place for finding in self.findings if finding.code == "LF900"]

    @property
    def complete(self) -> bool:
        """Whether all of the file itself was checked."""
        return not self.problem and all(place.path != self.path for place in self.unread)


def screen(request: Request) -> Checked:
    """The cheap step, which settles most files without libcst."""

    def step(workspace: Workspace) -> FileResult | None:
        from loopfix.project.triggers import needs_check

        return None if needs_check(request.path, workspace, request.options) else FileResult()

    return _attempt(request, step)


def trace(request: Request) -> Checked:
    def step(workspace: Workspace) -> FileResult:
        from loopfix.project.engine import check_file

        result = check_file(request.path, workspace, request.options)
        note = "This cell was not checked. The other cells were."
        cells = (_unreadable(error, note) for error in workspace.source(request.path).broken_cells)
        return result._replace(findings=(*result.findings, *cells))

    return _attempt(request, step)


def failure(path: str, problem: str) -> Checked:
    return Checked(path, FileResult(), {}, problem)


def listing_digest(names: Iterable[str]) -> str:
    return digest(os.fsencode("/".join(sorted(set(names) - TRANSIENT_NAMES))))


def _attempt(request: Request, step: Callable[[Workspace], FileResult | None]) -> Checked:
    workspace = _NotingWorkspace(request.overlay)
    try:
        if workspace.read(request.path) is None:
            return failure(request.path, "the file is gone")
        if refusal := workspace.refusals.get(request.path):
            return failure(request.path, refusal)
        result = step(workspace)
    except UnreadableSourceError as error:
        result = FileResult((_unreadable(error, "None of its loops were checked."),))
    except Exception as error:
        return failure(request.path, f"internal error: {describe(error)}")
    inputs = {}
    if request.tracked:
        inputs = {path: digest(data) for path, data in workspace.files_read.items()}
        for folder, names in workspace.folders_listed.items():
            inputs[os.path.join(folder, "")] = listing_digest(names)
    return Checked(request.path, result, inputs)


def _unreadable(error: UnreadableSourceError, note: str) -> Finding:
    return Finding("LF900", "error", error.reason, error.place, notes=(note,))


class _NotingWorkspace(Workspace):
    """Notes reads from the overlay too, and finds an unsaved file by any path that leads to it."""

    def __init__(self, overlay: Mapping[str, bytes]) -> None:
        super().__init__(overlay)
        self._unsaved = {identity(path): data for path, data in overlay.items()}

    def read(self, path: str) -> bytes | None:
        if path not in self.files_read:
            if self._unsaved and (key := identity(path)) in self._unsaved:
                self.overlay[path] = self._unsaved[key]
            self.files_read[path] = super().read(path)
        return self.files_read[path]
