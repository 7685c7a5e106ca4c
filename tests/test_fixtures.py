"""TensorFlow confirms what each fixture claims, and judges what loopfix makes of it."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from fixture_format import load_all, read_sources
from in_process import loopfix

FIXTURES = load_all()
FIXABLE = [fixture for fixture in FIXTURES if fixture.fix in ("safe", "unsafe")]
PROBE = Path(__file__).with_name("variables_probe.py")
COMMENT = re.compile(r"#.*")


def each(fixtures):
    return pytest.mark.parametrize("fixture", fixtures, ids=lambda fixture: fixture.name)


def each_on_its_engines(fixtures):
    cases = [pytest.param(f, e, id=f"{f.name}-{e}") for f in fixtures for e in f.engines]
    return pytest.mark.parametrize(("fixture", "engine"), cases)


@pytest.fixture
def folder(fixture, tmp_path, monkeypatch):
    """A scratch copy of the program, as the working directory."""
    fixture.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def findings(fixture):
    result = loopfix(*fixture.flags, "--format", "json")
    found = json.loads(result.stdout)
    assert result.exit_code == (1 if found else 0)
    return found


def apply(fixture):
    unsafe = ["--unsafe-fixes"] if fixture.fix == "unsafe" else []
    return loopfix(*fixture.flags, "--apply", *unsafe)


def matches(finding, expected):
    places = {(Path(p["path"]).as_posix(), p["line"]) for p in [finding, *finding["related"]]}
    same_kind = (finding["code"], finding["severity"]) == (expected.code, expected.severity)
    return same_kind and (expected.path, expected.line) in places


def assert_runs_right(fixture, folder, engine):
    expected, script = fixture.header["prints"], folder / "main.py"
    if "variables" in fixture.header:
        expected, script = [*expected, fixture.value("variables")], shutil.copy(PROBE, folder)
    outcome = engine.run(script)
    program = "\n".join(read_sources(folder)[path] for path in fixture.sources)
    assert not outcome.error, program
    assert outcome.prints.splitlines() == expected, program


@each_on_its_engines(FIXTURES)
def test_tensorflow_confirms_the_claim(fixture, engine, folder, request):
    tensorflow = request.getfixturevalue(engine)
    if fixture.fails(engine):
        assert fixture.fails(engine) in tensorflow.run(folder / "main.py").error
    elif "wrong" in fixture.header:
        outcome = tensorflow.run(folder / "main.py")
        assert (outcome.prints.splitlines(), outcome.error) == (fixture.header["wrong"], "")
    else:
        assert_runs_right(fixture, folder, tensorflow)


@each(FIXTURES)
def test_findings(fixture, folder):
    found = findings(fixture)
    shown = [f"{f['path']}:{f['line']} {f['severity']} {f['code']} {f['message']}" for f in found]
    missed = [e for e in fixture.expected if not any(matches(f, e) for f in found)]
    assert not missed, shown
    assert all(any(matches(f, e) for e in fixture.expected) for f in found), shown
    assert len(found) == len(fixture.expected), shown
    assert read_sources(folder) == fixture.sources


@each([fixture for fixture in FIXTURES if fixture.fix != "safe"])
def test_plain_apply_leaves_it_alone(fixture, folder):
    loopfix(*fixture.flags, "--apply")
    assert read_sources(folder) == fixture.sources


@each(FIXABLE)
def test_fix_is_complete_and_tidy(fixture, folder):
    result = apply(fixture)
    fixed = read_sources(folder)
    old, new = "".join(fixture.sources.values()), "".join(fixed.values())
    assert new != old, result.output
    assert (result.exit_code, findings(fixture)) == (0, []), new
    assert not Counter(COMMENT.findall(old)) - Counter(COMMENT.findall(new)), new
    for text in fixture.header.get("contains", []):
        assert text in new
    for text in fixture.header.get("lacks", []):
        assert text not in new
    apply(fixture)
    assert read_sources(folder) == fixed


@each_on_its_engines(FIXABLE)
def test_tensorflow_accepts_the_fix(fixture, engine, folder, request):
    tensorflow = request.getfixturevalue(engine)
    apply(fixture)
    assert_runs_right(fixture, folder, tensorflow)
