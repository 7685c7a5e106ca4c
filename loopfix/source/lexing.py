"""Tell code from strings and comments, in any version of Python and in broken files.

`tokenize` reads only the running Python's syntax, and takes longer than a whole parse.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

Splice = tuple[int, int, str]  # replace [start:end] with the text

# Closing quotes are optional, so that an unfinished string is scanned only once.
STRING = (
    r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:""")?'
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
    r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"
)
COMMENT = r"#[^\n]*"

STRING_OR_COMMENT = re.compile(f"{STRING}|{COMMENT}", re.DOTALL)
ROUND_BRACKETS = str.maketrans("[{]}", "(())")

_IN_FIELD = re.compile(rf"{STRING}|{COMMENT}|[][(){{}}:]", re.DOTALL)
_IN_TEMPLATE = re.compile(r"\\[^{}]|\{\{?|[}\n\"']")
_TEMPLATE_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])\Z", re.IGNORECASE)


class SourceFaultError(Exception):
    """Why a text cannot be used, and the offset of the cause."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.offset = offset


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Apply splices that are in order and do not overlap."""
    parts: list[str] = []
    position = 0
    for start, end, new in splices:
        parts += text[position:start], new
        position = end
    return "".join([*parts, text[position:]])


@lru_cache(maxsize=2)
def skeleton(text: str) -> str:
    """`text`, offset for offset, with comments as spaces and each string as `"$$$`.

    String prefixes stay, and so do the `{expressions}` in f-strings.
    """
    return spliced(text, _blanks(text))


def logical_lines(bones: str) -> Iterator[tuple[int, int]]:
    """In a skeleton, where each statement's first line starts, and where the next line does."""
    start = end = depth = 0
    for line in bones.split("\n"):
        end += len(line) + 1
        depth = max(depth + sum(map(line.count, "([{")) - sum(map(line.count, ")]}")), 0)
        if not depth and not line.endswith("\\"):
            if line.strip():
                yield start, end
            start = end


def _blanks(text: str) -> Iterator[Splice]:
    # What is open inside an f-string: its quotes, a field's "{", a bracket, a format spec's ":".
    stack: list[str] = []
    position = 0
    while True:
        if stack and stack[-1] not in "{(":
            end, resume = _template_text(text, position, stack)
            yield position, end, "$" * (end - position)
            position = resume
            continue
        match = (_IN_FIELD if stack else STRING_OR_COMMENT).search(text, position)
        if not match:
            return
        start, position = match.span()
        first = text[start]
        if first == "#":
            yield start, position, " " * (position - start)
        elif first in "\"'":
            has_prefix = text[start - 1].isalpha()
            if has_prefix and _TEMPLATE_PREFIX.search(text, max(start - 2, 0), start):
                stack.append(first * 3 if text.startswith(first * 3, start) else first)
                position = start + len(stack[-1])
            yield start, position, '"'.ljust(position - start, "$")
        elif first in "([{":
            stack.append("(")
        elif first != ":":
            stack.pop()
        elif stack[-1] == "{":
            stack[-1] = ":"


def _template_text(text: str, position: int, stack: list[str]) -> tuple[int, int]:
    """Pass over literal text in an f-string. Returns its end, and where scanning goes on."""
    closer = stack[-1]
    for match in _IN_TEMPLATE.finditer(text, position):
        start, found = match.start(), match[0]
        if found == "{" or (found == "{{" and closer == ":"):
            stack.append("{")
            return start, start + 1
        if closer == ":":
            if found == "}":
                stack.pop()
                return start, start + 1
        elif text.startswith(closer, start):
            stack.pop()
            return start + len(closer), start + len(closer)
        elif found == "\n" and len(closer) == 1:
            stack.pop()
            return start, start
    stack.clear()
    return len(text), len(text)
