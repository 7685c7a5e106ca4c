"""What cannot be read is reported once, and costs no more than it must."""

import os

import pytest
from cli_programs import BROKEN, CALLER, HELPER, LOOP, commented, notebook

import loopfix
from loopfix.source.document import UnreadableSourceError
from loopfix.source.workspace import Workspace


def found(*paths, **settings):
    findings = loopfix.check_paths(paths, **settings).findings
    return [(os.path.basename(f.place.path), f.place.cell, f.code) for f in findings]


def with_broken_cell(program, comment=""):
    cell = f'{{"cell_type": "code", "source": "x = ({comment}"}}, '
    return notebook(program).replace("[\n", f"[{cell}\n", 1)


def test_the_cells_around_a_broken_one_are_checked_and_fixed(project):
    path = project.write("a.ipynb", with_broken_cell(BROKEN))
    assert found(path) == [("a.ipynb", 1, "LF900"), ("a.ipynb", 3, "LF002")]
    assert loopfix.fix_paths(path).problems == []
    assert found(path) == [("a.ipynb", 1, "LF900")]


def test_a_broken_cell_can_be_ignored(project):
    path = project.write("a.ipynb", with_broken_cell(BROKEN, "  # loopfix: ignore[LF900]"))
    assert found(path) == [("a.ipynb", 3, "LF002")]


@pytest.fixture(params=["(", "def unfinished(x):\n    return x +\n", "\0"])
def broken_helper(project, request):
    project.write("helper.py", HELPER + request.param)
    return [("helper.py", None, "LF900")]


def test_a_helper_is_reported_once_whether_it_is_named_or_not(project, broken_helper):
    importers = project.write("a.py", CALLER), project.write("longer.py", CALLER)
    assert found(*importers) == found(project.root) == broken_helper


def test_the_importer_s_settings_can_turn_the_rule_off(project, broken_helper):
    project.configure('ignore = ["LF900"]', "app")
    assert found(project.write("app/a.py", CALLER)) == []


def test_the_importer_is_still_fixed(project, broken_helper):
    result = loopfix.fix_paths(project.write("a.py", BROKEN + CALLER), unsafe_fixes=True)
    assert (len(result.fixed), result.problems) == (1, [])


def test_the_importer_s_ignores_are_not_called_unused(project, broken_helper):
    path = project.write("a.py", commented(CALLER, LOOP, "# loopfix: ignore[LF002]"))
    assert found(path, extend_select="LF901") == broken_helper


def test_a_module_that_the_system_refuses_is_not_taken_for_missing(project, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    path = str(project.write("helper.py", HELPER))
    monkeypatch.setattr("loopfix.source.workspace.open", refuse, raising=False)
    assert Workspace().read(path) is not None
    with pytest.raises(UnreadableSourceError, match="Permission denied"):
        Workspace().source(path)
