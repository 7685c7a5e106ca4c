"""The one way in to a project, for the command, the Python API or an editor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from loopfix.core.findings import Finding
from loopfix.core.outcome import Outcome
from loopfix.core.paths import relative
from loopfix.project.config import Configuration
from loopfix.project.merge import merge
from loopfix.project.results import Progress, Results
from loopfix.source.workspace import Workspace

if TYPE_CHECKING:
    from loopfix.project.fixer import Fixer
    from loopfix.source.marks import Mark


class Session:
    """A set of files with their settings, their unsaved edits and their results.

    `update` and `fix` need `editing`. With no `jobs`, no process is started.
    """

    def __init__(
        self,
        files: Sequence[str],
        configuration: Configuration,
        *,
        overlay: Mapping[str, bytes] | None = None,
        jobs: int = 0,
        cached: bool = False,
        editing: bool = False,
        baselines: bool = True,
        progress: Progress | None = None,
    ) -> None:
        self.files = files
        self.configuration = configuration
        self.workspace = Workspace(overlay)
        self._settings = configuration.for_file
        self._results = Results(
            files,
            configuration,
            self.workspace,
            jobs=jobs,
            cached=cached,
            editing=editing,
            progress=progress,
        )
        self._fixer: Fixer | None = None
        self._baseline: Counter[Mark] = Counter()
        paths = {self._settings(file).baseline for file in files} if baselines else ()
        for path in sorted(filter(None, paths)):
            from loopfix.project import baseline

            self._baseline.update(baseline.load(path))

    def close(self) -> None:
        """End the workers, and save the cache."""
        self._results.close()

    def update(self, contents: Mapping[str, bytes]) -> None:
        """Give files new content in memory. Only the files that read them are checked again."""
        self._results.update(contents)

    def findings(self) -> list[Finding]:
        """What the user is to see, in source order."""
        return self._beyond_baseline(self._unignored())

    def fix(self) -> None:
        """Make the fixes in memory."""
        if any(finding.fix for finding in self.findings()):
            from loopfix.project.fixer import Fixer

            self._fixer = Fixer(self.files, self.configuration, self.workspace, self._results)
            self._fixer.fix(self.findings)

    def write(self) -> None:
        """Save what `fix` made."""
        if self._fixer:
            self._fixer.write()

    def outcome(self) -> Outcome:
        unignored = self._unignored()
        findings = self._beyond_baseline(unignored)
        checked, fixer = self._results.of(self.files), self._fixer
        remarks = (each for own in checked.values() if own.result for each in own.result.remarks)
        problems = {(path, own.problem) for path, own in checked.items() if own.problem}
        problems.update(fixer.problems if fixer else ())
        paths = {finding.place.path for finding in findings}
        return Outcome(
            files=frozenset(self.files),
            findings=findings,
            fixed=fixer.fixed if fixer else [],
            changes=fixer.changes if fixer else {},
            known=len(unignored) - len(findings),
            remarks=list(dict.fromkeys(remarks)),
            problems=[f"{relative(path)}: {problem}" for path, problem in sorted(problems)],
            consenting=frozenset(path for path in paths if self._settings(path).unsafe_fixes),
        )

    def _unignored(self) -> list[Finding]:
        """One finding for each mistake, less those that comments or settings ignore."""
        checked = self._results.of(self.files)
        audited = [
            path for path in checked if self._wants(path, "LF901") and checked[path].complete
        ]
        if not audited and not any(own.findings for own in checked.values()):
            return []
        from loopfix.project.ignores import Ignores

        ignores = Ignores(self.workspace)
        # Before merging, as another loop may reach the same mistake and not ignore it.
        findings = merge(
            own.result._replace(
                findings=tuple(f for f in own.findings if not ignores.cover_the_way_to(f))
            )
            for own in checked.values()
            if own.result
        )
        if audited:
            from loopfix.project.unused_ignores import Audit

            audit = Audit(self.configuration, self.workspace, self._results, ignores)
            findings += audit.unused(audited, self.files)
            findings.sort(key=lambda finding: finding.place[:2])
        return [f for f in findings if self._is_shown(f) and not ignores.cover(f)]

    def _beyond_baseline(self, findings: list[Finding]) -> list[Finding]:
        if not self._baseline:
            return findings
        from loopfix.project.baseline import new_findings

        return new_findings(findings, self._baseline, self.workspace)

    def _wants(self, path: str, code: str) -> bool:
        return code in self._settings(path).options.codes

    def _is_shown(self, finding: Finding) -> bool:
        path, code = finding.place.path, finding.code
        if code == "LF900" and not self._wants(path, code):
            return False
        return not self._settings(path).ignores(path, code)
