import os
import signal
import subprocess
import sys

import pytest

from loopfix.source.write import WriteError, write_file, write_files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX files and signals")
needs_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")

OLD, NEW = b"old\n", b"new\n" * 50_000


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.py").write_bytes(OLD)
    return tmp_path / "a.py"


def write(*paths):
    write_files({str(path): (OLD, NEW) for path in paths})


def write_in_child(folder, setup, names=("a.py",)):
    script = f"""
import os, resource, signal, sys
from loopfix.source.write import WriteError, write_files
os.chdir({str(folder)!r})
{setup}
try:
    write_files({{name: (b"old\\n", b"new\\n" * 50_000) for name in {names!r}}})
except WriteError as error:
    sys.exit(str(error))
"""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_mode_survives_and_time_moves_on(file):
    file.chmod(0o751)
    os.utime(file, (0, 0))
    write(file)
    assert contents(file.parent) == {"a.py": NEW}
    assert file.stat().st_mode & 0o7777 == 0o751
    assert file.stat().st_mtime > 0


@needs_root
def test_owner_survives(file):
    os.chown(file, 1234, 5678)
    write(file)
    assert (file.stat().st_uid, file.stat().st_gid, file.read_bytes()) == (1234, 5678, NEW)


@needs_root
@pytest.mark.parametrize("folder_mode", [0o777, 0o755])
def test_user_writes_anothers_file_in_place(file, folder_mode):
    file.chmod(0o666)
    file.parent.chmod(folder_mode)
    (file.parent / "tmp").mkdir()
    (file.parent / "tmp").chmod(0o777)
    # The folders above the test's own are closed to other users.
    setup = "import tempfile; os.chroot('.'); os.environ['TMPDIR'] = '/tmp'; os.setuid(1234)"
    assert write_in_child(file.parent, setup).stderr == ""
    assert (file.stat().st_uid, file.read_bytes()) == (0, NEW)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_survive_and_the_file_is_written_once(file, link):
    other = file.with_name("b.py")
    link(file, other)
    write(other, file)
    assert contents(file.parent) == {"a.py": NEW, "b.py": NEW}
    assert other.samefile(file)
    assert other.is_symlink() == (link is os.symlink)


def test_two_paths_with_different_fixes_are_refused(file):
    os.link(file, other := file.with_name("b.py"))
    with pytest.raises(WriteError, match="different fixes"):
        write_files({str(file): (OLD, NEW), str(other): (OLD, b"")})
    assert file.read_bytes() == OLD


def test_longest_name(file):
    file = file.rename(file.with_name("a" * 252 + ".py"))
    write(file)
    assert file.read_bytes() == NEW


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.chmod(0o444), "the file is read-only"),
        (lambda path: path.write_bytes(b"odd\n"), "the file changed after it was read"),
        (lambda path: path.unlink(), "No such file or directory"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "it is not a regular file"),
        (lambda path: (path.unlink(), path.symlink_to(path)), "Too many levels of symbolic links"),
    ],
)
def test_one_refusal_stops_all(file, spoil, reason):
    other = file.with_name("b.py")
    other.write_bytes(OLD)
    spoil(other)
    with pytest.raises(WriteError) as caught:
        write(file, other)
    assert (caught.value.path, caught.value.reason) == (str(other), reason)
    assert file.read_bytes() == OLD


def test_edit_during_the_write_is_kept_and_the_rest_undone(file):
    file.with_name("b.py").write_bytes(OLD)
    setup = """
def edit(event, arguments):
    if event == "os.rename":
        with open("b.py", "w") as file:
            file.write("mine")
sys.addaudithook(edit)"""
    assert "b.py: the file changed" in write_in_child(file.parent, setup, ("a.py", "b.py")).stderr
    assert contents(file.parent) == {"a.py": OLD, "b.py": b"mine"}


@pytest.mark.parametrize("linked", [False, True])
def test_write_that_fails_halfway(file, linked):
    if linked:
        os.link(file, file.with_name("b.py"))
    before = contents(file.parent)
    result = write_in_child(file.parent, "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))")
    assert result.stderr == "a.py: File too large\n"
    assert contents(file.parent) == before


@pytest.mark.parametrize("linked", [False, True])
def test_full_disk(tmp_path, linked):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", tmp_path]
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("may not mount a file system")
    try:
        (file := tmp_path / "a.py").write_bytes(OLD)
        if linked:
            os.link(file, file.with_name("b.py"))
        before = contents(tmp_path)
        with pytest.raises(WriteError, match="No space left"):
            write(file)
        assert contents(tmp_path) == before
    finally:
        subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.parametrize("linked", [False, True])
def test_death_in_the_middle_of_a_write(file, linked):
    if linked:
        os.link(file, file.with_name("b.py"))
    # The system kills the process once 999 bytes of the new text are out.
    setup = """
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"""
    assert write_in_child(file.parent, setup).returncode == -signal.SIGXFSZ
    (original,) = file.parent.glob(".a.py.*.loopfix-old") if linked else [file]
    assert original.read_bytes() == OLD


def test_sigkill_at_every_step_leaves_a_whole_file(file):
    seen = set()
    for step in range(100):
        file.write_bytes(OLD)
        setup = f"""
steps = iter(range({step}, -1, -1))
sys.addaudithook(lambda *_: next(steps, None) == 0 and os.kill(os.getpid(), signal.SIGKILL))"""
        if write_in_child(file.parent, setup).returncode != -signal.SIGKILL:
            break
        seen.add(file.read_bytes())
    assert seen == {OLD, NEW}


def test_a_new_file_gets_its_folder_and_the_usual_mode(file):
    write_file(str(new := file.parent / "deep" / "b.json"), NEW)
    assert contents(new.parent) == {"b.json": NEW}
    assert new.stat().st_mode == file.stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(str(pipe), OLD)
        assert reader.read() == OLD
