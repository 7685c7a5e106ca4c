"""Mask what IPython adds to Python in a notebook cell, keeping every offset.

A magic becomes a name such as `____`, not a comment: it may be the only statement of a block,
and a fix carries comments along with the code that it moves.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from loopfix.source.lexing import COMMENT, STRING, SourceFaultError, Splice, spliced
from loopfix.source.limits import LimitError
from loopfix.source.syntax import Masked, parseable

_CELL_MAGIC = re.compile(r"\s*%%(\w*)")
# These run the rest of their cell as Python, among the notebook's own names.
_PYTHON_CELLS = ("time", "capture", "prun")
_COMMAND = r"(?:\\\n(?=[^\n])|[^\n])*"
_MAGIC = re.compile(
    rf"[ \t]*(?:[\w(\[][\w.,()\[\] \t]*=[ \t]*)?(?P<magic>[%!]{_COMMAND})"
    r"|[ \t]*(?P<help>\?[^\n]*|[\w.*\[\]]+(?:\(\))?\?\??(?=[ \t]*\n))"
)
_TIMED = re.compile(r"%time[ \t]+(?=[\w(\[])(?!(?:for|while|with|if|def|class|try)\b)")
# In a cell of one line, a magic may go without its "%".
_AUTOMAGIC = re.compile(r"\s*(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|run) +[\w/.~-][^\n]*\s*")
_LINE_PART = re.compile(rf"{STRING}|{COMMENT}|\\\n|[][(){{}}\n]", re.DOTALL)
_TENSORFLOW = re.compile(r"tensorflow|\btf\b")


def cell_magic(cell: str) -> str | None:
    match = _CELL_MAGIC.match(cell)
    return match[1] if match else None


def parseable_cell(cell: str) -> Masked:
    """A cell's text as Python 3. Raises SourceFaultError if it is broken and might matter."""
    if cell_magic(cell) not in (None, *_PYTHON_CELLS) or _AUTOMAGIC.fullmatch(cell):
        return _hidden(cell)
    masked = spliced(cell, _masks(cell))
    try:
        return parseable(masked)
    except SourceFaultError as fault:
        if isinstance(fault, LimitError) or _TENSORFLOW.search(masked):
            raise
        return _hidden(cell)


def _hidden(cell: str) -> Masked:
    return Masked("\n".join("_" * len(line) for line in cell.split("\n")), False)


def _masks(cell: str) -> Iterator[Splice]:
    position = 0
    in_python = False
    while position < len(cell):
        if match := _MAGIC.match(cell, position):
            start, end = match.span(match.lastgroup or 0)
            assigned = bool(cell[position:start].strip())
            if timed := _TIMED.match(cell, start):
                end = timed.end()
                yield start, end, " " * (end - start) if assigned else ";".rjust(end - start, "_")
            else:
                if not assigned and not in_python:
                    start = position  # IPython lets a cell start with an indent
                yield start, end, _placeholder(cell[start:end])
            position = _next_statement(cell, end)
        else:
            start, position = position, _next_statement(cell, position)
            in_python = in_python or cell[start:position].lstrip()[:1] not in ("", "#")


def _placeholder(command: str) -> str:
    if "\n" not in command:
        return "_" * len(command)
    return "(_" + re.sub(".", " ", command[2:-1]) + ")"


def _next_statement(cell: str, position: int) -> int:
    depth = 0
    for match in _LINE_PART.finditer(cell, position):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match[0] == "\n" and depth <= 0:
            return match.end()
    return len(cell)
