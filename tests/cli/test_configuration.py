import pytest
from cli_programs import BROKEN, CALLER, HELPER, UNFIXABLE, UNSAFE


def test_the_nearest_table_applies_to_each_file(project):
    project.configure('ignore = ["LF0"]')
    project.configure('mode = "auto"', "own")
    project.write("plain/pyproject.toml", '[project]\ndependencies = ["loopfix"]\n')
    for folder in (".", "own", "plain"):
        project.write(f"{folder}/a.py", UNFIXABLE)
    assert project.paths() == ["own/a.py"]
    assert project.paths(cwd="plain") == []


@pytest.mark.parametrize("header", ["", "[tool.loopfix]\n"])
def test_a_named_file_replaces_the_search(project, header):
    project.configure("nonsense = 1")
    project.write("ci/lint.toml", header + 'select = ["LF002"]\nexclude = ["./b.py"]\n')
    project.write("a.py", BROKEN)
    project.write("b.py", BROKEN)
    assert project.paths("--config", "ci/lint.toml") == ["a.py"]


def test_flags_override(project):
    project.configure('ignore = ["LF003"]\nmode = "function"\nunsafe-fixes = true')
    project.write("a.py", UNFIXABLE)
    project.write("b.py", UNSAFE)
    assert project.codes("a.py", "--select", "LF003") == ["LF003"]
    assert project.findings("b.py")[0]["severity"] == "error"
    assert project.findings("b.py", "--mode", "eager")[0]["severity"] == "warning"
    project.run("b.py", "--mode", "auto", "--apply", "--no-unsafe-fixes", status=1)
    project.run("b.py", "--mode", "auto", "--apply", status=0)


def test_strategy_from_the_file(project):
    project.configure('strategy = "initializer"')
    project.write("a.py", BROKEN)
    assert "constant_initializer" in project.run("--diff").stdout
    assert "constant_initializer" not in project.run("--diff", "--strategy", "hoist").stdout


def test_per_file_ignores(project):
    project.configure(
        'per-file-ignores = { "old/**/*.py" = ["LF0"], "*_demo.py" = ["frame-crossing-constant"] }'
    )
    for name in ("old/a.py", "old/deep/b.py", "new/c_demo.py", "new/d.py"):
        project.write(name, BROKEN)
    assert project.paths() == ["new/d.py"]
    project.run("--apply", status=0)
    assert project.read("old/a.py") == BROKEN


def test_source_roots(project):
    project.write("app/a.py", CALLER)
    project.write("libs/python/helper.py", HELPER)
    assert project.paths("app") == []
    project.configure('source-roots = ["libs/python"]')
    assert project.paths(cwd="app") == ["../libs/python/helper.py"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('selct = ["LF001"]', "unknown key `selct`; did you mean `select`?"),
        ("unsafe_fixes = true", "did you mean `unsafe-fixes`?"),
        ("zzz = 1", "the keys are select, "),
        ('select = "LF001"', "`select` must be a list of strings"),
        ("exclude = [1]", "`exclude` must be a list of strings"),
        ('unsafe-fixes = "yes"', "`unsafe-fixes` must be true or false"),
        ('mode = "grpah"', "did you mean `graph`?"),
        ("strategy = []", "`strategy` must be one of auto, hoist, initializer"),
        ('per-file-ignores = { "a.py" = "LF001" }', '`per-file-ignores."a.py"` must be a list'),
        ('ignore = ["E501"]', "unknown rule `E501`"),
        ('source-roots = ["gone"]', "gone is not a folder"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_wrong_table_gets_one_line(project, text, words):
    project.configure(text)
    line = project.refuses()
    assert line.startswith("loopfix: error: pyproject.toml: ")
    assert words in line


def test_a_table_in_another_encoding_is_refused_and_not_passed_over(project):
    project.write("pyproject.toml", "[tool.loopfix]\n".encode("utf-16"))
    assert "must be saved as UTF-8" in project.refuses()


def test_a_named_file_must_hold_settings(project):
    project.write("pyproject.toml", "[tool.ruff]\n")
    assert "no [tool.loopfix]" in project.refuses("--config", "pyproject.toml")
    assert "gone.toml: No such file" in project.refuses("--config", "gone.toml")
