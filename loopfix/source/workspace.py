"""The analysis's only view of the file system."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache

from loopfix.core.findings import Edit
from loopfix.source.document import Source, UnreadableSourceError, unread
from loopfix.source.limits import MAX_FILE_BYTES, LimitError
from loopfix.source.lines import loose_text


@lru_cache(maxsize=64)
def _decode(path: str, data: bytes) -> Source:
    return Source(path, data)


class Workspace:
    """Files on disk under an overlay of unsaved ones. Notes all that a result depends on."""

    def __init__(self, overlay: Mapping[str, bytes] | None = None) -> None:
        self.overlay = dict(overlay or {})
        self.files_read: dict[str, bytes | None] = {}
        self.folders_listed: dict[str, frozenset[str]] = {}
        self.refusals: dict[str, str] = {}  # the system's reason for each file that it kept shut

    def read(self, path: str) -> bytes | None:
        """The bytes of a regular file, or None if there is none.

        For a file that is too large or is refused, they only tell `source` why it cannot be used.
        """
        if path in self.overlay:
            return self.overlay[path]
        if path not in self.files_read:
            self.files_read[path] = self._load(path) if os.path.isfile(path) else None
        return self.files_read[path]

    def _load(self, path: str) -> bytes:
        try:
            with open(path, "rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                    return unread(LimitError(MAX_FILE_BYTES, "bytes").reason)
                return file.read()
        except OSError as error:
            self.refusals[path] = error.strerror or str(error)
            return unread(f"the file cannot be opened: {self.refusals[path]}")

    def names_in(self, folder: str) -> frozenset[str]:
        if folder not in self.folders_listed:
            try:
                self.folders_listed[folder] = frozenset(os.listdir(folder))
            except OSError:
                self.folders_listed[folder] = frozenset()
        return self.folders_listed[folder]

    def source(self, path: str) -> Source:
        return _decode(path, self.read(path) or b"")

    def text(self, path: str) -> str:
        """For looking words up. It is the source's text, unless the file cannot be decoded."""
        try:
            return self.source(path).text
        except UnreadableSourceError:
            return loose_text(self.read(path) or b"")

    def edited(self, edits: Iterable[Edit]) -> Workspace:
        """A view with the edits made. What it reads is noted here too."""
        by_path: dict[str, list[Edit]] = {}
        for edit in edits:
            by_path.setdefault(edit.path, []).append(edit)
        changed = {}
        for path, own in by_path.items():
            old = self.source(path)
            changed[path] = old.edited(own).data
            broken = _decode(path, changed[path]).broken_cells
            if len(broken) > len(old.broken_cells):
                raise broken[0]
        view = Workspace({**self.overlay, **changed})
        view.files_read, view.folders_listed = self.files_read, self.folders_listed
        return view
