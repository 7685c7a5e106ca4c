"""Check one file, whatever goes wrong, and note what the result depends on."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from loopfix.core.findings import FileResult, Finding, Options
from loopfix.core.paths import identity
from loopfix.source.document import UnreadableSourceError
from loopfix.source.workspace import Workspace

# These come and go without changing what an import finds.
TRANSIENT_NAMES = frozenset({".loopfix_cache", "__pycache__"})


class Task(NamedTuple):
    path: str
    options: Options
    overlay: Mapping[str, bytes]
    tracked: bool  # whether to take digests, which only the cache and fixing need


class Checked(NamedTuple):
    result: FileResult | None  # None while the file is still to be traced
    inputs: dict[str, str]  # a digest for each file read, and each folder/ listed
    problem: str = ""  # why the file could not be checked

    @property
    def complete(self) -> bool:
        findings = self.result.findings if self.result else ()
        return not self.problem and all(finding.code != "LF900" for finding in findings)


def screen(task: Task) -> Checked:
    """The cheap step, which settles most files without libcst."""

    def step(workspace: Workspace) -> FileResult | None:
        from loopfix.project.triggers import needs_check

        return None if needs_check(task.path, workspace, task.options) else FileResult()

    return _attempt(task, step)


def trace(task: Task) -> Checked:
    def step(workspace: Workspace) -> FileResult:
        from loopfix.project.engine import check_file

        return check_file(task.path, workspace, task.options)

    return _attempt(task, step)


def failure(problem: str) -> Checked:
    return Checked(FileResult(), {}, problem)


def digest(data: bytes | None) -> str:
    from hashlib import sha256

    return "none" if data is None else sha256(data).hexdigest()[:32]


def listing_digest(names: Iterable[str]) -> str:
    return digest(os.fsencode("/".join(sorted(set(names) - TRANSIENT_NAMES))))


def _attempt(task: Task, step: Callable[[Workspace], FileResult | None]) -> Checked:
    workspace = _NotingWorkspace(task.overlay)
    try:
        if workspace.read(task.path) is None:
            return failure(_refusal(task.path))
        result = step(workspace)
    except UnreadableSourceError as error:
        advice = "None of its loops were checked."
        result = FileResult(
            (Finding("LF900", "error", error.reason, error.place, notes=(advice,)),)
        )
    except Exception as error:
        return failure(f"internal error: {describe(error)}")
    inputs = {}
    if task.tracked:
        inputs = {path: digest(data) for path, data in workspace.files_read.items()}
        for folder, names in workspace.folders_listed.items():
            inputs[os.path.join(folder, "")] = listing_digest(names)
    return Checked(result, inputs)


def describe(error: BaseException) -> str:
    """An unexpected exception in one line, with enough to find it in a bug report."""
    where, step = "", error.__traceback__
    while step is not None:
        where = f" ({os.path.basename(step.tb_frame.f_code.co_filename)}:{step.tb_lineno})"
        step = step.tb_next
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}{where}"


def _refusal(path: str) -> str:
    try:
        os.close(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)))
    except OSError as error:
        return error.strerror or str(error)
    return "the file cannot be read"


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
