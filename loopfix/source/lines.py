"""Count lines, and carry edits from text with bare line feeds over to a file's own line ends."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from loopfix.source.lexing import Splice

_LINE_END = re.compile(r"\r\n?|\n")


class Lines:
    """Between offsets and points. Lines and columns count from 1."""

    def __init__(self, text: str) -> None:
        self._starts = [0, *(match.end() for match in _LINE_END.finditer(text))]

    def point(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def offset(self, line: int, column: int) -> int:
        return self._starts[min(line, len(self._starts)) - 1] + column - 1


def with_line_feeds(raw: str) -> str:
    return raw.replace("\r\n", "\n").replace("\r", "\n") if "\r" in raw else raw


def loose_text(data: bytes) -> str:
    """Text in which to look for ASCII words. Without null bytes, UTF-16 spells them alike."""
    return with_line_feeds(data.replace(b"\0", b"").decode("utf-8-sig", "ignore"))


def raw_splices(raw: str, splices: Iterable[Splice]) -> list[Splice]:
    """Turn splices of `with_line_feeds(raw)` into splices of `raw`."""
    pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", raw))]
    result = []
    for start, end, text in splices:
        start, end = start + bisect_left(pairs, start), end + bisect_left(pairs, end)
        result.append((start, end, text.replace("\n", _line_end_at(raw, start))))
    return result


def _line_end_at(raw: str, offset: int) -> str:
    if raw[offset - 1 : offset] == "\r":
        return "\r"  # a line feed here would merge with it
    # A last line with no end takes that of the line above.
    start = min(offset, max(raw.rfind("\n"), raw.rfind("\r"), 0))
    if raw[start - 1 : start + 1] == "\r\n":
        return "\r\n"
    match = _LINE_END.search(raw, start)
    return match[0] if match else "\n"
