import os
import resource

import pytest
from cli_programs import BROKEN, notebook

from loopfix.core.errors import LoopfixError
from loopfix.frontends.cli import loopfix

FLAGS = "--write-baseline", "--output-file"


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(
    "target", ["a.py", "B.IPYNB", "script", "soft.json", "hard.json", "pyproject.toml"]
)
def test_no_input_is_replaced(project, monkeypatch, flag, target):
    project.configure("")
    project.write("B.IPYNB", notebook(BROKEN))
    project.write("script", "#!/usr/bin/env python\n" + BROKEN)
    os.symlink(project.write("a.py", BROKEN), project.root / "soft.json")
    os.link(project.write("c.py", BROKEN), project.root / "hard.json")
    before = project.read(target)
    monkeypatch.chdir(project.root)
    with pytest.raises(LoopfixError, match=f"{flag} would replace {target}"):
        loopfix.main([flag, target, "c.py"], standalone_mode=False)
    assert project.read(target) == before


def test_a_report_does_not_replace_the_baseline(project):
    project.write("a.py", "")
    project.write("known.json", '{"version": 1, "findings": []}')
    assert "which this run reads" in project.refuses("--baseline", "known.json", "-o", "known.json")


@pytest.mark.parametrize("flag", FLAGS)
def test_a_failed_write_leaves_the_old_file(project, flag):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    project.write("a.py", BROKEN)
    project.write("old.json", "old")
    # Python would otherwise cache bytecode cut short by the same limit.
    keywords = {"preexec_fn": limit, "env": {"PYTHONDONTWRITEBYTECODE": "1"}}
    assert "old.json: File too large" in project.refuses("--no-cache", flag, "old.json", **keywords)
    assert project.read("old.json") == "old"
    assert sorted(os.listdir(project.root)) == ["a.py", "old.json"]


def test_standard_output_by_name_adds_to_a_log(project):
    with project.write("log", "before\n").open("a") as log:
        project.run("--format", "json", "-o", "/dev/stdout", stdout=log, status=0)
    assert project.read("log") == "before\n[]\n"
