"""Small questions about paths."""

from __future__ import annotations

import os
from collections.abc import Iterator


def ancestors(folder: str) -> Iterator[str]:
    """An absolute folder, then each folder above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def nearest_with(folder: str, *names: str) -> str | None:
    """The closest of a folder and those above it that holds one of the names."""
    for candidate in ancestors(folder):
        if any(os.path.exists(os.path.join(candidate, name)) for name in names):
            return candidate
    return None


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def relative(path: str, folder: str = os.curdir) -> str:
    """The path as reports give it: from the folder, with forward slashes."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # on another drive
        return path


def identity(path: str) -> tuple[int, int] | str:
    """Equal for two paths to one file, by a symbolic link or a hard one."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    # Some network file systems number every file 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


class Glob:
    """A pattern as ruff reads it: for a name at any depth, or for a path from a folder.

    It also matches everything below a folder that it matches.
    """

    def __init__(self, pattern: str, root: str) -> None:
        self.root = root
        self.pattern = pattern.rstrip("/")
        self.anchored = "/" in self.pattern or self.pattern == os.curdir
        if self.anchored:
            self.pattern = relative(os.path.join(root, self.pattern), root)

    def matches(self, path: str, top: str | None = None) -> bool:
        """`top` is a folder that was asked for: it and those above it are not looked at."""
        from fnmatch import fnmatchcase

        inside = path.removeprefix(os.path.join(self.root, ""))
        parts = (relative(path, self.root) if inside == path else inside).split(os.sep)
        depth = len(parts) if top is None else path[len(top.rstrip(os.sep)) :].count(os.sep)
        # `**/` may stand for no folder at all.
        patterns = {self.pattern, self.pattern.replace("**/", "")}
        return any(
            fnmatchcase("/".join(parts[:end]) if self.anchored else parts[end - 1], pattern)
            for end in range(max(len(parts) - depth, 0) + 1, len(parts) + 1)
            for pattern in patterns
        )
