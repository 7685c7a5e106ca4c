"""Every file that loopfix writes: all the files of a change or none, and never half of one."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

# These name an open stream, which may lead to a regular file that the shell goes on writing to.
STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


class WriteError(Exception):
    """A file could not be written."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def is_stream(path: str) -> bool:
    """Whether a path names a pipe or a device, which has no content to lose."""
    return path.startswith(STREAMS) or (os.path.exists(path) and not os.path.isfile(path))


def write_file(path: str, data: bytes, *, durable: bool = True) -> None:
    """Make or replace a file, and its folder. Unless `durable`, do not wait for the disk."""
    with _blaming(path):
        if is_stream(path):
            with open(path, "ab") as stream:
                stream.write(data)
        elif durable and os.path.exists(path):
            with open(path, "rb") as file:
                old = file.read()
            write_files({path: (old, data)})
        else:
            target = os.path.realpath(path)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            copy = _copy_name(target, os.path.dirname(target), ".loopfix-new")
            try:
                _create(copy, data, 0o666, durable=durable)
                os.replace(copy, target)
            finally:
                with suppress(OSError):
                    os.unlink(copy)


def write_files(changes: Mapping[str, tuple[bytes, bytes]]) -> None:
    """Give each path its new bytes. `changes` maps a path to (bytes as read, new bytes)."""
    files: dict[tuple[int, int], _File] = {}
    for path, (old, new) in changes.items():
        if old != new:
            with _blaming(path):
                file = _File(path, old, new)
            if files.setdefault((file.status.st_dev, file.status.st_ino), file).new != new:
                raise WriteError(path, "two paths to this file were given different fixes")

    with ExitStack() as cleanup:
        # All that needs disk space comes first, while the sources are still untouched.
        for file in files.values():
            cleanup.callback(file.remove_copies)
            with _blaming(file.path):
                file.stage()
        with ExitStack() as rollback:
            for file in files.values():
                with _blaming(file.path):
                    file.verify()
                    rollback.callback(file.restore)
                    file.commit()
            rollback.pop_all()


class _File:
    """One write. A finished copy is renamed over the file, unless that would lose its hard links
    or its owner. Then the file is overwritten in place, behind a recovery copy.
    """

    def __init__(self, path: str, old: bytes, new: bytes) -> None:
        self.path, self.old, self.new = path, old, new
        self.target = os.path.realpath(path)
        self.status = os.stat(self.target)
        self.in_place = self.status.st_nlink > 1
        self.replacement = self.recovery = ""
        self.copies: list[str] = []
        if not stat.S_ISREG(self.status.st_mode):
            raise WriteError(path, "it is not a regular file")
        # The system lets root write anything, so the mode bits are asked too.
        if not self.status.st_mode & 0o222 or not os.access(self.target, os.W_OK):
            raise WriteError(path, "the file is read-only")
        self.verify()

    def verify(self) -> None:
        with open(self.target, "rb") as file:
            if file.read() != self.old:
                raise WriteError(self.path, "the file changed after it was read")

    def stage(self) -> None:
        import tempfile

        folder = os.path.dirname(self.target)
        if not os.access(folder, os.W_OK):
            self.in_place, folder = True, tempfile.gettempdir()
        self.recovery = self._copy(self.old, folder, ".loopfix-old")
        if self.in_place:
            return
        self.replacement = self._copy(self.new, folder, ".loopfix-new")
        try:
            self._match_status(self.recovery)
            self._match_status(self.replacement)
        except PermissionError:
            self.in_place = True

    def commit(self) -> None:
        if self.in_place:
            self._overwrite(self.new)
        else:
            os.replace(self.replacement, self.target)

    def restore(self) -> None:
        try:
            with open(self.target, "rb") as file:
                if file.read() == self.old:
                    return
            if self.in_place:
                self._overwrite(self.old)
            else:
                os.replace(self.recovery, self.target)
        except OSError as error:
            self.copies.remove(self.recovery)
            reason = f"{error.strerror}; its original text is in {self.recovery}"
            raise WriteError(self.path, reason) from error

    def remove_copies(self) -> None:
        for path in self.copies:
            with suppress(OSError):
                os.unlink(path)

    def _copy(self, data: bytes, folder: str, suffix: str) -> str:
        path = _copy_name(self.target, folder, suffix)
        self.copies.append(path)
        _create(path, data, 0o600)
        return path

    def _match_status(self, path: str) -> None:
        import shutil

        own = os.stat(path)
        if (own.st_uid, own.st_gid) != (self.status.st_uid, self.status.st_gid):
            os.chown(path, self.status.st_uid, self.status.st_gid)
        shutil.copystat(self.target, path)  # the mode, and extended attributes such as ACLs
        if path == self.replacement:
            os.utime(path)  # so that Python's bytecode cache and build tools see the change

    def _overwrite(self, data: bytes) -> None:
        with open(self.target, "r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())


def _copy_name(target: str, folder: str, suffix: str) -> str:
    # The name is cut short, as the file's own may already be as long as a name can be.
    return os.path.join(folder, f".{os.path.basename(target)[:50]}.{os.urandom(6).hex()}{suffix}")


def _create(path: str, data: bytes, mode: int, *, durable: bool = True) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(path, error.strerror or str(error)) from error
