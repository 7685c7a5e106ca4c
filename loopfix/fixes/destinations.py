"""The places in a function or module that code can be hoisted to."""

from __future__ import annotations

import re
from functools import partial

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.values import Instance, Symbol, Unknown
from loopfix.fixes import changes, layout
from loopfix.fixes.choice import NoFixError
from loopfix.fixes.dependencies import Destination, value_of
from loopfix.fixes.tree import Definition, Scope, Tree
from loopfix.source import nodes

# Calls that must come before the first variable, or that change what it starts as.
_SET_UP = re.compile(
    r"\b(?:\w*set_seed|set_random_seed|seed|set_memory_growth|set_visible_devices|set_floatx"
    r"|set_global_policy|set_\w+_device_configuration|(?:en|dis)able_(?:eager_execution|v2_behavior)"
    r"|set_\w+_parallelism_threads|reset_default_graph|clear_session|\w+Strategy)\("
)
# Reading their attributes gives the same at any time.
_STEADY = ("tf", "keras", "np", "numpy", "math", "builtins")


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


def beside_definition(
    tree: Tree, left: cst.CSTNode, anchor: cst.CSTNode, activation: Activation
) -> Destination:
    """In the scope that defines a function, above `anchor`: its def, or its first use."""
    scope = tree.scope(anchor)
    risks = []
    if set_up := _set_up_after(tree, scope, anchor):
        risks.append(f"it would be made before `{set_up})` has run")
    loops = (a for a in tree.ancestors(anchor) if isinstance(a, cst.For | cst.While))
    if any(tree.scope(loop) is scope for loop in loops):
        risks.append("the functions that the Python loop defines would all use the last one made")

    def vet(name: cst.Name, home: Scope) -> list[str]:
        ready_by = tree.start(anchor) if home is scope else used_from(tree, anchor, home)
        check_bound_by(tree, name.value, home, ready_by)
        value, access = value_of(activation, name.value), tree.parents[name]
        is_foreign = isinstance(value, Symbol) and value.name.partition(".")[0] not in _STEADY
        if isinstance(access, cst.Attribute) and (
            is_foreign or isinstance(value, Unknown | Instance)
        ):
            return [f"`{nodes.dotted(access)}` would be read earlier than it is now"]
        return []

    name = f"`{left.name.value}`" if isinstance(left, Definition) else "the lambda"
    return Destination(
        scope,
        layout.indent_of(tree, anchor),
        partial(layout.insert_before, tree, anchor),
        f"outside {name}",
        passed=(tree.start(anchor), tree.end(scope)),
        left=left,
        vet=vet,
        risks=risks,
    )


def _set_up_after(tree: Tree, scope: Scope, anchor: cst.CSTNode) -> str:
    for call in _SET_UP.finditer(tree.bare, *tree.span(scope)):
        may_be_in_function = scope is tree.module and layout.indent_at(tree, call.start())
        if call.start() > tree.start(anchor) or may_be_in_function:
            return call[0]
    return ""


def used_from(tree: Tree, node: cst.CSTNode, home: Scope) -> int:
    """The offset from which an outer scope may run the definition that holds a node."""
    holder = next(each for each in (node, *tree.scopes(node)) if tree.scope(each) is home)
    user = changes.first_use(tree, tree.statement(holder))
    return tree.start(user) if user else len(tree.bare)


def check_bound_by(tree: Tree, name: str, home: Scope, offset: int) -> None:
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
