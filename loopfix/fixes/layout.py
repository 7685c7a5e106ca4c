"""Cut, indent and insert statements in the file's own style."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import libcst as cst

from loopfix.fixes.tree import NoFixError, Tree
from loopfix.model import Edit
from loopfix.source import nodes
from loopfix.source.outline import bare, comments

_FILE_HEADER = re.compile(r"#!|#.*coding[:=]|#\s*%%")
_ATOMS = (
    cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.Dict, cst.ListComp,
    cst.Integer, cst.Float, cst.SimpleString,
)  # fmt: skip


def line_start(tree: Tree, offset: int) -> int:
    return tree.source.text.rfind("\n", 0, offset) + 1


def line_end(tree: Tree, offset: int) -> int:
    """The offset after the line feed that ends the line."""
    found = tree.source.text.find("\n", offset)
    return len(tree.source.text) if found < 0 else found + 1


def indent_at(tree: Tree, offset: int) -> str:
    line = tree.source.text[line_start(tree, offset) : line_end(tree, offset)].lstrip("\f")
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_of(tree: Tree, statement: cst.CSTNode) -> str:
    return indent_at(tree, tree.start(statement))


def starts_line(tree: Tree, statement: cst.CSTNode) -> bool:
    start = tree.start(statement)
    first = line_start(tree, start)
    continued = first > 0 and tree.bare[first - 1] != "\n"
    return not continued and not tree.source.text[first:start].strip()


def is_alone(tree: Tree, statement: cst.CSTNode) -> bool:
    parent = tree.parents[statement]
    if isinstance(statement, cst.BaseCompoundStatement):
        return True
    return isinstance(parent, cst.SimpleStatementLine) and len(parent.body) == 1


def head(tree: Tree, statement: cst.CSTNode) -> int:
    """Where a statement's lines begin, with the comment lines directly above it."""
    text = tree.source.text
    start = line_start(tree, tree.start(statement))
    cell = tree.source.place(start, start).cell
    while start:
        above = line_start(tree, start - 1)
        line = text[above:start].strip()
        is_comment = line.startswith("#") and not tree.bare[above:start].strip()
        in_cell = tree.source.place(above, above).cell == cell
        if not is_comment or not in_cell or _FILE_HEADER.match(line):
            break
        start = above
    return start


def rendered(tree: Tree, start: int, end: int, edits: Iterable[Edit] = ()) -> str:
    """A stretch of the text with the edits that lie in it made."""
    parts, position = [], start
    for edit in sorted(edits):
        if position <= edit.start and edit.end <= end:
            parts += [tree.source.text[position : edit.start], edit.text]
            position = edit.end
    return "".join([*parts, tree.source.text[position:end]])


def reindented(text: str, old: str, new: str) -> str:
    """Lines that continue a string are data, and stay as they are."""
    code, lines, offset = bare(text), [], 0
    for line in text.split("\n"):
        is_code = offset == 0 or code[offset - 1] == "\n"
        offset += len(line) + 1
        moves = is_code and line.strip() and line.startswith(old)
        lines.append(new + line[len(old) :] if moves else line)
    return "\n".join(lines)


def inlined(tree: Tree, node: cst.CSTNode, edits: Iterable[Edit] = ()) -> str:
    """An expression's text, in parentheses if it might need them elsewhere."""
    text = rendered(tree, *tree.span(node), edits)
    return text if isinstance(node, _ATOMS) and not _breaks_line(text) else f"({text})"


def standalone(tree: Tree, node: cst.CSTNode, edits: Iterable[Edit] = ()) -> str:
    """An expression's text, fit for the right side of an assignment."""
    text = rendered(tree, *tree.span(node), edits)
    return f"({text})" if _breaks_line(text) else text


def _breaks_line(expression: str) -> bool:
    depth = 0
    for character in bare(expression):
        depth += (character in "([{") - (character in ")]}")
        if character == "\n" and not depth:
            return True
    return False


def lifted(tree: Tree, statement: cst.CSTNode, indent: str, edits: Iterable[Edit] = ()) -> str:
    """A statement and its comments as whole lines at another indent."""
    old = indent_of(tree, statement)
    start, end = tree.span(statement)
    if not is_alone(tree, statement):
        return reindented(old + rendered(tree, start, end, edits), old, indent) + "\n"
    text = rendered(tree, head(tree, statement), line_end(tree, end), edits)
    return reindented(text, old, indent).removesuffix("\n") + "\n"


def block_of(tree: Tree, statement: cst.CSTNode) -> cst.BaseSuite | cst.Module:
    return next(a for a in tree.ancestors(statement) if isinstance(a, cst.BaseSuite | cst.Module))


def removals(tree: Tree, statements: Sequence[cst.CSTNode], *, keep_comments: bool) -> list[Edit]:
    """Delete statements, leaving every block valid."""
    edits = []
    for statement in statements:
        siblings = nodes.statements(block_of(tree, statement))
        start, end = tree.span(statement)
        emptied = statement is siblings[-1] and all(each in statements for each in siblings)
        if not is_alone(tree, statement):
            edits.append(_from_shared_line(tree, statement, statements))
            continue
        indent = indent_of(tree, statement)
        first = line_start(tree, start) if keep_comments else head(tree, statement)
        last = line_end(tree, end)
        kept = comments(tree.source.code[first:last]) if keep_comments else []
        text = "".join(f"{indent}{line}\n" for line in [*kept, *["pass"] * emptied])
        leads = all(each in statements for each in siblings[: siblings.index(statement)])
        if not text and not emptied and (leads or _is_blank(tree, first - 1)):
            last = line_end(tree, last) if last < len(tree.bare) and _is_blank(tree, last) else last
        if not tree.source.text[first:last].endswith("\n"):
            first, text = first - (not text), text.removesuffix("\n")
        edits.append(tree.edit(first, last, text))
    return edits


def _is_blank(tree: Tree, offset: int) -> bool:
    start = line_start(tree, offset)
    same_cell = tree.source.place(start, start).cell == tree.source.place(start - 1, start).cell
    return same_cell and not tree.source.text[start : line_end(tree, offset)].strip(" \t\n")


def _from_shared_line(tree: Tree, statement: cst.CSTNode, every: Sequence[cst.CSTNode]) -> Edit:
    line = list(getattr(tree.parents[statement], "body", ()))
    index = line.index(statement)
    start, end = tree.span(statement)
    if any(each not in every for each in line[index + 1 :]):
        return tree.edit(start, tree.span(line[index + 1])[0], "")
    if index:
        return tree.edit(tree.span(line[index - 1])[1], end, "")
    return tree.edit(start, end, "pass")


def insert_before(tree: Tree, anchor: cst.CSTNode, lines: str) -> Edit:
    """Put whole lines above a statement and its comments."""
    if not starts_line(tree, anchor) or isinstance(tree.parents[anchor], cst.If):
        raise NoFixError("there is no line of its own on which to put it")
    offset = head(tree, anchor)
    if offset == 0:  # a comment at the very top is about the file
        offset = line_start(tree, tree.start(anchor))
    if not isinstance(anchor, cst.FunctionDef | cst.ClassDef):
        return tree.edit(offset, offset, lines)
    siblings = nodes.statements(block_of(tree, anchor))
    previous = siblings[siblings.index(anchor) - 1] if siblings[0] is not anchor else None
    above = tree.source.text[line_end(tree, tree.span(previous)[1]) if previous else 0 : offset]
    if previous and not above.strip() and above and "Variable(" in tree.code(previous):
        if isinstance(previous, cst.Assign) and not tree.source.is_notebook:
            return tree.edit(offset - len(above), offset - len(above), lines)
    wanted = 1 if indent_of(tree, anchor) or not above.endswith("\n\n") else 2
    return tree.edit(offset, offset, lines + "\n" * wanted)


def insert_after(tree: Tree, statement: cst.CSTNode, lines: str) -> Edit:
    offset = line_end(tree, tree.span(statement)[1])
    if not tree.source.text[:offset].endswith("\n"):
        lines = "\n" + lines.removesuffix("\n")
    return tree.edit(offset, offset, lines)


def appended(tree: Tree, last: cst.CSTNode, text: str) -> Edit:
    """Add an element after the last one of a list, on a line of its own if that one has."""
    value = getattr(last, "value", last)
    start = tree.span(last)[0]
    end = tree.outer_span(value)[1] if not isinstance(last, cst.Param) else tree.span(last.name)[1]
    alone = not tree.source.text[line_start(tree, start) : start].strip()
    return tree.edit(end, end, f",\n{indent_at(tree, start)}{text}" if alone else f", {text}")


def quoted(tree: Tree, text: str) -> str:
    single = tree.source.text.count("'") > tree.source.text.count('"')
    return f"'{text}'" if single else f'"{text}"'
