"""One source file as text that the analysis can read and edit."""

from __future__ import annotations

import codecs
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

from loopfix.core.findings import Edit, Place
from loopfix.source.lexing import SourceFaultError, Splice, spliced
from loopfix.source.limits import MAX_FILE_BYTES, LimitError
from loopfix.source.lines import raw_splices, with_line_feeds
from loopfix.source.notebook import Notebook
from loopfix.source.python2 import TUPLE_PARAMETER_MARK
from loopfix.source.syntax import Masked, parseable

__all__ = ["TUPLE_PARAMETER_MARK", "Source", "UnreadableSourceError"]

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")


class UnreadableSourceError(Exception):
    """A file cannot be decoded or parsed, or is past a limit."""

    def __init__(self, reason: str, place: Place) -> None:
        super().__init__(reason, place)
        self.reason = reason
        self.place = place

    def __str__(self) -> str:
        return self.reason


class Source:
    """A file's bytes, its text with bare line feeds, and that text as parseable Python 3."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.is_notebook = path.lower().endswith(".ipynb")
        self.text = ""
        self._notebook: Notebook | None = None
        self._bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        try:
            if len(data) > MAX_FILE_BYTES:
                raise LimitError(MAX_FILE_BYTES, "bytes")
            self._encoding = "utf-8" if self.is_notebook else _declared_encoding(data)
            self._raw = data[len(self._bom) :].decode(self._encoding)
            self._notebook = Notebook(self._raw) if self.is_notebook else None
        except SourceFaultError as fault:
            raise self._unreadable(fault) from None
        except UnicodeDecodeError as error:
            if not self.is_notebook:
                self.text = with_line_feeds(error.object[: error.start].decode("utf-8", "replace"))
            reason = f"byte 0x{error.object[error.start]:02x} is not valid {self._encoding}"
            raise self._unreadable(SourceFaultError(reason, len(self.text))) from None
        except (SyntaxError, LookupError, UnicodeError) as error:
            raise self._unreadable(SourceFaultError(f"bad coding line: {error}")) from None
        self.text = self._notebook.text if self._notebook else with_line_feeds(self._raw)

    @property
    def code(self) -> str:
        """`text`, offset for offset, with what is not Python 3 masked. Safe to give to libcst.

        Its lines may differ from those of `text`: go from one to the other by offset.
        """
        if isinstance(self._masked, SourceFaultError):
            raise self._unreadable(self._masked)
        return self._masked.code

    @property
    def is_python2(self) -> bool:
        """Whether the file has syntax that only Python 2 accepts."""
        return isinstance(self._masked, Masked) and self._masked.is_python2

    def place(self, start: int, end: int) -> Place:
        (line, column), (end_line, end_column) = self._point(start), self._point(end)
        if not self._notebook or not self._notebook.cells:
            return Place(self.path, start, end, line, column, end_line, end_column)
        cell = self._notebook.cell_at(start)
        above = self._point(cell.start)[0] - 1
        line, end_line = line - above, end_line - above
        return Place(self.path, start, end, line, column, end_line, end_column, cell.number)

    def edited(self, edits: Iterable[Edit]) -> Source:
        """Apply edits that do not overlap. Insertions at one offset keep their order."""
        ordered = sorted(edits, key=lambda edit: (edit.start, edit.end))
        splices = [(edit.start, edit.end, edit.text) for edit in ordered]
        if not splices:
            return self
        try:
            if self._notebook:
                data = self._spliced_data(self._notebook.document_splices(splices))
            else:
                data = self._spliced_data(raw_splices(self._raw, splices))
        except SourceFaultError as fault:
            raise self._unreadable(fault) from None
        except UnicodeEncodeError as error:
            reason = f"{error.object[error.start]!a} cannot be written in {self._encoding}"
            raise self._unreadable(SourceFaultError(reason, splices[0][0])) from None
        result = Source(self.path, data)
        # An edit may push the coding line out of reach, or split a stateful encoding.
        if not self._notebook and result.text != spliced(self.text, splices):
            reason = "the fix would change how the rest of the file is decoded"
            raise self._unreadable(SourceFaultError(reason, splices[0][0]))
        return result

    def _spliced_data(self, splices: list[Splice]) -> bytes:
        # Kept text is copied, not encoded anew: cp932, for one, has two codes for some characters.
        parts: list[bytes] = []
        position, kept_from, offset = 0, 0, len(self._bom)
        for start, end, text in splices:
            offset += len(self._raw[position:start].encode(self._encoding))
            parts += self.data[kept_from:offset], text.encode(self._encoding)
            offset += len(self._raw[start:end].encode(self._encoding))
            position, kept_from = end, offset
        return b"".join([*parts, self.data[kept_from:]])

    @cached_property
    def _masked(self) -> Masked | SourceFaultError:
        try:
            return self._notebook.parseable() if self._notebook else parseable(self.text)
        except SourceFaultError as fault:
            return fault.with_traceback(None)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def _point(self, offset: int) -> tuple[int, int]:
        if not offset:
            return 1, 1  # without indexing the lines of a file that is refused for its size
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def _unreadable(self, fault: SourceFaultError) -> UnreadableSourceError:
        return UnreadableSourceError(fault.reason, self.place(fault.offset, fault.offset))


def _declared_encoding(data: bytes) -> str:
    # tokenize wants UTF-8 in the lines that it searches, which Python 2 did not.
    lines = (match[0].decode(errors="replace").encode() for match in _LINE.finditer(data))
    return tokenize.detect_encoding(lines.__next__)[0].removesuffix("-sig")
