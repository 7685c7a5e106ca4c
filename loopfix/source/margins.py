"""Lines that are read with another margin than they are written with.

Python 2 takes a tab for eight columns, and IPython drops a cell's indent and prompts. No mask of
the same length can say that, so the text itself is changed, and places and edits are carried back.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate

from loopfix.source.lexing import SourceFaultError, Splice, skeleton, spliced


class Margins:
    """`written` and `text` have the same lines, but for how they start."""

    def __init__(self, written: str, read: Callable[[str], str]) -> None:
        self.written, self.text = written, read(written)
        self.differ = self.text != written
        self._read = read

    def column(self, line: int, column: int) -> int:
        """Where a column of `text` is written. Both count from 1."""
        if not self.differ or line > len(self._lines[0]):
            return column
        written, text = self._lines
        return max(column + len(written[line - 1]) - len(text[line - 1]), 1)

    def written_splices(self, splices: list[Splice]) -> list[Splice]:
        """Turn splices of `text` into splices of `written`."""
        if not self.differ:
            return splices
        from difflib import SequenceMatcher

        wanted = spliced(self.text, splices)
        old, new, dressed = _lines(self.text), _lines(wanted), self._dressed(wanted)
        starts = [0, *accumulate(map(len, _lines(self.written)))]
        result = [
            (starts[first], starts[last], "".join(dressed[new_first:new_last]))
            for kind, first, last, new_first, new_last in SequenceMatcher(
                None, old, new
            ).get_opcodes()
            if kind != "equal"
        ]
        # The edit may take away the one line for which tabs were expanded.
        if self._read(spliced(self.written, result)).expandtabs() != wanted.expandtabs():
            raise SourceFaultError("the fix cannot be written with these margins", splices[0][0])
        return result

    @cached_property
    def _lines(self) -> tuple[list[str], list[str]]:
        return self.written.split("\n"), self.text.split("\n")

    def _dressed(self, text: str) -> list[str]:
        """Each line with the margin that most lines of its depth are written with."""
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for written, line in zip(*self._lines, strict=True):
            if body := line.lstrip(" \t"):
                spellings[line.removesuffix(body)][written.removesuffix(body)] += 1
        usual = {indent: counts.most_common(1)[0][0] for indent, counts in spellings.items()}
        outer = usual.get("", "").replace(">>>", "...")
        bones, offset, lines = skeleton(text), 0, []
        for line in _lines(text):
            body = line.lstrip(" \t")
            indent = line.removesuffix(body)
            in_string = offset and bones[offset - 1] != "\n"
            margin = outer + indent if in_string else usual.get(indent, outer + indent)
            lines.append(margin + body if body.strip() else line)
            offset += len(line)
        return lines


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", text)
