"""Read the code cells of a Jupyter notebook, and edit them inside its JSON as it is laid out."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from loopfix.source.ipython import cell_magic, parseable_cell, without_margins
from loopfix.source.lexing import SourceFaultError, Splice, skeleton, spliced
from loopfix.source.limits import MAX_CELLS, LimitError, check_length, check_tokens
from loopfix.source.lines import Lines, raw_splices, with_line_feeds
from loopfix.source.margins import Margins
from loopfix.source.syntax import Masked

_PUNCTUATION = re.compile(r"[\s,:]*")
_SPELLING = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.")


class Cell(NamedTuple):
    number: int  # from 1, over cells of every kind
    start: int  # offset in the joined text
    raw: str  # as stored
    margins: Margins  # of the same with bare line feeds, and one at the end

    @property
    def text(self) -> str:
        return self.margins.text


class Notebook:
    """The cells that hold Python, in order. Raises SourceFaultError if it is no notebook."""

    def __init__(self, document: str) -> None:
        self.document = document
        self.cells: list[Cell] = []
        start = 0
        for number, raw in _code_cells(document):
            margins = Margins(with_line_feeds(raw).removesuffix("\n") + "\n", without_margins)
            self.cells.append(Cell(number, start, raw, margins))
            start += len(margins.text)
        self.text = "".join(cell.text for cell in self.cells)

    def cell_at(self, offset: int) -> Cell:
        return self.cells[bisect_right(self.cells, offset, key=lambda cell: cell.start) - 1]

    def parseable(self) -> Masked:
        check_length(self.text)
        check_tokens(skeleton(self.text))
        parts = [parseable_cell(cell.text) for cell in self.cells]
        broken = tuple(
            SourceFaultError(fault.reason, cell.start + min(fault.offset, len(cell.text) - 1))
            for cell, part in zip(self.cells, parts, strict=True)
            for fault in part.broken_cells
        )
        code = "".join(part.code for part in parts)
        return Masked(code, any(part.is_python2 for part in parts), broken)

    def document_splices(self, splices: Iterable[Splice]) -> list[Splice]:
        """Turn splices of the joined text into splices of the JSON."""
        by_cell: dict[Cell, list[Splice]] = {}
        for start, end, text in splices:
            if not self.cells:
                raise SourceFaultError("the notebook has no code to edit")
            cell = self.cell_at(start)
            if end > cell.start + len(cell.text):
                raise SourceFaultError("the fix would cross from one cell into another", start)
            by_cell.setdefault(cell, []).append((start - cell.start, end - cell.start, text))
        result = []
        for cell, own in by_cell.items():
            if cell_magic(spliced(cell.text, own)) != cell_magic(cell.text):
                raise SourceFaultError("a cell magic must stay first in its cell", cell.start)
            try:
                written = cell.margins.written_splices(own)
            except SourceFaultError as fault:
                raise SourceFaultError(fault.reason, cell.start + fault.offset) from None
            result.append(_respelled(self.document, self._source_of(cell), cell, written))
        return result

    def point_in_document(self, cell: Cell, line: int, column: int) -> tuple[int, int]:
        """Where the JSON spells the character at a line and column of a cell."""
        spans = _spellings(self.document, _strings(self.document, self._source_of(cell)))
        index = Lines(cell.raw).offset(line, column)
        return self._document_lines.point(spans[index][0] if index < len(spans) else spans[-1][1])

    def _source_of(self, cell: Cell) -> int:
        return _member(self.document, self._cell_starts[cell.number - 1], "source")

    @cached_property
    def _cell_starts(self) -> list[int]:
        cells = _member(self.document, self.document.index("{"), "cells")
        return [start for start, _ in _children(self.document, cells)]

    @cached_property
    def _document_lines(self) -> Lines:
        return Lines(self.document)


def _code_cells(document: str) -> list[tuple[int, str]]:
    try:
        notebook = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise SourceFaultError(f"the notebook is not valid JSON: {error}") from None
    try:
        if not _language(notebook.get("metadata") or {}).lower().startswith(("python", "ipython")):
            return []
        if len(notebook["cells"]) > MAX_CELLS:
            raise LimitError(MAX_CELLS, "cells")
        return [
            (number, source)
            for number, cell in enumerate(notebook["cells"], 1)
            if cell["cell_type"] == "code" and (source := "".join(cell["source"]))
        ]
    except (AttributeError, KeyError, TypeError):
        raise SourceFaultError("the file is not a notebook in Jupyter's format 4") from None


def _language(metadata: dict[str, Any]) -> str:
    kernel, info = metadata.get("kernelspec") or {}, metadata.get("language_info") or {}
    return str(kernel.get("language") or info.get("name") or "python")


def _children(document: str, start: int) -> Iterator[tuple[int, int]]:
    """The spans of the items, or of the keys and values by turns, in valid JSON at `start`."""
    decoder = json.JSONDecoder()
    end = start + 1
    while (gap := _PUNCTUATION.match(document, end)) and document[gap.end()] not in "]}":
        end = decoder.raw_decode(document, gap.end())[1]
        yield gap.end(), end


def _member(document: str, start: int, name: str) -> int:
    spans = list(_children(document, start))
    keys = [json.loads(document[start:end]) for start, end in spans[::2]]
    return dict(zip(keys, spans[1::2], strict=True))[name][0]


def _strings(document: str, source: int) -> list[tuple[int, int]]:
    """The spans of the strings in the "source" value at an offset."""
    if document[source] == "[":
        return list(_children(document, source))
    return [(source, json.JSONDecoder().raw_decode(document, source)[1])]


def _spellings(document: str, strings: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The span of each character that the strings hold."""
    return [
        match.span()
        for start, end in strings
        for match in _SPELLING.finditer(document, start + 1, end - 1)
    ]


def _respelled(document: str, source: int, cell: Cell, splices: list[Splice]) -> Splice:
    """Edit the "source" value at an offset. Characters that stay keep their escapes."""
    strings = _strings(document, source)
    spans = _spellings(document, strings)
    line_break = _line_break(document, source, strings, cell)
    ascii_only = document.isascii()

    def spell(text: str) -> list[tuple[str, str]]:
        return [
            (json.dumps(each, ensure_ascii=ascii_only)[1:-1], line_break if each == "\n" else "")
            for each in text
        ]

    # Each character as it is spelled, with the JSON that leads on to the next one.
    characters = [(document[a:b], document[b:c]) for (a, b), (c, _) in pairwise(spans)]
    characters.append((document[slice(*spans[-1])], line_break if cell.raw[-1] == "\n" else ""))
    raw = cell.raw
    if raw[-1] not in "\r\n":
        # The line end that the text adds is lent to the cell for the time of the edit.
        end = len(cell.margins.written) - 1
        ((_, _, lent),) = raw_splices(raw, [(end, end, "\n")])
        raw += lent
        characters += spell(lent)
    changes = raw_splices(raw, splices)
    for start, end, text in reversed(changes):
        characters[start:end] = spell(text)
    if raw != cell.raw:
        result = spliced(raw, changes)
        if last := re.search(r"(?<=[^\r\n])(?:\r\n?|\n)\Z", result):
            del characters[last.start() :]
    if characters:
        characters[-1] = characters[-1][0], ""
    return spans[0][0], spans[-1][1], "".join(spelling + gap for spelling, gap in characters)


def _line_break(document: str, source: int, strings: list[tuple[int, int]], cell: Cell) -> str:
    """The JSON between two lines of this cell: nothing, if one string holds them all."""
    if len(strings) > 1:
        return document[strings[0][1] - 1 : strings[1][0] + 1]
    if document[source] != "[" or cell.text.count("\n") > 1:
        return ""
    return f'",{document[source + 1 : strings[0][0]]}"'
