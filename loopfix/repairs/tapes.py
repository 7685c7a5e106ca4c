"""Give a tape a record of what it is asked about."""

from __future__ import annotations

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.repairs import Candidate, Intent, ReplacedVariable, Unrecorded, Unwatched
from loopfix.repairs import layout
from loopfix.repairs.assignments import is_stored
from loopfix.repairs.choice import NoFixError
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate, target_of, value_in

_GIVES_GRADIENT = Intent(changes="the gradient is a tensor, where it was None")
_STEPS: dict[type, str] = {cst.Add: "assign_add", cst.Subtract: "assign_sub"}


def repair(mistake: Unwatched) -> Candidate:
    tree, manager = locate(mistake.tape)
    item, block, source = tree.parents[manager], tree.statement(manager), tree.find(mistake.source)
    tape = nodes.dotted(item.asname.name) if isinstance(item, cst.WithItem) and item.asname else ""
    if not tape or not isinstance(block, cst.With) or not isinstance(source, cst.Name):
        raise NoFixError("")
    scope, since = tree.scope(block), (tree.start(block), tree.start(tree.statement(source)))
    if tree.scope(source) is not scope or tree.is_bound_in(scope, source.value, since):
        raise NoFixError(f"`{source.value}` is another tensor where the tape starts")
    edits = watching(tree, block, tape, source.value)
    return Candidate(f"watch `{source.value}`", tuple(edits), intent=_GIVES_GRADIENT)


def watching(tree: Tree, block: cst.With, tape: str, name: str) -> list[Edit]:
    """Begin a tape's block with a `watch`."""
    first = nodes.statements(block.body)[0]
    line = f"{layout.indent_of(tree, first)}{tape}.watch({name})\n"
    return layout.insert_before(tree, first, line)


def taken_in(mistake: Unrecorded) -> Candidate:
    """Indent the lines from the end of the block to the one that computes the loss."""
    tree, manager = locate(mistake.tape)
    block, last = tree.statement(manager), tree.statement(tree.find(mistake.loss))
    siblings = tree.siblings(block)
    if not isinstance(block, cst.With) or last not in siblings[siblings.index(block) + 1 :]:
        raise NoFixError("")
    late = siblings[siblings.index(block) + 1 : siblings.index(last) + 1]
    is_plain = all(isinstance(each, (cst.Assign, cst.AugAssign)) for each in late)
    asks = any(word.endswith(("gradient", "jacobian")) for e in late for word in nodes.words(e))
    if not is_plain or asks or not isinstance(block.body, cst.IndentedBlock):
        raise NoFixError("")
    start, end = layout.line_start(tree, tree.start(late[0])), layout.line_end(tree, tree.end(last))
    old, new = (layout.indent_of(tree, each) for each in (block, nodes.statements(block.body)[0]))
    above = layout.head(tree, late[0])
    start = above if layout.indent_at(tree, above) == old else start
    edit = tree.edit(start, end, layout.reindented(tree.source.text[start:end], old, new))
    return Candidate("compute it in the tape's block", (edit,), intent=_GIVES_GRADIENT)


def assigned(mistake: ReplacedVariable) -> Candidate:
    """Each `w = ...` of the loop becomes a write to `w`."""
    (tree, loop), name = locate(mistake.loop), mistake.name
    uses = (each for each in nodes.names_used(loop) if each.value == name)
    if any(is_stored(tree, each) for each in uses if each not in nodes.targets(loop)):
        raise NoFixError(f"the loop keeps the values of `{name}`, which would all become one")
    edits = []
    for target in (each for each in nodes.targets(loop) if nodes.dotted(each) == name):
        statement = tree.statement(target)
        method, value = "assign", value_in(statement)
        if not value or target_of(statement) is not target:
            raise NoFixError("")
        if isinstance(value, cst.BinaryOperation) and nodes.dotted(value.left) == name:
            method = _STEPS.get(type(value.operator), method)
            value = value if method == "assign" else value.right
        edits.append(tree.replace(statement, f"{name}.{method}({tree.text(value)})"))
    return Candidate(f"update `{name}` in place", tuple(edits), intent=_GIVES_GRADIENT)
