"""Keep each file's result up to date while files are edited in memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from loopfix.core.findings import Assumed, FileResult, Finding, Place, Related
from loopfix.core.paths import identity
from loopfix.project.settings.config import Configuration
from loopfix.project.steps import Checked, Request, screen, trace
from loopfix.source.workspace import Disk, Workspace

if TYPE_CHECKING:
    from loopfix.project.cache import Cache
    from loopfix.project.workers import Workers

Progress = Callable[[int, int], None]
# More than a commit changes. A larger run is taken to name all that it wants traced.
MOST_FILES_WITH_CALLERS = 50


class Results:
    """Gets results from memory, the cache or the analysis. With no `jobs` it starts no process."""

    def __init__(
        self,
        files: Sequence[str],
        configuration: Configuration,
        workspace: Workspace,
        *,
        jobs: int,
        cached: bool,
        editing: bool,
        progress: Progress | None,
    ) -> None:
        self._files = files
        self._configuration = configuration
        self._workspace = workspace
        self._jobs, self._progress, self._tracked = jobs, progress, cached or editing
        self._checked: dict[str, Checked] = {}
        self._callers: set[str] | None = None
        # While a user types, only the callers that have shown a mistake are traced again.
        self._callers_with_findings: set[str] = set()
        self.is_being_typed = False
        self._names: dict[object, str] = {}
        self._canonical = {path: path for path in files}
        self._workers: Workers | None = None
        self._cache: Cache | None = None
        if cached:
            from loopfix.project import cache

            self._cache = cache.Cache()

    def close(self) -> None:
        if self._workers:
            self._workers.close()
        if self._cache:
            self._cache.save()

    def of(self, paths: Sequence[str]) -> dict[str, Checked]:
        missing = [path for path in paths if path not in self._checked]
        for done, (path, checked) in enumerate(self._check(missing), 1):
            if checked.result and any(checked.result):
                checked = checked._replace(result=self._renamed(checked.result))
            self._checked[path] = checked
            if self._progress:
                self._progress(done, len(missing))
        return {path: self._checked[path] for path in paths}

    def of_callers(self) -> list[Checked]:
        """What the loops of files that were not named make of the named ones."""
        named, own = set(self._files), []
        paths = self._callers_with_findings if self.is_being_typed else self._find_callers()
        for checked in self.of(sorted(paths)).values():
            findings = (f for f in checked.findings if f.place.path in named and f.code != "LF900")
            result = (checked.result or FileResult())._replace(findings=tuple(findings))
            own.append(checked._replace(result=result))
        self._callers_with_findings.update(checked.path for checked in own if checked.findings)
        return own

    def _find_callers(self) -> set[str]:
        if self._configuration.standalone or len(self._files) > MOST_FILES_WITH_CALLERS:
            return set()
        if self._callers is None:
            from loopfix.project.tracing.callers import Callers

            callers = Callers(self._files, self._configuration, self._workspace.overlay)
            self._callers = {caller for path in self._files for caller in callers.of(path)}
        return self._callers

    def update(self, contents: Mapping[str, bytes]) -> None:
        """Give files new content in memory, and forget the results that read them."""
        self._workspace.overlay.update(contents)
        self._checked = {
            path: checked
            for path, checked in self._checked.items()
            if path not in contents and contents.keys().isdisjoint(self.files_read(checked))
        }

    def files_read(self, checked: Checked) -> dict[str, str]:
        """The digest of each file behind a result."""
        inputs = checked.inputs.items()
        return {self.canonical(path): known for path, known in inputs if path[-1] != os.sep}

    def canonical(self, path: str) -> str:
        """One name for a file that imports reach by several."""
        if path not in self._canonical:
            self._names = self._names or {identity(file): file for file in self._files}
            self._canonical[path] = self._names.setdefault(identity(path), path)
        return self._canonical[path]

    def _check(self, paths: Iterable[str]) -> Iterator[tuple[str, Checked]]:
        overlay = self._workspace.overlay
        disk = Disk(overlay, self._tracked)
        screened: dict[str, Checked] = {}
        requests = []
        for path in paths:
            settings = self._configuration.for_file(path)
            request = Request(path, settings.options)
            if self._cache and (checked := self._cache.get(request, settings.root, disk)):
                yield path, checked
            elif (checked := screen(request, disk)).result is None:
                screened[path] = checked
                requests.append(request)
            else:
                yield path, self._remember(request, checked)
        for request, checked in self._trace(requests, disk):
            for path, known in screened.pop(request.path).inputs.items():
                if checked.inputs.setdefault(path, known) != known:
                    checked.inputs[path] = "changed between the two steps"
            yield request.path, self._remember(request, checked)

    def _remember(self, request: Request, checked: Checked) -> Checked:
        if self._cache and not self._workspace.overlay and not checked.problem:
            self._cache.put(request, self._configuration.for_file(request.path).root, checked)
        return checked

    def _trace(self, requests: list[Request], disk: Disk) -> Iterable[tuple[Request, Checked]]:
        if not self._jobs or not requests:
            return ((request, trace(request, disk)) for request in requests)
        from loopfix.project.workers import Workers

        self._workers = self._workers or Workers(self._jobs)
        return self._workers.run(requests, partial(Disk, self._workspace.overlay, self._tracked))

    def _renamed(self, result: FileResult) -> FileResult:
        """The result with canonical paths, so that a file is reported and fixed once."""

        def place(old: Place) -> Place:
            return old._replace(path=self.canonical(old.path))

        def related(items: Iterable[Related]) -> tuple[Related, ...]:
            return tuple(item._replace(place=place(item.place)) for item in items)

        def functions(keys: Iterable[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
            return tuple((self.canonical(path), name) for path, name in keys)

        def finding(old: Finding) -> Finding:
            if fix := old.fix:
                edits = (edit._replace(path=self.canonical(edit.path)) for edit in fix.edits)
                fix = fix._replace(edits=tuple(edits))
            return old._replace(place=place(old.place), related=related(old.related), fix=fix)

        return FileResult(
            tuple(map(finding, result.findings)),
            related(result.remarks),
            tuple(map(place, result.visited)),
            tuple(Assumed(place(each.place), functions(each.way)) for each in result.assumed),
            functions(result.called),
            result.signs,
        )
