"""TensorFlow confirms what each fixture claims, and judges what loopfix makes of it."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from fixture_format import ROOT, load_all, write_sources
from fixture_results import results, run
from snapshots import snapshot

import loopfix

FIXTURES = load_all()
FIXABLE = [fixture for fixture in FIXTURES if fixture.fix in ("safe", "unsafe")]
PROBE = Path(__file__).with_name("variables_probe.py")
COMMENT = re.compile(r"#.*")
# NumPy pads a float to the width of its longest neighbour.
FLOAT = re.compile(r" *(-?\d+\.\d*) *")
UPDATE = "If that is meant, run: python3 scripts/test.py --quick --update-snapshots"


def each(fixtures):
    return pytest.mark.parametrize("fixture", fixtures, ids=lambda fixture: fixture.name)


def each_on_its_engines(fixtures):
    cases = [pytest.param(f, e, id=f"{f.name}-{e}") for f in fixtures for e in f.engines]
    return pytest.mark.parametrize(("fixture", "engine"), cases)


def mended(fixture):
    return results(fixture).unsafe if fixture.fix == "unsafe" else results(fixture).safe


def shown(found):
    return "\n".join(f"{m.path}:{m.line} {m.severity} {m.code} {f.message}" for m, f in found)


def assert_runs_right(fixture, sources, folder, engine):
    write_sources(folder, sources)
    expected, script = fixture.header["prints"], folder / "main.py"
    if "variables" in fixture.header:
        expected, script = [*expected, fixture.value("variables")], shutil.copy(PROBE, folder)
    outcome = engine.run(script)
    program = "\n".join(sources.values())
    assert not outcome.error, program
    assert_same_output(outcome.prints.splitlines(), expected, program)


def assert_same_output(lines, expected, program=""):
    """The last digits of a float32 depend on the processor."""
    printed, wanted = (FLOAT.split("\n".join(each)) for each in (lines, expected))
    assert printed[::2] == wanted[::2], (lines, program)
    numbers = pytest.approx(list(map(float, wanted[1::2])), rel=2e-6)
    assert list(map(float, printed[1::2])) == numbers, program


@each(FIXTURES)
def test_findings(fixture):
    found, sources = results(fixture).checked
    assert sorted(marker for marker, _ in found) == sorted(fixture.expected), shown(found)
    assert sources == fixture.sources


@each([fixture for fixture in FIXTURES if fixture.fix in ("unsafe", "none")])
def test_plain_apply_leaves_it_alone(fixture):
    assert results(fixture).safe.sources == fixture.sources


@each(FIXABLE)
def test_fix_is_complete_and_tidy(fixture):
    remaining, fixed = mended(fixture)
    old, new = "".join(fixture.sources.values()), "".join(fixed.values())
    assert new != old, shown(remaining)
    assert not remaining, f"{shown(remaining)}\n{new}"
    assert not Counter(COMMENT.findall(old)) - Counter(COMMENT.findall(new)), new
    for text in fixture.header.get("contains", []):
        assert text in new
    for text in fixture.header.get("lacks", []):
        assert text not in new
    assert run(loopfix.fix_paths, fixed, unsafe_fixes=True, **fixture.settings) == ([], fixed)


@each([fixture for fixture in FIXTURES if fixture.expected])
def test_snapshot(fixture, pytestconfig):
    path, text = fixture.snapshot, snapshot(results(fixture))
    if not pytestconfig.getoption("update_snapshots"):
        kept = path.read_text(encoding="utf-8") if path.exists() else ""
        assert text == kept, f"The fix has changed. {UPDATE}"
    elif text:
        path.write_text(text, encoding="utf-8", newline="\n")
    else:
        path.unlink(missing_ok=True)


def test_every_snapshot_has_its_fixture(pytestconfig):
    strays = set(ROOT.glob("*/*.diff")) - {f.snapshot for f in FIXTURES if f.expected}
    if pytestconfig.getoption("update_snapshots"):
        for path in strays:
            path.unlink()
    else:
        assert not strays, f"These have no fixture with a marker. {UPDATE}"


@each_on_its_engines(FIXTURES)
def test_tensorflow_confirms_the_claim(fixture, engine, tmp_path, request):
    tensorflow = request.getfixturevalue(engine)
    if not fixture.fails(engine) and "wrong" not in fixture.header:
        assert_runs_right(fixture, fixture.sources, tmp_path, tensorflow)
        return
    write_sources(tmp_path, fixture.sources)
    outcome = tensorflow.run(tmp_path / "main.py")
    if fixture.fails(engine):
        assert fixture.fails(engine) in outcome.error
    else:
        assert not outcome.error
        assert_same_output(outcome.prints.splitlines(), fixture.header["wrong"])


@each_on_its_engines(FIXABLE)
def test_tensorflow_accepts_the_fix(fixture, engine, tmp_path, request):
    assert_runs_right(fixture, mended(fixture).sources, tmp_path, request.getfixturevalue(engine))
