"""The places in a function or module that code can be hoisted to."""

from __future__ import annotations

from functools import partial

import libcst as cst

from loopfix.repairs import layout
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.dependencies import Destination
from loopfix.source import nodes
from loopfix.source.scopes import Scope
from loopfix.source.tree import Definition, Tree


def before_statement(
    tree: Tree, anchor: cst.CSTNode, left: cst.CSTNode | None, end: int = 0
) -> Destination:
    """Just above the statement that runs the code; above its def if that is tidier or needed."""
    is_compound = isinstance(anchor, cst.BaseCompoundStatement)
    passed = (tree.start(anchor), max(end, tree.end(anchor) if is_compound else 0))
    if isinstance(left, cst.FunctionDef) and tree.start(left) < tree.start(anchor):
        if _is_called_before(tree, left, anchor):
            anchor, passed = left, (tree.start(left), max(passed))
        elif _only_defs_between(tree, left, anchor):
            anchor = left
    place = partial(layout.insert_before, tree, anchor)
    indent = layout.indent_of(tree, anchor)
    return Destination(tree.scope(anchor), indent, place, "before the loop", passed, left)


def _is_called_before(tree: Tree, function: cst.FunctionDef, anchor: cst.CSTNode) -> bool:
    """Whether the function has several uses, and one of them comes before a statement."""
    uses = tree.references(tree.scope(function), function.name.value)
    return len(uses) > 1 and any(tree.start(use) < tree.start(anchor) for use in uses)


def _only_defs_between(tree: Tree, function: cst.FunctionDef, anchor: cst.CSTNode) -> bool:
    """Whether the statements from a def up to another statement are defs that it does not use."""
    siblings = tree.siblings(anchor)
    if function not in siblings:
        return False
    between = siblings[siblings.index(function) + 1 : siblings.index(anchor)]
    used = nodes.words(function)
    return all(
        isinstance(each, cst.FunctionDef) and each.name.value not in used for each in between
    )


def beside_definition(tree: Tree, left: cst.CSTNode, anchor: cst.CSTNode) -> Destination:
    """In the scope that defines a function, above `anchor`: its def, or its first use."""
    scope = tree.scope(anchor)

    def require(name: cst.Name, home: Scope) -> None:
        ready_by = tree.start(anchor) if home is scope else used_from(tree, anchor, home)
        require_bound(tree, name.value, home, ready_by)

    name = f"`{left.name.value}`" if isinstance(left, Definition) else "the lambda"
    return Destination(
        scope,
        layout.indent_of(tree, anchor),
        partial(layout.insert_before, tree, anchor),
        f"outside {name}",
        passed=(tree.start(anchor), tree.end(scope)),
        left=left,
        require=require,
    )


def first_use(tree: Tree, definition: cst.CSTNode) -> cst.CSTNode | None:
    """The first later statement of the block that may run a definition."""
    if not isinstance(definition, Definition):
        return definition
    names = {definition.name.value}
    siblings = tree.siblings(definition)
    pending = [each for each in siblings if isinstance(each, Definition)]
    while users := [each for each in pending if names & nodes.words(each)]:
        names.update(each.name.value for each in users)
        pending = [each for each in pending if each not in users]
    later = siblings[siblings.index(definition) + 1 :]
    return next(
        (s for s in later if not isinstance(s, Definition) and names & nodes.words(s)), None
    )


def used_from(tree: Tree, node: cst.CSTNode, home: Scope) -> int:
    """The offset from which an outer scope may run the definition that holds a node."""
    around = (each for each in (node, *tree.scopes(node)) if each is not tree.module)
    holder = next((each for each in around if tree.scope(each) is home), None)
    user = first_use(tree, tree.statement(holder)) if holder else None
    return tree.start(user) if user else len(tree.bare)


def require_bound(tree: Tree, name: str, home: Scope, offset: int) -> None:
    """A name, and what the function of that name reads, must have its last value by an offset."""
    pending = [name]
    for each in pending:
        if tree.is_bound_in(home, each, (offset, len(tree.bare))):
            raise NoFixError(f"it reads `{each}`, which is bound later")
        for binding in tree.bindings(home, each):
            definition = tree.parents[binding] if binding is not home else None
            if isinstance(definition, Definition):
                read = (n.value for n in nodes.names_used(definition) if tree.resolve(n) is home)
                pending += [inner for inner in dict.fromkeys(read) if inner not in pending]
