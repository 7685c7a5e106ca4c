"""A stretch of a file parsed by libcst, and where its nodes lie in the original text."""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import cached_property, lru_cache

import libcst as cst

from loopfix.core.findings import Place
from loopfix.core.sites import Form, Parsed
from loopfix.source import lean, nodes, scopes
from loopfix.source.document import Source, UnreadableSourceError
from loopfix.source.memo import forget_nodes, memo
from loopfix.source.outline import bare
from loopfix.source.spans import Span, printed_with_spans

_INDENT_OPENER = "if 1:\n"
_DROPPED_BUT_HELD = 200_000  # characters
_WALRUS = frozenset([":="])
_REFUSALS = (cst.ParserSyntaxError, cst.CSTValidationError)
_FORMS: dict[type, Form] = {
    cst.Call: "call",
    cst.Attribute: "attribute",
    cst.AugAssign: "update",
    cst.Subscript: "item",
    cst.For: "for",
    cst.While: "while",
    cst.Module: "file",
}


class _Parse:
    """A text's tree. An edit elsewhere in the file leaves it as it is."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.mentioned: dict[frozenset[str], bool] = {}
        self._lean = lean.parse(text)
        self.tree = self._lean or self.full

    @cached_property
    def full(self) -> cst.Module:
        return cst.parse_module(self.text)

    @cached_property
    def twins(self) -> dict[cst.CSTNode, cst.CSTNode]:
        return lean.twins(self._lean, self.full) if self._lean else {}

    @cached_property
    def names_given(self) -> dict[cst.CSTNode, str]:
        assignments = (each for each in nodes.walk(self.tree) if type(each) is cst.Assign)
        return {each.value: nodes.dotted(each.targets[0].target) for each in assignments}

    @cached_property
    def stepped(self) -> set[cst.CSTNode]:
        return set(filter(None, map(nodes.stepped, nodes.walk(self.tree))))

    @cached_property
    def printout(self) -> tuple[str, dict[cst.CSTNode, Span]]:
        return printed_with_spans(self.full)

    @cached_property
    def token_offsets(self) -> list[list[int]]:
        """To line the printout up with the text, where libcst lost spaces or comments."""
        texts = (self.printout[0], self.text)
        if texts[0].rstrip() == texts[1].rstrip():
            return []
        return [[match.start() for match in re.finditer(r"\S", bare(text))] for text in texts]


# A tree takes about a hundred bytes for each character.
@memo(1_000_000, lambda parse: len(parse.text) + 50)
def _parse(text: str, path: str, twin: int) -> _Parse:
    """A node stands for one place, so equal texts in other places get trees of their own."""
    if _parse.dropped > _DROPPED_BUT_HELD:
        _parse.dropped = 0
        forget_nodes()
    return _Parse(text)


class Chunk:
    def __init__(self, source: Source, start: int, end: int, suffix: str = "") -> None:
        self.source = source
        self.path = source.path
        self.start, self.end = start, end
        text = source.code[start:end]
        prefix = _INDENT_OPENER if start and text.lstrip("\f")[:1] in " \t" else ""
        self._shift = start - len(prefix)
        text = prefix + text + suffix
        try:
            self._parse = _parse(text, self.path, source.twin_number(text, start))
        except _REFUSALS as error:
            raise self._unreadable(error) from None
        self.tree = self._parse.tree
        self.statements = nodes.statements(self.tree)
        if prefix:
            self.statements = nodes.statements(cst.ensure_type(self.statements[0], cst.If).body)

    @cached_property
    def full_tree(self) -> cst.Module:
        """With the layout that `tree` may lack."""
        try:
            return self._parse.full
        except _REFUSALS as error:
            raise self._unreadable(error) from None

    def in_full(self, node: cst.CSTNode) -> cst.CSTNode:
        """The node of `full_tree` for one of either tree."""
        return self._parse.twins.get(node, node) if self.full_tree else node

    def _unreadable(self, error: Exception) -> UnreadableSourceError:
        reason = f"libcst cannot parse this: {str(error).splitlines()[0]}"
        return UnreadableSourceError(reason, self.source.place(self.start, self.start))

    def mentions(self, words: frozenset[str]) -> bool:
        known = self._parse.mentioned
        if words not in known:
            known[words] = any(word in self._parse.text for word in words)
        return known[words]

    def local_names(self, function: nodes.Callable) -> frozenset[str]:
        return scopes.local_names(function, self.mentions(_WALRUS))

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """Offsets into the source's text. An expression's own parentheses are left out."""
        node = self.in_full(node)
        start, end = self._parse.printout[1][node]
        if self._parse.token_offsets:
            printed, parsed = self._parse.token_offsets
            first, last = bisect_left(printed, start), bisect_left(printed, end) - 1
            start, end = parsed[min(first, len(parsed) - 1)], parsed[max(last, 0)] + 1
        return start + self._shift, end + self._shift

    def place(self, node: cst.CSTNode) -> Place:
        return self.source.place(*self.span(node))

    def text(self, node: cst.CSTNode) -> str:
        if (name := nodes.dotted(node)) and not self.source.is_python2:
            return name  # a span costs a full parse
        return self.source.text[slice(*self.span(node))]

    def form(self, node: cst.CSTNode) -> Form:
        is_value = isinstance(node, cst.BaseExpression) and type(node) is not cst.Call
        if is_value and nodes.has_remainder(node):
            return "periodic"
        return _FORMS.get(type(node), "other")

    def head(self, node: cst.CSTNode) -> cst.CSTNode:
        parts = (getattr(node, name, None) for name in ("func", "iter", "test"))
        return next(filter(None, parts), node)

    def subject(self, node: cst.CSTNode) -> cst.CSTNode:
        if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
            return node.func.value
        return node.target if isinstance(node, cst.AugAssign) else node

    def name_given(self, node: cst.CSTNode) -> str:
        return self._parse.names_given.get(node, "")

    def is_stepped(self, node: cst.CSTNode) -> bool:
        return node in self._parse.stepped


@lru_cache(maxsize=256)
def chunk_of(source: Source, start: int, end: int, suffix: str = "") -> Chunk:
    return Chunk(source, start, end, suffix)


def chunk_at(parsed: Parsed) -> Chunk:
    """The chunk behind a site."""
    assert isinstance(parsed, Chunk)
    return parsed
