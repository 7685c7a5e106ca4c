"""One source file as text that the analysis can read and edit."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from loopfix.model import Edit, Place

# Stands for the brackets, commas and spaces of a Python 2 tuple parameter in `Source.code`.
TUPLE_PARAMETER_MARK = "\u01c0"


class UnreadableSourceError(Exception):
    """A file cannot be decoded or parsed, or is past a limit."""

    def __init__(self, reason: str, place: Place) -> None:
        super().__init__(reason)
        self.reason = reason
        self.place = place


class Source:
    """A file's bytes, its text with bare line feeds, and that text as parseable Python 3."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.text = data.decode()
        self.is_python2 = False

    @property
    def code(self) -> str:
        """`text`, offset for offset, with what is not Python 3 masked. Safe to give to libcst."""
        try:
            ast.parse(self.text)
        except SyntaxError as error:
            raise UnreadableSourceError(error.msg, self.place(0, 0)) from None
        return self.text

    def place(self, start: int, end: int) -> Place:
        def point(offset: int) -> tuple[int, int]:
            return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)

        return Place(self.path, start, end, *point(start), *point(end))

    def edited(self, edits: Iterable[Edit]) -> Source:
        """Apply edits that do not overlap. Insertions at one offset keep their order."""
        parts, position = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            parts += [self.text[position : edit.start], edit.text]
            position = edit.end
        return Source(self.path, "".join([*parts, self.text[position:]]).encode())
