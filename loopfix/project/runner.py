"""One run over a set of files, for both the command line and the Python API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

from loopfix.core.findings import Finding, Related
from loopfix.core.paths import relative
from loopfix.project.checker import Checker, Progress
from loopfix.project.config import Configuration
from loopfix.project.review import Review
from loopfix.source.workspace import Workspace

# "record" checks without a baseline, in order to write one. "preview" fixes in memory only.
Action = Literal["check", "record", "preview", "write"]


class Outcome(NamedTuple):
    files: frozenset[str]
    configuration: Configuration
    workspace: Workspace  # the text that `findings` point into
    initial: list[Finding]  # before any fix
    findings: list[Finding]  # what remains
    fixed: list[Finding]
    changes: dict[str, tuple[bytes, bytes]]  # old and new
    known: int  # findings that a baseline holds back
    remarks: list[Related]
    problems: list[str]

    def out_of_reach(self, finding: Finding) -> list[str]:
        """The files that the finding's fix edits, and this run may not."""
        edits = finding.fix.edits if finding.fix else ()
        return sorted({edit.path for edit in edits} - self.files)

    def needs_consent(self, finding: Finding) -> bool:
        """Whether the finding's fix waits for --unsafe-fixes."""
        unsafe = finding.fix is not None and not finding.fix.safe
        return unsafe and not self.configuration.for_file(finding.place.path).unsafe_fixes

    def is_fixable(self, finding: Finding) -> bool:
        return bool(finding.fix) and not (self.needs_consent(finding) or self.out_of_reach(finding))


def run(
    files: Sequence[str],
    configuration: Configuration,
    action: Action = "check",
    *,
    overlay: Mapping[str, bytes] | None = None,
    jobs: int = 0,
    cached: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    fixing = action in ("preview", "write")
    checker = Checker(
        files,
        configuration,
        overlay=overlay,
        jobs=jobs,
        cached=cached,
        fixing=fixing,
        progress=progress,
    )
    with closing(checker):
        review = Review(checker, baselines=action != "record")
        findings = initial = review.findings()
        results = checker.results(files)
        remarks = [remark for r, _, _ in results.values() if r for remark in r.remarks]
        fixed, changes, problems = [], {}, []
        if fixing and any(finding.fix for finding in initial):
            from loopfix.project.fixer import Fixer

            fixer = Fixer(checker, review)
            fixer.fix()
            if action == "write":
                fixer.write()
            findings, results = review.findings(), checker.results(files)
            fixed, changes, problems = fixer.fixed, fixer.changes, fixer.problems
        problems += [(path, checked.problem) for path, checked in results.items()]
    return Outcome(
        files=frozenset(files),
        configuration=configuration,
        workspace=checker.workspace,
        initial=initial,
        findings=findings,
        fixed=fixed,
        changes=changes,
        known=review.known,
        remarks=list(dict.fromkeys(remarks)),
        problems=[
            f"{relative(path)}: {problem}" for path, problem in sorted({*problems}) if problem
        ],
    )
