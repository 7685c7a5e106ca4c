"""A kept verdict stands in only for the very same program."""

import runpy
import sys
from pathlib import Path

import pytest
import verdicts
from engines import Engine, Outcome


class Counting:
    """An engine that prints the number of its run."""

    python, close, runs, error = sys.executable, None, 0, ""

    def run(self, main):
        self.runs += 1
        runpy.run_path(str(main))
        return Outcome(str(self.runs), self.error)


@pytest.fixture
def run(tmp_path_factory):
    """Run these files in a new folder, with a new engine over the same store."""
    store = tmp_path_factory.mktemp("store")

    def run(files, main="main.py"):
        run.folder = tmp_path_factory.mktemp("program")
        for name, text in files.items():
            (run.folder / name).parent.mkdir(exist_ok=True)
            (run.folder / name).write_text(text)
        return verdicts.Remembering(run.engine, store).run(run.folder / main).prints

    run.engine = Counting()
    return run


def test_only_a_changed_program_runs_again(run):
    files = {"main.py": "", "other.py": "", "data/question.json": "1"}
    assert [run(files), run(files)] == ["1", "1"]
    assert run({**files, "data/question.json": "2"}) == "2"
    assert run(files, main="other.py") == "3"
    assert run(files) == "1"


def test_another_library_version_runs_it_again(run, monkeypatch, tmp_path):
    library = f"import sys; sys.path.append({str(tmp_path)!r})"
    monkeypatch.setattr(verdicts, "VERSIONS", library + verdicts.VERSIONS)
    (tmp_path / "numpy-1.dist-info").mkdir()
    assert run({"main.py": ""}) == "1"
    (tmp_path / "numpy-1.dist-info").rename(tmp_path / "numpy-2.dist-info")
    assert run({"main.py": ""}) == "2"


def test_a_kept_verdict_leaves_the_files_that_the_run_left(run):
    source = "import os; os.renames(__file__[:-7] + 'old/a', __file__[:-7] + 'new/b')"
    files = {"main.py": source, "old/a": "text"}
    assert [run(files), run(files)] == ["1", "1"]
    assert Path(run.folder, "new/b").read_text() == "text"
    assert not Path(run.folder, "old").exists()


def test_a_killed_run_is_not_kept(run):
    run.engine.error = "Killed: status 9"
    assert [run({"main.py": ""}), run({"main.py": ""})] == ["1", "2"]


@pytest.mark.parametrize(("ci", "kind"), [("true", Engine), ("", verdicts.Remembering)])
def test_ci_keeps_nothing(ci, kind, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with verdicts.open_engine(sys.executable) as engine:
        assert type(engine) is kind
