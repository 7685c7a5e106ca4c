"""The analysis's only view of the file system."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache

from loopfix.core.findings import Edit
from loopfix.source.document import Source


@lru_cache(maxsize=64)
def _decode(path: str, data: bytes) -> Source:
    return Source(path, data)


class Workspace:
    """Files on disk under an overlay of unsaved ones. Notes all that a result depends on."""

    def __init__(self, overlay: Mapping[str, bytes] | None = None) -> None:
        self.overlay = dict(overlay or {})
        self.files_read: dict[str, bytes | None] = {}
        self.folders_listed: dict[str, frozenset[str]] = {}

    def read(self, path: str) -> bytes | None:
        """The bytes of a regular file, or None if there is none that can be read."""
        if path in self.overlay:
            return self.overlay[path]
        if path not in self.files_read:
            self.files_read[path] = None
            try:
                if os.path.isfile(path):
                    with open(path, "rb") as file:
                        self.files_read[path] = file.read()
            except OSError:
                pass
        return self.files_read[path]

    def names_in(self, folder: str) -> frozenset[str]:
        if folder not in self.folders_listed:
            try:
                self.folders_listed[folder] = frozenset(os.listdir(folder))
            except OSError:
                self.folders_listed[folder] = frozenset()
        return self.folders_listed[folder]

    def source(self, path: str) -> Source:
        return _decode(path, self.read(path) or b"")

    def edited(self, edits: Iterable[Edit]) -> Workspace:
        """A view with the edits made. What it reads is noted here too."""
        by_path: dict[str, list[Edit]] = {}
        for edit in edits:
            by_path.setdefault(edit.path, []).append(edit)
        changed = {path: self.source(path).edited(own).data for path, own in by_path.items()}
        view = Workspace({**self.overlay, **changed})
        view.files_read, view.folders_listed = self.files_read, self.folders_listed
        return view
