"""From each file's result to the findings that the user is to see."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from loopfix.core.findings import Finding
from loopfix.core.paths import nearest_with
from loopfix.project.checker import Checker
from loopfix.project.discover import discover
from loopfix.project.merge import merge
from loopfix.project.tasks import Checked

if TYPE_CHECKING:
    from loopfix.project.baseline import Mark
    from loopfix.project.ignores import Ignores


class Review:
    """Merges results, and applies ignore comments, per-file ignores and baselines."""

    def __init__(self, checker: Checker, *, baselines: bool = True) -> None:
        self.known = 0  # how many findings the baselines held back last time
        self._checker = checker
        self._settings = checker.configuration.for_file
        self._baseline: Counter[Mark] = Counter()
        paths = {self._settings(file).baseline for file in checker.files} if baselines else ()
        for path in sorted(filter(None, paths)):
            from loopfix.project import baseline

            self._baseline.update(baseline.load(path))

    def findings(self) -> list[Finding]:
        checked = self._checker.results(self._checker.files)
        audited = [
            path for path in checked if self._wants(path, "LF901") and checked[path].complete
        ]
        if not audited and not any(_findings(checked.values())):
            return []
        from loopfix.project.ignores import Ignores

        ignores = Ignores(self._checker.workspace)
        # Before merging, as another loop may reach the same mistake and not ignore it.
        results = [
            result._replace(
                findings=tuple(f for f in result.findings if not ignores.cover_the_way_to(f))
            )
            for result, _, _ in checked.values()
            if result
        ]
        findings = merge(results)
        if audited:
            findings += self._unused(audited, ignores)
            findings.sort(key=lambda finding: finding.place[:2])
        findings = [f for f in findings if self._is_shown(f) and not ignores.cover(f)]
        if not self._baseline:
            return findings
        from loopfix.project.baseline import new_findings

        new = new_findings(findings, self._baseline, self._checker.workspace)
        self.known = len(findings) - len(new)
        return new

    def _wants(self, path: str, code: str) -> bool:
        return code in self._settings(path).options.codes

    def _is_shown(self, finding: Finding) -> bool:
        path, code = finding.place.path, finding.code
        if code == "LF900" and not self._wants(path, code):
            return False
        return not self._settings(path).ignores(path, code)

    def _unused(self, audited: list[str], ignores: Ignores) -> list[Finding]:
        from loopfix.project.unused_ignores import unused_ignores

        checker = self._checker

        def unused_after(checked: Iterable[Checked]) -> list[Finding]:
            for finding in _findings(checked):
                ignores.cover(finding)
                ignores.cover_the_way_to(finding)
            return [
                finding
                for path in audited
                for finding in unused_ignores(
                    path, ignores, self._settings(path).options.codes, checker.workspace
                )
            ]

        unused = unused_after(checker.results(checker.files).values())
        if not unused or checker.configuration.isolated:
            return unused
        # An ignore in a helper may be there for a loop in a file that was not named.
        folders = {os.path.dirname(finding.place.path) for finding in unused}
        roots = {nearest_with(folder, "pyproject.toml", ".git") or folder for folder in folders}
        project, _ = discover(filter(os.path.isdir, roots), checker.configuration)
        others = checker.results(sorted(set(map(checker.canonical, project)))).values()
        unused = unused_after(others)
        if all(other.complete for other in others):
            return unused
        risk = "a file that could not be checked may need this ignore"
        return [f._replace(fix=f.fix and f.fix._replace(risk=risk)) for f in unused]


def _findings(checked: Iterable[Checked]) -> Iterator[Finding]:
    return (finding for result, _, _ in checked if result for finding in result.findings)
