"""Mask what IPython adds to Python in a notebook cell, keeping every offset.

A magic becomes a name such as `____`, not a comment: it may be the only statement of a block,
and a fix carries comments along with the code that it moves.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from loopfix.source.lexing import COMMENT, STRING, SourceFaultError, Splice, skeleton, spliced
from loopfix.source.python2 import with_tabs_expanded
from loopfix.source.syntax import Masked, parseable

# Colab lets comments, such as its `#@title`, come first.
_CELL_MAGIC = re.compile(r"(?:\s*#[^\n]*\n)*\s*%%(\w*)")
# These run the rest of their cell as Python, among the notebook's own names.
_PYTHON_CELLS = ("time", "capture", "prun")
_COMMAND = r"(?:\\\n(?=[^\n])|[^\n])*"
_MAGIC = re.compile(
    rf"[ \t]*(?:[\w(\[][\w.,()\[\] \t]*=[ \t]*)?(?P<magic>[%!]{_COMMAND})"
    r"|[ \t]*(?P<help>(?:\?|[,;/](?=\w))[^\n]*|[\w.*\[\]]+(?:\(\))?\?\??(?=[ \t]*\n))"
)
_TIMED = re.compile(r"%time[ \t]+(?=[\w(\[])(?!(?:for|while|with|if|def|class|try)\b)")
# In a cell of one line, a magic may go without its "%".
_AUTOMAGICS = """cat cd conda cp env history load load_ext ll ls mamba matplotlib mkdir mv pip pwd
    reload_ext reset rm rmdir run set_env tensorboard tensorflow_version timeit uv who""".split()
_AUTOMAGIC = re.compile(rf"\s*(?:{'|'.join(_AUTOMAGICS)}) +(?:[\w/.~$'\"]|-[^ =])[^\n]*\s*")
_LINE_PART = re.compile(rf"{STRING}|{COMMENT}|\\\n|[][(){{}}\n]", re.DOTALL)
# Each kind of first prompt, and all the prompts that go with it.
_PROMPTS = [
    (re.compile(rf"^[ \t]*{first}", re.M), re.compile(rf"^[ \t]*(?:{first}|{more})", re.M))
    for first, more in [(r">>>(?: |$)", r"\.\.\.(?: |$)"), (r"In \[\d+\]: ?", r"\.{3,}: ?")]
]
_FIRST_INDENT = re.compile(r"(?:[ \t]*(?:#.*|%%.*)?\n)*([ \t]*)")


def cell_magic(cell: str) -> str | None:
    match = _CELL_MAGIC.match(cell)
    return match[1] if match else None


def without_margins(cell: str) -> str:
    """The cell as IPython reads it: with no prompts, and without the indent that it starts with."""
    if cell_magic(cell) not in (None, *_PYTHON_CELLS):
        return cell
    for first, prompt in _PROMPTS:
        if first.search(cell) and first.search(skeleton(cell)):
            cell = prompt.sub("", cell)
    if (start := _FIRST_INDENT.match(cell)) and start[1]:
        cell = "\n".join(line.removeprefix(start[1]) for line in cell.split("\n"))
    if magic := _CELL_MAGIC.match(cell):  # it may have an indent of its own
        cell = re.sub(r"[ \t]+(?=%%)", "", magic[0]) + cell[magic.end() :]
    return with_tabs_expanded(cell)


def parseable_cell(cell: str) -> Masked:
    """A cell's text as Python 3. A broken cell is hidden, as IPython runs none of it."""
    if cell_magic(cell) not in (None, *_PYTHON_CELLS) or _AUTOMAGIC.fullmatch(cell):
        return Masked(_hidden(cell), False)
    try:
        return parseable(spliced(cell, _masks(cell)))
    except SourceFaultError as fault:
        # Its comments stay, as one may ignore the fault.
        found = (match for match in _LINE_PART.finditer(cell) if match[0][0] == "#")
        comments = [(*match.span(), match[0]) for match in found if match[0].isprintable()]
        return Masked(spliced(_hidden(cell), comments), False, (fault.with_traceback(None),))


def _hidden(cell: str) -> str:
    return "\n".join("_" * len(line) for line in cell.split("\n"))


def _masks(cell: str) -> Iterator[Splice]:
    position = 0
    while position < len(cell):
        if match := _MAGIC.match(cell, position):
            start, end = match.span(match.lastgroup or 0)
            assigned = bool(cell[position:start].strip())
            if timed := _TIMED.match(cell, start):
                end = timed.end()
                yield start, end, " " * (end - start) if assigned else ";".rjust(end - start, "_")
            else:
                yield start, end, _placeholder(cell[start:end])
            position = _next_statement(cell, end)
        else:
            position = _next_statement(cell, position)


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
