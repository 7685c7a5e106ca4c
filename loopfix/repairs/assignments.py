"""Find the expression that an assignment gives to a name."""

from __future__ import annotations

import libcst as cst

from loopfix.source import nodes
from loopfix.source.tree import Assignment, Tree, target_of, value_in

_CONTAINERS = (cst.Element, cst.DictElement, cst.List, cst.Tuple, cst.Dict)


def unpacked(statement: cst.CSTNode) -> list[tuple[cst.BaseExpression, cst.BaseExpression]]:
    """Each target of `a, b = x, y`, with its value. Empty for any other statement."""
    targets, values = target_of(statement), value_in(statement)
    if not isinstance(targets, cst.Tuple) or not isinstance(values, cst.Tuple):
        return []
    if any(type(each) is cst.StarredElement for each in (*targets.elements, *values.elements)):
        return []
    return [(a.value, b.value) for a, b in zip(targets.elements, values.elements, strict=False)]


def value_given(statement: cst.CSTNode, name: str) -> cst.CSTNode | None:
    """What `name = x`, or `other, name = y, x`, gives it."""
    if nodes.dotted(target_of(statement)) == name:
        return value_in(statement)
    return next((b for a, b in unpacked(statement) if nodes.dotted(a) == name), None)


def assigned_before(tree: Tree, loop: cst.CSTNode, name: str) -> cst.CSTNode | None:
    """The expression, if a plain assignment in the loop's own block binds the name last."""
    siblings = tree.siblings(loop)
    for statement in reversed(siblings[: siblings.index(loop)]):
        if name in map(nodes.dotted, nodes.targets(statement)):
            return value_given(statement, name)
    return None


def assignment_just_for(tree: Tree, node: cst.CSTNode | None) -> Assignment | None:
    """The one assignment of a local name that is read at this node and nowhere else."""
    if not isinstance(node, cst.Name) or (scope := tree.scope(node)) is not tree.resolve(node):
        return None
    is_only_read = tree.references(scope, node.value) == [node]
    return tree.sole_assignment(scope, node.value) if is_only_read else None


def behind_name(tree: Tree, node: cst.CSTNode | None) -> cst.CSTNode | None:
    """The value of a name that is read only here, or else the node itself."""
    assignment = assignment_just_for(tree, node)
    return value_in(assignment) if assignment else node


def is_stored(tree: Tree, reference: cst.CSTNode) -> bool:
    """Whether another name or a container gets the very object that a name stands for."""
    holder = next(each for each in tree.ancestors(reference) if not isinstance(each, _CONTAINERS))
    if isinstance(holder, cst.Arg):
        return nodes.dotted(getattr(tree.parents[holder], "func", None)).endswith(".append")
    return isinstance(holder, cst.Assign)
