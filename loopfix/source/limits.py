"""Refuse what would crash or stall a parser, before any parser sees it.

libcst recurses in native code, once for each link of a chain, and has no guard of its own.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

from loopfix.source.lexing import ROUND_BRACKETS, SourceFaultError

MAX_FILE_BYTES = 64_000_000  # a notebook is mostly outputs
MAX_CHARACTERS = 4_000_000
MAX_LINES = 100_000
MAX_TOKENS = 500_000
MAX_CELLS = 10_000
MAX_BRACKETS = 100
MAX_CHAIN = 1_000
MAX_BRANCHES = 1_000

_TOKEN = re.compile(r"\w+|[^ \t$]")
_STRUCTURE = re.compile(
    r"\b(?:and|or|not|if|for|in|is|lambda|await|yield)\b|\d\w*\.?|[<>=!]=|\*\*|//|<<|>>"
    r'|[-+*/%@&|^~<>.,:;"`()\[\]{}]'
)
_GLUED_KEYWORD = re.compile(r"and|or|if")  # as in `1or 2`


class LimitError(SourceFaultError):
    def __init__(self, limit: int, what: str, offset: int = 0) -> None:
        super().__init__(f"past the limit of {limit:,} {what}", offset)


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(MAX_CHARACTERS, "characters of code")
    if text.count("\n") > MAX_LINES:
        raise LimitError(MAX_LINES, "lines")


def check_tokens(skeleton: str) -> None:
    if len(skeleton) > MAX_TOKENS and any(islice(_TOKEN.finditer(skeleton), MAX_TOKENS, None)):
        raise LimitError(MAX_TOKENS, "tokens")


def check_depth(skeleton: str) -> None:
    """Raise if the code nests too deeply, in brackets, in a chain or in `elif` branches."""
    # Counting by the line is cheap. Only a statement big enough to pass a limit is looked into.
    ladders: list[tuple[int, int]] = []  # the indent of each open `elif` chain, and the total
    start = end = depth = opened = 0
    has_many_branches = skeleton.count("elif") > MAX_BRANCHES
    for line in skeleton.translate(ROUND_BRACKETS).split("\n"):
        if has_many_branches and start == end and (ladders or "elif" in line):
            _count_branch(line, ladders, start)
        end += len(line) + 1
        opens = line.count("(")
        opened += opens
        depth += opens - line.count(")")
        if (depth <= 0 and not line.endswith("\\")) or end > len(skeleton):
            if end - start - skeleton.count("$", start, end) > MAX_CHAIN or opened > MAX_BRACKETS:
                _check_statement(skeleton, start, end)
            start, depth, opened = end, 0, 0


def _count_branch(line: str, ladders: list[tuple[int, int]], offset: int) -> None:
    words = line.lstrip()
    if not words:
        return
    indent = len(line) - len(words)
    goes_on = words.startswith(("elif", "else"))
    while ladders and (ladders[-1][0] > indent or (ladders[-1][0] == indent and not goes_on)):
        ladders.pop()
    if words.startswith("elif"):
        total = ladders[-1][1] + 1 if ladders else 1
        if total > MAX_BRANCHES:
            raise LimitError(MAX_BRANCHES, "`elif` branches in a row", offset + indent)
        ladders.append((indent, total))


@dataclass
class _Bracket:
    """An upper bound on the depth of the tree between a pair of brackets."""

    links: int = 0  # operators, calls and the like in the current item
    inner: int = 0  # the deepest bracket in the current item
    deepest: int = 0  # of the items so far
    headers: int = 0  # unfinished `lambda a, b:` and `for a, b in`, where a comma ends no item


def _check_statement(skeleton: str, start: int, end: int) -> None:
    stack = [_Bracket()]
    for match in _STRUCTURE.finditer(skeleton, start, end):
        token, top = match[0], stack[-1]
        if token in "([{":
            top.links += 1
            stack.append(_Bracket())
            if len(stack) - 1 > MAX_BRACKETS:
                raise LimitError(MAX_BRACKETS, "nested brackets", match.start())
        elif token in ")]}":
            if len(stack) > 1:
                closed, top = stack.pop(), stack[-1]
                top.inner = max(top.inner, closed.deepest)
        elif token in ",;":
            if not top.headers:
                top.links = top.inner = 0
        elif token[0].isdigit():
            top.links += bool(_GLUED_KEYWORD.search(token))
        else:
            top.links += token != ":"
            if token in ("lambda", "for"):
                top.headers += 1
            elif token in (":", "in") and top.headers:
                top.headers -= 1
        top.deepest = max(top.deepest, top.links + top.inner)
        if top.deepest > MAX_CHAIN:
            raise LimitError(MAX_CHAIN, "chained operations in one expression", match.start())
