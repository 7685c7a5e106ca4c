"""Hoist a variable or a constant out of every frame, and out of a traced function if need be."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from loopfix.analysis.context import Activation, Context
from loopfix.analysis.values import Instance
from loopfix.fixes import destinations
from loopfix.fixes.move import Cargo, Destination, Move
from loopfix.fixes.tree import NoFixError, Tree, locate
from loopfix.model import Fix
from loopfix.source import nodes
from loopfix.source.chunk import Site

_CONDITIONAL = (
    cst.If, cst.For, cst.While, cst.ExceptHandler, cst.Match, cst.IfExp, cst.BooleanOperation,
    *nodes.COMPREHENSIONS,
)  # fmt: skip
_EXPORTS = re.compile(
    r"saved_model\.save|\.export\(|TFLiteConverter|ExportArchive|\bsave\(.*signatures"
)
COUNT_CHANGES = "the number of variables could change"


class Spot(NamedTuple):
    """An expression as one trace met it."""

    site: Site
    ctx: Context


Dress = Callable[[Tree, Cargo, Destination, Activation, list[str]], None]


def best(attempts: Sequence[Callable[[], Fix]]) -> Fix:
    """The first safe fix, else the first unsafe one. Raises the first reason if there is none."""
    unsafe, refusal = None, None
    for attempt in attempts:
        try:
            fix = attempt()
        except NoFixError as error:
            refusal = refusal or error
            continue
        if fix.safe:
            return fix
        unsafe = unsafe or fix
    if unsafe:
        return unsafe
    raise refusal or NoFixError("no repair is known for it")


def out_of_frames(spots: Sequence[Spot], wish: str, *, counts: bool) -> Fix:
    """Move to just before the outermost frame. `counts`: how often it is made matters."""
    spot = spots[0]
    tree, node = locate(spot.site)
    home, departure, running = _departure(spot.ctx)
    anchor_node = tree.find(running)
    scope = tree.scope(anchor_node)
    if not tree.is_within(node, scope):
        raise NoFixError("the code around the loop cannot see into its body")
    inner = [
        each for each in tree.scopes(node) if each is not scope and tree.is_within(each, scope)
    ]
    left = inner[-1] if inner else None
    if isinstance(left, cst.ClassDef) or (left and not _is_passed_here(tree, left, scope)):
        raise NoFixError("its function is defined apart from the loop")
    anchor = tree.statement(anchor_node)
    risks = [risk for each in spots for risk in _on_the_way(tree, each, departure, counts)]
    if _conditional_within(tree, anchor_node, anchor):
        risks.append(f"the loop does not run exactly once in its statement, so {COUNT_CHANGES}")
    if inner and (shared := _shared_function(tree, spot.ctx.calls_since(departure))):
        if counts or isinstance(left, cst.FunctionDef):
            risks.append(f"`{shared}` is used in several places, which would share one copy")
    destination = destinations.before_statement(tree, anchor, left)
    return _fix(tree, spots, destination, wish, risks, "before the loop")


def _departure(ctx: Context) -> tuple[Activation, Context, Site]:
    """The nearest code outside every frame whose names the moved code could use."""
    outermost = ctx.frames()[-1]
    visible = set()
    scope = ctx.activation.scope
    while scope:
        visible.add(scope)
        scope = scope.parent  # type: ignore[assignment]
    departure, running = outermost.ctx, outermost.site
    while departure.activation.scope not in visible:
        call = departure.activation
        if (
            not call.called_in
            or not call.site
            or call.called_in.activation.function is None
            and call.called_in.assumed
        ):
            raise NoFixError("its function is defined apart from the loop")
        departure, running = call.called_in, call.site
    return departure.activation, departure, running


def _is_passed_here(tree: Tree, function: cst.CSTNode, scope: cst.CSTNode) -> bool:
    """Whether the scope that defines a function is also the one that puts it to use."""
    if not isinstance(function, cst.FunctionDef):
        return True
    references = tree.references(tree.scope(function), function.name.value)
    is_nested = scope is not tree.module
    return is_nested or all(
        tree.scope(each) is scope or isinstance(tree.scope(each), cst.Lambda) for each in references
    )


def _conditional_within(
    tree: Tree, node: cst.CSTNode, outer: cst.CSTNode, graph_loops: Sequence[cst.CSTNode] = ()
) -> bool:
    """Whether Python may run a node any number of times but once, each time that `outer` runs."""
    child = node
    for ancestor in tree.ancestors(node):
        if ancestor is outer:
            break
        is_header = child is getattr(ancestor, "test", None) or child is getattr(
            ancestor, "iter", None
        )
        if isinstance(ancestor, _CONDITIONAL) and not is_header and ancestor not in graph_loops:
            return True
        child = ancestor
    if not isinstance(outer, cst.FunctionDef):
        return False
    start = tree.span(node)[0]
    return any(
        isinstance(each, cst.Return | cst.Continue | cst.Break) and tree.span(each)[1] <= start
        for each in nodes.walk(outer.body, nested=False)
    )


def _on_the_way(tree: Tree, spot: Spot, departure: Context, counts: bool) -> Iterator[str]:
    """What lies between the new place and the old one that the code would no longer be under."""
    ctx = spot.ctx
    for manager in dict.fromkeys(ctx.managers[len(departure.managers) :]):
        if manager != "init_scope":
            yield f"it would leave `{manager}`"
    calls = ctx.calls_since(departure)
    sites = [*(call.site for call in calls[1:] if call.site), spot.site]
    graph_loops = [
        tree.parents[tree.find(frame.site)]
        for frame in ctx.frames()
        if frame.is_autograph and frame.site.chunk.source is tree.source
    ]
    conditional = len(ctx.loops) > len(departure.loops) and not ctx.traced
    for site in sites:
        if site.chunk.source is tree.source and not isinstance(site.node, cst.Module):
            node = tree.find(site)
            outer = tree.scope(node) if calls else graph_loops[-1] if graph_loops else node
            conditional |= outer is not node and _conditional_within(tree, node, outer, graph_loops)
    if conditional or "test" in ctx.conditions_since(departure):
        if counts:
            yield f"Python decides how often it is made, so {COUNT_CHANGES}"
        elif _reads_data(spot.site.node):
            yield "it would be computed even where it is now skipped"


def _reads_data(node: cst.CSTNode) -> bool:
    """Whether an expression reads any name beside those of the modules that it calls into."""
    called = {
        nodes.dotted(n).partition(".")[0] for n in nodes.walk(node) if isinstance(n, cst.Attribute)
    }
    return any(name.value not in called or name.value == "self" for name in nodes.names_used(node))


def _shared_function(tree: Tree, calls: Sequence[Activation]) -> str:
    """A function on the way that something else uses too."""
    for call in calls:
        function = call.function
        if not function or function.chunk.source is not tree.source:
            continue
        node = tree.find(Site(function.chunk, function.node))
        name = function.name
        if isinstance(node, cst.Lambda):
            target = getattr(tree.statement(node), "targets", None)
            is_named = target and getattr(tree.statement(node), "value", None) is node
            if not is_named:
                continue
            name = nodes.dotted(target[0].target)  # type: ignore[index]
        if function.owner:
            uses = (
                len(re.findall(rf"\.{name}\b", tree.code(tree.scope(node))))
                if name != "__call__"
                else 0
            )
        else:
            uses = len(tree.references(tree.scope(node), name))
        if uses > 1:
            return name
    return ""


def out_of_function(
    spots: Sequence[Spot], wish: str, start: Context, *, counts: bool, dress: Dress | None = None
) -> Fix:
    """Move to `__init__`, or beside the outermost function entered since `start`."""
    spot = spots[0]
    tree, node = locate(spot.site)
    calls = spot.ctx.calls_since(start)
    enclosing = list(tree.scopes(node))
    held = [
        (call, found)
        for call in calls
        if call.function and call.function.chunk.source is tree.source
        if (found := tree.find(Site(call.function.chunk, call.function.node))) in enclosing
    ]
    if not held:
        return out_of_frames(spots, wish, counts=counts)
    call, left = held[0]
    common = [risk for each in spots for risk in _on_the_way(tree, each, start, counts)]
    if counts and (
        shared := _shared_function(
            tree,
            [c for c in calls if c is not calls[0] and (c is not call or not _is_entry(c, calls))],
        )
    ):
        if len(spots) == 1:
            common.append(f"`{shared}` is used in several places, which would share one copy")

    def attempt(find: Callable[[list[str]], Destination], where: str) -> Fix:
        risks = list(common)
        return _fix(tree, spots, find(risks), wish, risks, where, dress, call)

    if isinstance(tree.scope(left), cst.ClassDef) and isinstance(left, cst.FunctionDef):
        method = left
        if not counts:
            common.append("it would become an attribute, which a module or layer tracks and saves")
        return attempt(
            lambda risks: destinations.in_initializer(tree, method, call, risks), "in `__init__`"
        )
    if counts and any(
        isinstance(each.receiver, Instance) and each.function and each.function.owner
        for each in calls
    ):
        common.append("all instances would share it, and none would track it")
    if counts and _EXPORTS.search(tree.bare + start.activation.chunk.source.text):
        common.append("a SavedModel export fails until an exported object holds it")
    if counts and start.managers and tree.scope(left) is tree.module:
        common.append(f"it would leave `{start.managers[-1]}`")
    definition = tree.statement(left)
    name = left.name.value if isinstance(left, cst.FunctionDef) else "lambda"
    anchors = [definition]
    user = destinations.first_use(tree, definition)
    if user and user is not definition:
        anchors.append(user)
    return best([
        lambda anchor=anchor: attempt(  # type: ignore[misc]
            lambda risks: destinations.beside_definition(tree, left, anchor, spot.ctx.activation, risks),
            f"outside `{name}`",
        )
        for anchor in anchors
    ])  # fmt: skip


def _is_entry(call: Activation, calls: Sequence[Activation]) -> bool:
    """Whether only decorators' wrappers lie between the trace's start and a call."""
    above = calls[: calls.index(call)]
    return all(
        each.function and isinstance(each.function.node.params.star_arg, cst.Param)
        for each in above
    )


def _fix(
    tree: Tree,
    spots: Sequence[Spot],
    destination: Destination,
    wish: str,
    risks: list[str],
    where: str,
    dress: Dress | None = None,
    holder: Activation | None = None,
) -> Fix:
    cargo = {tree.find(spot.site): spot for spot in spots}
    loads = [Cargo(node, spot.ctx.activation, wish) for node, spot in cargo.items()]
    left = destination.left
    if left and not all(tree.is_within(load.node, left) for load in loads):
        raise NoFixError("it is made from several functions")
    for load in loads if dress and holder else []:
        dress(tree, load, destination, holder, risks)  # type: ignore[misc, arg-type]
    move = Move(tree, destination)
    edits = move.plan(loads)
    names = ", ".join(f"`{name}`" for name in move.names)
    risk = "; ".join(dict.fromkeys([*risks, *move.risks]))
    return Fix(f"create {names} {where}", tuple(edits), risk, tuple(move.claims))


def out_of_python_loop(spots: Sequence[Spot], wish: str, anchor_site: Site, loop_site: Site) -> Fix:
    """Move above a Python loop, or above the earlier statement that finalizes the graph."""
    tree, node = locate(spots[0].site)
    anchor, loop = tree.statement(tree.find(anchor_site)), tree.statement(tree.find(loop_site))
    if not (tree.scope(node) is tree.scope(anchor) is tree.scope(loop)):
        raise NoFixError("it is built in another function than the one that must build it")
    destination = destinations.before_statement(tree, anchor, None, tree.span(loop)[1])
    where = "before the loop" if anchor is loop else "before the graph is finalized"
    return _fix(tree, spots, destination, wish, [], where)


def with_risk(fix: Fix, *risks: str) -> Fix:
    return fix._replace(risk="; ".join(dict.fromkeys(filter(None, [fix.risk, *risks]))))


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"\W|^\d", "_", words, flags=re.ASCII).lower().strip("_") or "value"
