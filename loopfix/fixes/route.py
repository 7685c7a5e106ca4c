"""What lies between an expression's new place and its old one, and would no longer apply to it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from loopfix.analysis.context import Activation, Context
from loopfix.fixes.tree import Scope, Tree, target_of, value_in
from loopfix.source import nodes
from loopfix.source.chunk import Site

_CONDITIONAL = (
    cst.If, cst.For, cst.While, cst.ExceptHandler, cst.Else, cst.Match, cst.IfExp,
    cst.BooleanOperation, *nodes.COMPREHENSIONS,
)  # fmt: skip
COUNT_CHANGES = "the number of variables could change"


class Spot(NamedTuple):
    """An expression as one trace met it."""

    site: Site
    ctx: Context


def managers_left(ctx: Context, departure: Context) -> Iterator[str]:
    for manager in dict.fromkeys(ctx.managers[len(departure.managers) :]):
        if manager != "init_scope":
            yield f"it would leave `{manager}`"


def risks(tree: Tree, spot: Spot, departure: Context, *, counts: bool) -> Iterator[str]:
    """`counts`: how often the expression is evaluated matters, as it does for a variable."""
    yield from managers_left(spot.ctx, departure)
    if _python_decides(tree, spot, departure):
        if counts:
            yield f"Python decides how often it is made, so {COUNT_CHANGES}"
        elif _reads_data(tree, tree.find(spot.site)):
            yield "it would be computed even where it is now skipped"


def _python_decides(tree: Tree, spot: Spot, departure: Context) -> bool:
    ctx = spot.ctx
    if "test" in ctx.conditions_since(departure):
        return True
    if len(ctx.loops) > len(departure.loops) and not ctx.traced:
        return True
    # A test that this trace could decide may go the other way for another caller.
    calls = ctx.calls_since(departure)
    graph_loops = [
        tree.parents[tree.find(frame.site)]
        for frame in ctx.frames()
        if frame.is_autograph and tree.holds(frame.site)
    ]
    for site in [*(call.site for call in calls[1:] if call.site), spot.site]:
        if tree.holds(site) and not isinstance(site.node, cst.Module) and (calls or graph_loops):
            node = tree.find(site)
            outer = tree.scope(node) if calls else graph_loops[-1]
            if is_conditional(tree, node, outer, graph_loops):
                return True
    return False


def is_conditional(
    tree: Tree, node: cst.CSTNode, outer: cst.CSTNode, graph_loops: Collection[cst.CSTNode] = ()
) -> bool:
    """Whether Python may run a node any number of times but once, each time that `outer` runs."""
    child = node
    for ancestor in tree.ancestors(node):
        if ancestor is outer:
            break
        is_branch = isinstance(ancestor, _CONDITIONAL) and child is not _header(ancestor)
        if is_branch and ancestor not in graph_loops:
            return True
        child = ancestor
    if not isinstance(outer, cst.FunctionDef):
        return False
    return any(
        isinstance(each, cst.Return | cst.Continue | cst.Break)
        and tree.end(each) <= tree.start(node)
        for each in nodes.walk(outer.body, nested=False)
    )


def _header(node: cst.CSTNode) -> cst.CSTNode | None:
    """The part of a branch or loop that is evaluated exactly once."""
    if isinstance(node, cst.If | cst.IfExp):
        return node.test
    return node.iter if isinstance(node, cst.For) else None


def _reads_data(tree: Tree, node: cst.CSTNode, depth: int = 4) -> bool:
    """Whether an expression reads more than modules and constants, and so might fail elsewhere."""
    for name in nodes.names_used(node):
        scope = tree.resolve(name)
        if not isinstance(scope, Scope) or not (bound := tree.bindings(scope, name.value)):
            continue
        if bound[0] is scope:
            return True
        if isinstance(tree.statement(bound[0]), cst.Import | cst.ImportFrom):
            continue
        assignment = tree.sole_assignment(scope, name.value)
        value = assignment.value if assignment else None
        if not value or not depth or "None" in nodes.words(value):
            return True
        if _reads_data(tree, value, depth - 1):
            return True
    return False


def sharing(tree: Tree, calls: Sequence[Activation]) -> Iterator[str]:
    """The first function on the way that something else uses too."""
    for call in calls:
        site = Site(call.function.chunk, call.function.node) if call.function else None
        if site and tree.holds(site):
            name, uses = _uses(tree, tree.find(site))
            if uses > 1:
                yield f"`{name}` is used in several places, which would share one copy"
                return


def _uses(tree: Tree, function: cst.CSTNode) -> tuple[str, int]:
    """A function's name, and how often its file mentions it."""
    scope, statement = tree.scope(function), tree.statement(function)
    if isinstance(function, cst.FunctionDef):
        name = function.name.value
    elif value_in(statement) is function:
        name = nodes.dotted(target_of(statement))
    else:
        return "", 0
    if isinstance(scope, cst.ClassDef):
        return name, len(re.findall(rf"\.{name}\b", tree.code(scope))) * (name != "__call__")
    return name, len(tree.references(scope, name))
