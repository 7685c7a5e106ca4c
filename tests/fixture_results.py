"""What loopfix makes of each fixture, worked out once for all the tests that ask."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from fixture_format import Expected, read_sources, write_sources

import loopfix


class Found(NamedTuple):
    marker: Expected
    finding: loopfix.Finding


class Run(NamedTuple):
    found: list[Found]  # what remains
    sources: dict[str, str]  # as they are on disk afterwards


class Results(NamedTuple):
    checked: Run
    safe: Run  # after --apply
    unsafe: Run  # after --apply --unsafe-fixes


_RESULTS: dict[str, Results] = {}


def run(function, sources, **settings) -> Run:
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name).resolve()
        write_sources(folder, sources)
        patch.chdir(folder)
        result = function(folder, **settings)
        if result.problems:
            raise RuntimeError("\n".join(result.problems))
        return Run([Found(_marker(f, folder), f) for f in result.findings], read_sources(folder))


def _marker(finding, folder) -> Expected:
    path = Path(finding.place.path).relative_to(folder).as_posix()
    return Expected(path, finding.place.line, finding.code, finding.severity)


def results(fixture) -> Results:
    if fixture.name not in _RESULTS:
        checked = safe = unsafe = run(loopfix.check_paths, fixture.sources, **fixture.settings)
        if checked.found:
            safe = unsafe = run(loopfix.fix_paths, fixture.sources, **fixture.settings)
        if any(finding.fix and not finding.fix.safe for _, finding in checked.found + safe.found):
            unsafe = run(loopfix.fix_paths, fixture.sources, unsafe_fixes=True, **fixture.settings)
        _RESULTS[fixture.name] = Results(checked, safe, unsafe)
    return _RESULTS[fixture.name]
