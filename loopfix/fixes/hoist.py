"""Hoist a variable or a constant out of every frame, and out of a traced function if need be."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import libcst as cst

from loopfix.analysis import api
from loopfix.analysis.context import Activation, Context
from loopfix.analysis.values import Instance, Scope, Tensor
from loopfix.core.findings import Fix
from loopfix.fixes import attributes, changes, destinations, route, style
from loopfix.fixes.choice import NoFixError, best, with_risks
from loopfix.fixes.dependencies import Destination
from loopfix.fixes.move import Cargo, move
from loopfix.fixes.route import Spot
from loopfix.fixes.tree import Tree, locate
from loopfix.source.chunk import Site

_EXPORTS = re.compile(
    r"saved_model\.save|\.export\(|TFLiteConverter|ExportArchive|\bsave\(.*signatures"
)
_APART = "its function is defined apart from the loop"

# Adapts cargo to the instance whose `__init__` it is bound for.
Dress = Callable[[Tree, Cargo, Destination, Instance], Cargo]


def cargo_of(tree: Tree, spots: Sequence[Spot], wish: str) -> list[Cargo]:
    by_node = {tree.find(spot.site): spot for spot in spots}
    return [Cargo(node, spot.ctx.activation, wish) for node, spot in by_node.items()]


def _moved(tree: Tree, cargo: list[Cargo], destination: Destination) -> Fix:
    left = destination.left
    if left and not all(tree.is_within(each.node, left) for each in cargo):
        raise NoFixError("it is made from several functions")
    return move(tree, cargo, destination)


def constant(tensor: Tensor) -> Fix:
    spots, wish = [Spot(tensor.site, tensor.ctx)], style.snake_case(tensor.op)
    return out_of_frames(spots, wish, counts=False)


def out_of_frames(spots: Sequence[Spot], wish: str, *, counts: bool) -> Fix:
    """Move to just before the outermost frame. `counts`: how often it is made matters."""
    tree, node = locate(spots[0].site)
    departure, running = _departure(spots[0].ctx)
    loop = tree.find(running)
    anchor = tree.statement(loop)
    scope = tree.scope(anchor)
    if not tree.is_within(node, scope):
        raise NoFixError(_APART)
    inner = [
        each for each in tree.scopes(node) if each is not scope and tree.is_within(each, scope)
    ]
    left = inner[-1] if inner else None
    if isinstance(left, cst.ClassDef) or not _is_put_to_use_in(tree, left, scope):
        raise NoFixError(_APART)
    if any(frame.api in api.PRIMED_LOOPS for frame in spots[0].ctx.frames()):
        raise NoFixError("TensorFlow calls this code before the loop too")
    risks = [risk for spot in spots for risk in route.risks(tree, spot, departure, counts=counts)]
    if tree.scope(loop) is not scope:
        risks.append("it would leave the lambda that runs the loop, whose calls would share it")
    elif counts and route.is_conditional(tree, loop, anchor):
        risks.append(f"its statement may not run the loop exactly once, so {route.COUNT_CHANGES}")
    if left and (counts or isinstance(left, cst.FunctionDef)):
        risks += route.sharing(tree, spots[0].ctx.calls_since(departure))
    destination = destinations.before_statement(tree, anchor, left)
    return with_risks(_moved(tree, cargo_of(tree, spots, wish), destination), risks)


def _departure(ctx: Context) -> tuple[Context, Site]:
    """The nearest code outside every frame whose names the moved code could use, and its call."""
    visible = set()
    scope: Scope | None = ctx.activation.scope
    while scope:
        visible.add(scope)
        scope = scope.parent
    outermost = ctx.frames()[-1]
    departure, running = outermost.ctx, outermost.site
    while departure.activation.scope not in visible:
        caller, site = departure.activation.called_in, departure.activation.site
        if not caller or not site or (caller.assumed and not caller.activation.function):
            raise NoFixError(_APART)
        departure, running = caller, site
    return departure, running


def _is_put_to_use_in(tree: Tree, function: cst.CSTNode | None, scope: cst.CSTNode) -> bool:
    """A module's function that other functions use may run when no loop of the module has."""
    if not isinstance(function, cst.FunctionDef) or scope is not tree.module:
        return True
    users = map(tree.scope, tree.references(tree.module, function.name.value))
    return all(user is scope or isinstance(user, cst.Lambda) for user in users)


def out_of_function(
    spots: Sequence[Spot], wish: str, start: Context, *, counts: bool, dress: Dress | None = None
) -> Fix:
    """Move to `__init__`, or beside the outermost function entered since `start`."""
    tree, node = locate(spots[0].site)
    calls = spots[0].ctx.calls_since(start)
    enclosing = list(tree.scopes(node))
    holder = next((call for call in calls if _definition(tree, call) in enclosing), None)
    left = _definition(tree, holder) if holder else None
    if not holder or not left:
        return out_of_frames(spots, wish, counts=counts)
    risks = [risk for spot in spots for risk in route.risks(tree, spot, start, counts=counts)]
    if counts:
        # The traced function itself is expected to be called from several places.
        entry = holder if _is_entry(holder, calls) else calls[0]
        risks += route.sharing(tree, [call for call in calls[1:] if call is not entry])
    cargo = cargo_of(tree, spots, wish)
    beside = partial(_beside, tree, cargo, left, calls, start, counts)
    if not isinstance(tree.scope(left), cst.ClassDef) or not isinstance(left, cst.FunctionDef):
        return with_risks(beside(), risks)
    if not isinstance(holder.receiver, Instance):
        return with_risks(beside(), risks)  # a static or class method
    if not counts:
        risks.append("it would become an attribute, which a module or layer tracks and saves")
    runs = [
        c for spot in spots for c in spot.ctx.activation.chain() if _definition(tree, c) is left
    ]
    destination = attributes.in_initializer(tree, left, [holder, *runs])
    if dress:
        cargo = [dress(tree, each, destination, holder.receiver) for each in cargo]
    return with_risks(_moved(tree, cargo, destination), risks)


def _beside(
    tree: Tree,
    cargo: list[Cargo],
    left: cst.CSTNode,
    calls: Sequence[Activation],
    start: Context,
    counts: bool,
) -> Fix:
    """Above the definition; or above its first use, if set-up code lies between."""
    while isinstance(tree.scope(left), cst.ClassDef):
        left = tree.scope(left)
    definition = tree.statement(left)
    anchors = dict.fromkeys([definition, changes.first_use(tree, definition) or definition])

    def attempt(anchor: cst.CSTNode) -> Fix:
        destination = destinations.beside_definition(tree, left, anchor, cargo[0].activation)
        return _moved(tree, cargo, destination)

    fix = best(partial(attempt, anchor) for anchor in anchors)
    return with_risks(fix, _unowned_risks(tree, left, calls, start)) if counts else fix


def _unowned_risks(
    tree: Tree, left: cst.CSTNode, calls: Sequence[Activation], start: Context
) -> Iterator[str]:
    """What goes wrong with a variable that no object holds."""
    if any(isinstance(c.receiver, Instance) and c.function and c.function.owner for c in calls):
        yield "all instances would share it, and none would track it"
    if _EXPORTS.search(tree.bare) or _EXPORTS.search(start.activation.chunk.source.text):
        yield "a SavedModel export fails until an exported object holds it"
    if start.managers and tree.scope(left) is tree.module:
        yield f"it would leave `{start.managers[-1]}`"


def _definition(tree: Tree, call: Activation) -> cst.CSTNode | None:
    """The def or lambda that a call runs, if it is in this file."""
    site = Site(call.function.chunk, call.function.node) if call.function else None
    return tree.find(site) if site and tree.holds(site) else None


def _is_entry(call: Activation, calls: Sequence[Activation]) -> bool:
    """Whether only decorators' wrappers lie between the trace's start and a call."""
    above = [each.function for each in calls[: calls.index(call)]]
    return all(each and isinstance(each.node.params.star_arg, cst.Param) for each in above)
