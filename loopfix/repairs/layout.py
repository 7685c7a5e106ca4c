"""Cut, indent and insert statements in the file's own style."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.repairs import style
from loopfix.repairs.choice import NoFixError
from loopfix.source import nodes
from loopfix.source.outline import bare, comments
from loopfix.source.tree import Assignment, Definition, Tree

_FILE_HEADER = re.compile(r"#!|#.*coding[:=]|#\s*%%")
_ATOMS = (
    cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.Dict, cst.ListComp,
    cst.Integer, cst.Float, cst.SimpleString,
)  # fmt: skip
_TIGHT = (cst.Multiply, cst.Divide, cst.MatrixMultiply, cst.Power)
_WHITE = re.compile(r"\s*")
_DEEPEST = 40  # arguments that begin further right than this are not lined up under the first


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


def leads_line(tree: Tree, offset: int) -> bool:
    """Whether only white space comes before an offset on its line."""
    return not tree.source.text[line_start(tree, offset) : offset].strip()


def starts_line(tree: Tree, statement: cst.CSTNode) -> bool:
    start = tree.start(statement)
    first = line_start(tree, start)
    continued = first > 0 and tree.bare[first - 1] != "\n"
    return not continued and leads_line(tree, start)


def is_alone(tree: Tree, statement: cst.CSTNode) -> bool:
    if isinstance(statement, cst.BaseCompoundStatement):
        return True
    parent = tree.parents[statement]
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


def operand(tree: Tree, node: cst.CSTNode) -> str:
    """An expression's text, fit for the right of a `+` or a `-`."""
    is_tight = isinstance(node, cst.BinaryOperation) and isinstance(node.operator, _TIGHT)
    return standalone(tree, node) if is_tight else inlined(tree, node)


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


def removals(
    tree: Tree,
    statements: Sequence[cst.CSTNode],
    kept: Mapping[cst.CSTNode, list[str]] | None = None,
) -> list[Edit]:
    """Delete statements, leaving every block valid.

    Their comments go with them, unless `kept` says which to write in each one's place.
    """
    block = emptied_block(tree, statements)
    if block and not comments(
        tree.source.code[head(tree, block) : line_end(tree, tree.end(block))]
    ):
        rest = [each for each in statements if not tree.is_within(each, block)]
        return removals(tree, [block, *rest], kept and {**kept, block: []})
    edits = []
    for statement in statements:
        line = tree.parents[statement]
        if is_alone(tree, statement):
            first = line_start(tree, tree.start(statement)) if kept else head(tree, statement)
            lines = kept[statement] if kept else []
            edits.append(_lines_replaced(tree, first, statement, statements, lines))
        elif isinstance(line, (cst.SimpleStatementLine, cst.SimpleStatementSuite)):
            edits += _from_shared_line(tree, line, statement, statements)
    return edits


def with_blanks(tree: Tree, removal: Edit) -> Edit:
    """A definition's removal, with the blank lines that set it off."""
    text = tree.source.text
    before = text[: removal.start].rstrip()
    start = line_end(tree, len(before)) if before.endswith(":") else removal.start
    blanks = _WHITE.match(text, removal.end)
    end = line_start(tree, blanks.end()) if blanks and not removal.text else removal.end
    return removal._replace(start=start, end=max(end, removal.end))


def emptied_block(tree: Tree, statements: Sequence[cst.CSTNode]) -> cst.With | None:
    """A `with` that binds no name, and holds nothing but some of the statements."""
    for statement in statements:
        block = next((e for e in tree.ancestors(statement) if isinstance(e, cst.With)), None)
        is_bare = block and not any(item.asname for item in block.items)
        if block and is_bare and all(each in statements for each in nodes.statements(block.body)):
            return block
    return None


def comments_on(tree: Tree, statement: cst.CSTNode) -> list[str]:
    """The comments in a statement, and at the end of its last line."""
    return comments(tree.source.code[tree.start(statement) : line_end(tree, tree.end(statement))])


def _lines_replaced(
    tree: Tree, first: int, statement: cst.CSTNode, every: Sequence[cst.CSTNode], lines: list[str]
) -> Edit:
    """Put `lines` in place of those from an offset to a statement's end."""
    siblings, last = tree.siblings(statement), line_end(tree, tree.end(statement))
    if statement is siblings[-1] and all(each in every for each in siblings):
        lines = [*lines, "pass"]
    text = "".join(f"{indent_at(tree, first)}{line}\n" for line in lines)
    if not tree.source.text[first:last].endswith("\n"):
        first, text = first - (not text), text.removesuffix("\n")
    return tree.edit(first, last, text)


def _from_shared_line(
    tree: Tree,
    line: cst.SimpleStatementLine | cst.SimpleStatementSuite,
    statement: cst.CSTNode,
    every: Sequence[cst.CSTNode],
) -> list[Edit]:
    parts: list[cst.CSTNode] = list(line.body)
    index, (start, end) = parts.index(statement), tree.span(statement)
    if all(each in every for each in parts):
        if index:
            return []  # the first one's edit takes the line
        if isinstance(line, cst.SimpleStatementSuite):
            return [tree.edit(start, tree.end(parts[-1]), "pass")]
        rest = tree.source.code[tree.end(parts[-1]) : line_end(tree, tree.end(parts[-1]))]
        return [_lines_replaced(tree, line_start(tree, start), parts[-1], every, comments(rest))]
    if any(each not in every for each in parts[index + 1 :]):
        return [tree.edit(start, tree.start(parts[index + 1]), "")]
    return [tree.edit(tree.end(parts[index - 1]), end, "")]


def block_claims(tree: Tree, removed: Iterable[cst.CSTNode]) -> list[str]:
    """Keep the fixes of one pass from emptying a block between them: its two ends are one claim."""
    claims = []
    for statement in removed:
        siblings = tree.siblings(statement)
        may_empty = all(isinstance(each, (Assignment, cst.If)) for each in siblings)
        if may_empty and statement in (siblings[0], siblings[-1]):
            claims.append(tree.claim(siblings[0], "the block"))
    return claims


def insert_before(tree: Tree, anchor: cst.CSTNode, lines: str) -> list[Edit]:
    """Put whole lines above a statement and its comments."""
    if not starts_line(tree, anchor) or isinstance(tree.parents[anchor], cst.If):
        raise NoFixError("there is no line above the loop on which to put it")
    # A comment at the very top is about the file.
    offset = head(tree, anchor) or line_start(tree, tree.start(anchor))
    if not isinstance(anchor, Definition):
        return [tree.insert(offset, lines)]
    siblings = tree.siblings(anchor)
    index = siblings.index(anchor)
    if index:
        previous = siblings[index - 1]
        after = line_end(tree, tree.end(previous))
        joins = isinstance(previous, cst.Assign) and "Variable(" in tree.code(previous)
        if joins and not tree.source.text[after:offset].strip() and not tree.source.is_notebook:
            return [tree.insert(after, lines)]
    blanks = _blanks_around(tree, anchor, offset)
    return [tree.insert(offset, lines), *([tree.insert(offset, "\n" * blanks)] if blanks else [])]


def _blanks_around(tree: Tree, definition: cst.CSTNode, offset: int) -> int:
    """How many blank lines the file sets a definition off with."""
    text = tree.source.text
    above = text[len(text[:offset].rstrip()) : offset]
    below = _WHITE.match(text, line_end(tree, tree.end(definition)) - 1)
    most = max(above.count("\n"), below[0].count("\n") if below else 0) - 1
    return max(0, min(most, 1 if indent_of(tree, definition) else 2))


def insert_after(tree: Tree, statement: cst.CSTNode, lines: str) -> list[Edit]:
    offset = line_end(tree, tree.end(statement))
    if tree.source.text[offset - 1] != "\n":
        lines = "\n" + lines.removesuffix("\n")
    return [tree.insert(offset, lines)]


def appended(tree: Tree, last: cst.Arg | cst.BaseElement, text: str) -> Edit:
    """Add an element after the last one of a list, on a line of its own if that one has."""
    start, end = tree.start(last), tree.outer_span(last.value)[1]
    separator = f",\n{indent_at(tree, start)}" if leads_line(tree, start) else ", "
    return tree.insert(end, separator + text)


def with_keyword(tree: Tree, call: cst.Call, opener: str, items: list[str], closer: str) -> Edit:
    """Add a last argument that holds a list, on further lines if it is long."""
    last = call.args[-1]
    start, end = tree.start(last), tree.outer_span(last.value)[1]
    line = tree.source.text[line_start(tree, end) : line_end(tree, end)].rstrip()
    text = opener + ", ".join(items) + closer
    # Breaking a call within another's arguments reads worse than a long line.
    is_nested = isinstance(tree.parents[call], (cst.Arg, cst.Element)) and "\n" not in tree.text(
        call
    )
    fits = is_nested or style.fits(tree, f"{line}, {text}")
    if not leads_line(tree, start) and "\n" not in text and fits:
        return tree.insert(end, f", {text}")
    indent, first = argument_indent(tree, call), tree.start(call.args[0])
    if "\n" not in tree.text(call) and len(indent) != first - line_start(tree, first):
        # The arguments begin too far right to line up under, so they all move down.
        old, own = tree.source.text[first:end], indent_at(tree, first)
        added = style.bracketed(tree, opener, items, closer, indent)
        return tree.edit(first, tree.end(call) - 1, f"\n{indent}{old},\n{indent}{added},\n{own}")
    return tree.insert(end, f",\n{indent}{style.bracketed(tree, opener, items, closer, indent)}")


def argument_indent(tree: Tree, call: cst.Call) -> str:
    """The indent for a new line among a call's arguments."""
    for argument in reversed(call.args):
        if leads_line(tree, tree.start(argument)):
            return indent_at(tree, tree.start(argument))
    first, own = tree.start(call.args[0]), indent_at(tree, tree.start(call))
    column = first - line_start(tree, first)
    return (
        " " * column if column <= _DEEPEST and "\t" not in own else own + style.hanging_indent(tree)
    )
