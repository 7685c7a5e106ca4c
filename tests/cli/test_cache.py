import os
import subprocess

import pytest
from cli_programs import BROKEN, CALLER, CLEAN, HELPER, UNFIXABLE, UNPARSABLE, UNSAFE, notebook


def cache_files(project):
    return sorted((project.root / ".loopfix_cache").glob("[0-9a-f]*"))


def test_a_warm_run_says_the_same_without_libcst(project):
    for number, program in enumerate([BROKEN, CALLER, UNFIXABLE, UNPARSABLE, UNSAFE]):
        project.write(f"m{number}.py", program)
    project.write("helper.py", HELPER)
    project.write("n.ipynb", notebook(BROKEN))
    cold = project.run("--verbose", "--format", "sarif")
    assert "libcst" not in project.imports("--verbose")
    warm = project.run("--verbose", "--format", "sarif")
    assert (warm.stdout, warm.stderr) == (cold.stdout, cold.stderr)
    assert project.run("--diff").stdout == project.run("--diff", "--no-cache").stdout


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    project.write("a.py", CALLER)
    helper = project.write("helper.py", HELPER)
    before = helper.stat()
    assert project.codes("a.py") == ["LF002"]
    helper.write_text(HELPER.replace("tf.constant(0.5)", "0.5".ljust(16)))
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.codes("a.py") == []


def test_an_import_that_starts_or_stops_resolving_is_seen(project):
    project.write("a.py", CALLER)
    assert project.codes("a.py") == []
    helper = project.write("helper/__init__.py", HELPER)
    assert project.codes("a.py") == ["LF002"]
    helper.unlink()
    assert project.codes("a.py") == []


def test_settings_are_part_of_the_key(project):
    project.write("a.py", UNSAFE)
    assert project.findings()[0]["severity"] == "warning"
    project.configure('mode = "function"')
    assert project.findings()[0]["severity"] == "error"


def test_another_build_does_not_use_the_entries(project):
    project.write("a.py", CLEAN)
    project.run()
    project.at_start("import sys; sys.version += ' other'")
    assert "libcst" in project.imports()


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"LF002", b"LF001")],
    ids=["empty", "cut", "altered"],
)
def test_damage_is_ignored(project, damage):
    project.write("a.py", BROKEN)
    project.run()
    (file,) = cache_files(project)
    file.write_bytes(damage(file.read_bytes()))
    assert project.codes() == ["LF002"]


def test_a_cache_that_cannot_be_written_is_ignored(project):
    project.write("a.py", BROKEN)
    project.write(".loopfix_cache", "a file is in the way")
    assert project.codes(status=1) == ["LF002"]


def test_an_internal_error_is_not_remembered(project):
    project.write("a.py", BROKEN)
    project.around_tracing("raise MemoryError")
    project.run(status=2)
    project.at_start("")
    assert project.codes() == ["LF002"]


def test_runs_at_once(project):
    project.write("a.py", BROKEN)
    start = {"cwd": project.root, "env": project.env, "stdout": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([project.command], **start) for _ in range(3)]
    assert {run.communicate()[0] for run in runs} == {project.run(status=1).stdout}
    assert len(cache_files(project)) == 1


def test_where_the_cache_is_kept(project, need, tmp_path):
    need("git")
    project.git("init")
    project.write("a.py", "")
    project.run("--no-cache")
    project.run(env={"LOOPFIX_CACHE_DIR": str(tmp_path / "elsewhere")})
    assert any((tmp_path / "elsewhere").iterdir())
    assert not (project.root / ".loopfix_cache").exists()
    project.run()
    assert cache_files(project)
    assert project.git("status", "--porcelain").stdout == "?? a.py\n"
