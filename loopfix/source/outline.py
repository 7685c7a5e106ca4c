"""Split a module into statements without parsing it, so that libcst gets only what is traced."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from sys import intern
from typing import NamedTuple

from loopfix.source.lexing import ROUND_BRACKETS, STRING_OR_COMMENT, skeleton
from loopfix.source.memo import memo

_CONTINUES = re.compile(r"(?:else|elif|except|finally)\b")
_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)")
_BRACKET_OR_COLON = re.compile(r"[][(){}:]")
_FIRST_INDENT = re.compile(r"\s*\n([ \t]+)\S")
_IMPORT = re.compile(
    r"(?:from\s*(\.*)\s*([\w.]*)\s+|from\s*(\.+)()|)import\b(\s*\([^)]*\)|[^\n;]*)"
)
_LONE_IMPORT = re.compile(r"(?:import|from)\b[^;]*$")
_ASSIGNED = re.compile(r"^[ \t\f]*(\w[\w, ]*)=(?!=)", re.MULTILINE)
WORD = re.compile(r"[^\W\d]\w*")
_BETWEEN_WORDS = {code: " " for code in range(128) if not f"_{chr(code)}".isidentifier()}


class Import(NamedTuple):
    """`import module as alias` if `member` is empty, else `from module import member`."""

    level: int
    module: str
    member: str
    alias: str

    @property
    def path(self) -> str:
        """The dotted name of what it binds."""
        if self.member:
            return f"{self.module}.{self.member}"
        return self.module if self.alias else self.bound_name

    @property
    def bound_name(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]

    @property
    def words(self) -> list[str]:
        """Those by which a user of the importing package may reach it."""
        return [self.alias, self.member, *self.module.split(".")]


class Item(NamedTuple):
    """A statement of a module or class, with its decorators."""

    kind: str  # "def", "class" or "other"
    name: str
    start: int
    end: int


def bare(code: str) -> str:
    """The code, offset for offset, without string contents, comments or line continuations."""
    return skeleton(code).replace("\\\n", "  ")


def words_in(text: str) -> set[str]:
    """The names in it, and the numbers. Splitting costs a quarter of what `WORD` does."""
    return set(text.translate(_BETWEEN_WORDS).split() if text.isascii() else WORD.findall(text))


def comments(code: str) -> list[str]:
    return [text.rstrip() for text in STRING_OR_COMMENT.findall(code) if text[0] == "#"]


def parse_import(statement: str) -> list[Import]:
    match = _IMPORT.match(statement)
    if not match:
        return []
    level, module = len(match[1] or match[3] or ""), match[2] or ""
    imports = []
    for part in match[5].strip("() \t\n").split(","):
        if words := part.split():
            alias = words[2] if len(words) == 3 else ""
            if level or module:
                imports.append(Import(level, module, words[0], alias))
            else:
                imports.append(Import(0, words[0], "", alias))
    return imports


@lru_cache(maxsize=64)
def find_imports(code: str) -> list[Import]:
    """Every import that starts a line, at any depth."""
    imports = []
    position = 0
    while (position := code.find("import", position)) >= 0:
        start = code.rfind("\n", 0, position) + 1
        head = code[start:position].lstrip()
        if not head or head.startswith("from"):
            imports += parse_import(code[position - len(head) : position + 4000])
        position += len("import")
    return imports


class Outline:
    def __init__(self, code: str) -> None:
        self.bare = bare(code)
        self._words: dict[Item, frozenset[str]] = {}
        self._members: dict[Item, list[Item]] = {}
        self._imports: dict[Item, list[Import] | None] = {}

    @cached_property
    def items(self) -> list[Item]:
        return self._split(0, len(self.bare), "")

    @cached_property
    def imports(self) -> list[Import]:
        return find_imports(self.bare)

    @cached_property
    def is_balanced(self) -> bool:
        """False if a bracket or a long string is left open, which hides what follows."""
        opened, closed = (sum(map(self.bare.count, brackets)) for brackets in ("([{", ")]}"))
        return opened == closed and not self.bare.endswith("$")

    def text(self, item: Item) -> str:
        return self.bare[item.start : item.end]

    def words(self, item: Item) -> frozenset[str]:
        if item not in self._words:
            self._words[item] = frozenset(map(intern, words_in(self.text(item))))
        return self._words[item]

    def assigned(self, item: Item) -> tuple[str, ...]:
        """The plain names that a statement assigns to, at any depth."""
        return tuple(WORD.findall(" ".join(_ASSIGNED.findall(self.text(item)))))

    def imports_in(self, item: Item) -> list[Import] | None:
        """None unless the statement is a plain import."""
        if item not in self._imports:
            text = self.text(item)
            self._imports[item] = parse_import(text) if _LONE_IMPORT.match(text) else None
        return self._imports[item]

    def header_end(self, item: Item) -> int:
        """The offset after the colon that opens a class's body."""
        header = _DEFINITION.search(self.bare, item.start)
        depth = 0
        for match in _BRACKET_OR_COLON.finditer(self.bare, header.end() if header else item.start):
            if match[0] == ":" and not depth:
                return match.end()
            depth += (match[0] in "([{") - (match[0] in ")]}")
        return item.end

    def members(self, item: Item) -> list[Item]:
        """The statements of a class; none if it is written on one line."""
        if item not in self._members:
            indent = _FIRST_INDENT.match(self.bare, self.header_end(item), item.end)
            found = self._split(indent.start(1), item.end, indent[1]) if indent else []
            self._members[item] = found
        return self._members[item]

    def _split(self, start: int, end: int, indent: str) -> list[Item]:
        code = self.bare
        heads: list[tuple[str, str, int]] = []
        depth, counted, decorated_at = 0, 0, None
        text = "\n" + code[start:end].translate(ROUND_BRACKETS)
        for line in _line_starts(indent).finditer(text):
            depth += text.count("(", counted, line.start()) - text.count(")", counted, line.start())
            counted, first = line.start(), start + line.end() - 1
            if depth or _CONTINUES.match(code, first):
                continue
            begin = start + line.start() if decorated_at is None else decorated_at
            decorated_at = begin if code[first] == "@" else None
            if decorated_at is None:
                named = _DEFINITION.match(code, first)
                heads.append((named[1], named[2], begin) if named else ("other", "", begin))
        ends = [head[2] for head in heads[1:]] + [end]
        return [Item(*head, stop) for head, stop in zip(heads, ends, strict=False)]


@lru_cache(maxsize=16)
def _line_starts(indent: str) -> re.Pattern[str]:
    return re.compile(rf"\n\f*{indent}(?=\S)")  # a `^` would be tried at each character


@memo(5_000_000, lambda outline: len(outline.bare) + 1000)
def outline_of(code: str) -> Outline:
    return Outline(code)
