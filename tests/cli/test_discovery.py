import os

import pytest
from cli_programs import BROKEN, UNPARSABLE, notebook


def plant(project, *names):
    """Each file that is found gets a finding."""
    for name in names:
        project.write(name, UNPARSABLE)


def test_environments_and_builds_are_skipped(project):
    plant(project, "a.py", "notes.txt", ".venv/b.py", "build/c.py", "myenv/lib/d.py")
    plant(project, "pkg/build/__init__.py", ".ipynb_checkpoints/e.py")
    project.write("myenv/pyvenv.cfg", "")
    project.write("n.ipynb", notebook(BROKEN))
    assert project.paths() == ["a.py", "n.ipynb", "pkg/build/__init__.py"]
    assert project.paths("myenv/lib", "notes.txt") == ["myenv/lib/d.py", "notes.txt"]


def test_gitignore_is_read_as_git_reads_it(project, need):
    need("git")
    project.git("init")
    project.write(".gitignore", "# made\r\n*_gen.py\r\n/top.py\r\nout/\r\nbad\\\r\n[z-a]\r\n")
    project.write("src/.gitignore", "!keep_gen.py\nlocal.py\n")
    project.write(".git/info/exclude", "mine.py\n")
    plant(project, "top.py", "local.py", "mine.py", "out/a.py", "src/top.py", "src/local.py")
    plant(project, "src/a_gen.py", "src/keep_gen.py", "src/out/b.py")
    listed = project.git("ls-files", "--others", "--exclude-standard", "*.py").stdout.split()
    assert project.paths() == listed == ["local.py", "src/keep_gen.py", "src/top.py"]
    assert project.paths(cwd="src") == ["keep_gen.py", "top.py"]
    assert project.paths("out", "top.py") == ["out/a.py", "top.py"]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("old", ["a.py", "src/b_pb2.py"]),
        ("./old/", ["a.py", "src/b_pb2.py", "src/old/d.py"]),
        ("src/*.py", ["a.py", "old/c.py"]),
        ("*_pb2.py", ["a.py", "old/c.py", "src/old/d.py"]),
        ("**/old/**", ["a.py", "src/b_pb2.py"]),
    ],
)
def test_exclude(project, pattern, left):
    names = "a.py", "src/b_pb2.py", "old/c.py", "src/old/d.py"
    plant(project, *names)
    assert project.paths("--exclude", pattern) == left
    project.configure(f'exclude = ["{pattern}"]')
    assert project.paths() == left
    assert project.paths(*names) == sorted(names)
    assert project.paths(*names, "--force-exclude") == left


def test_force_exclude_looks_only_inside_the_project(project):
    plant(project, "build/repo/a.py", "build/repo/.tox/b.py")
    assert project.paths("a.py", ".tox/b.py", "--force-exclude", cwd="build/repo") == ["a.py"]


def test_a_folder_that_is_named_is_searched_even_if_excluded(project):
    project.configure('exclude = ["old"]')
    plant(project, "old/deep/a.py")
    assert project.paths("old") == ["old/deep/a.py"]
    assert project.paths("old", "--force-exclude") == []


def test_odd_files_do_not_stop_a_search(project):
    plant(project, "a.py", "folder.py/b.py")
    project.write("binary.py", bytes(range(256)))
    project.write("binary_with_loop.py", b"\x00\xff" + BROKEN.encode())
    os.mkfifo(project.root / "fifo.py")
    (project.root / "dangling.py").symlink_to("gone.py")
    (project.root / "itself.py").symlink_to("itself.py")
    (project.root / "cycle").symlink_to(".")
    assert project.paths() == ["a.py", "binary_with_loop.py", "folder.py/b.py"]
    assert "LF900" in project.run("binary_with_loop.py", status=1).stdout
    assert "not a regular file" in project.refuses("fifo.py")
    assert "No such file" in project.refuses("dangling.py")
    assert "symbolic links" in project.refuses("itself.py")


def test_a_refused_read_is_an_error_and_the_rest_is_checked(project, need):
    plant(project, "a.py", "secret.py", "closed/b.py")
    (project.root / "secret.py").chmod(0)
    (project.root / "closed").chmod(0)
    prefix = []
    if os.geteuid() == 0:
        need("setpriv")
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
    done = project.call(*prefix, project.command)
    (project.root / "closed").chmod(0o700)
    assert done.returncode == 2
    assert "secret.py: Permission denied" in done.stderr
    assert "closed: Permission denied" in done.stderr
    assert done.stdout.startswith("a.py:")
