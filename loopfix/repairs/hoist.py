"""Hoist a variable or a constant out of every frame, and out of a traced function if need be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.context import Activation, Context, Frame
from loopfix.facts.repairs import Candidate, Intent, MisplacedConstant, Visit
from loopfix.facts.values import Instance, Scope
from loopfix.repairs import attributes, build_method, destinations, style
from loopfix.repairs.choice import NoFixError, in_turn, or_else, sharing
from loopfix.repairs.dependencies import Destination
from loopfix.repairs.move import Cargo, move
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate

_ALWAYS_SET = "it is stored exactly once, however often its loop or branch runs"
_APART = "its function is defined apart from the loop"

# Adapts cargo to the instance that it is bound for.
Adapt = Callable[[Tree, Cargo, Destination, Instance], Cargo]


def cargo_of(tree: Tree, visits: Sequence[Visit], wish: str) -> list[Cargo]:
    found = dict.fromkeys(tree.find(visit.site) for visit in visits)
    for node in found:
        # A decorator, or the setter behind an assignment, may make it too.
        parent = tree.parents[node]
        is_value = isinstance(node, cst.BaseExpression) and node not in nodes.own_targets(parent)
        if not is_value or isinstance(parent, cst.Decorator):
            raise NoFixError("no expression of its own makes it")
    return [Cargo(node, wish) for node in found]


def outermost_frame(ctx: Context) -> Frame:
    if not ctx.frame:
        raise NoFixError("there is no place outside the traced code to move it to")
    return ctx.frames()[-1]


def _moved(tree: Tree, cargo: list[Cargo], destination: Destination) -> Iterator[Candidate]:
    home = destination.left or destination.scope
    if not all(tree.is_within(each.node, home) for each in cargo):
        raise NoFixError("it is made from several functions")
    return move(tree, cargo, destination)


def constant(mistake: MisplacedConstant) -> Iterator[Candidate]:
    tensor = mistake.tensor
    visits, wish = [Visit(tensor.site, tensor.ctx)], style.snake_case(tensor.op)
    for each in sharing(Intent("passes"), out_of_frames(visits, wish)):
        changes = _ALWAYS_SET if mistake.is_a_flag else each.intent.changes
        yield each._replace(intent=each.intent._replace(changes=changes))


def out_of_frames(visits: Sequence[Visit], wish: str) -> Iterator[Candidate]:
    """Move to just before the outermost frame."""
    departure = _departure(visits[0].ctx)  # it may refuse, which spares a parse of the whole file
    tree, node = locate(visits[0].site)
    anchor = tree.statement(tree.find(departure))
    scope = tree.scope(anchor)
    if not tree.is_within(node, scope):
        raise NoFixError(_APART)
    inner = [
        each for each in tree.scopes(node) if each is not scope and tree.is_within(each, scope)
    ]
    left = inner[-1] if inner else None
    if isinstance(left, cst.ClassDef) or not _is_put_to_use_in(tree, left, scope):
        raise NoFixError(_APART)
    destination = destinations.before_statement(tree, anchor, left)
    return _moved(tree, cargo_of(tree, visits, wish), destination)


def _departure(ctx: Context) -> Site:
    """The nearest call outside every frame, in code whose names the moved code could use."""
    visible = set()
    scope: Scope | None = ctx.activation.scope
    while scope:
        visible.add(scope)
        scope = scope.parent
    outermost = outermost_frame(ctx)
    departure, running = outermost.ctx, outermost.site
    while departure.activation.scope not in visible:
        caller, site = departure.activation.called_in, departure.activation.site
        if not caller or not site or (caller.assumed and not caller.activation.function):
            raise NoFixError(_APART)
        departure, running = caller, site
    return running


def _is_put_to_use_in(tree: Tree, function: cst.CSTNode | None, scope: cst.CSTNode) -> bool:
    """A module's function that other functions use may run when no loop of the module has."""
    if not isinstance(function, cst.FunctionDef) or scope is not tree.module:
        return True
    users = map(tree.scope, tree.references(tree.module, function.name.value))
    return all(user is scope or isinstance(user, cst.Lambda) for user in users)


def out_of_function(
    visits: Sequence[Visit],
    wish: str,
    start: Context,
    adapt: Adapt = lambda _, cargo, *__: cargo,
    prepare: Callable[[Tree, Cargo], Cargo] = lambda _, cargo: cargo,
    may_build: bool = True,
) -> Iterator[Candidate]:
    """Move to `__init__`, or beside the outermost function entered since `start`."""
    tree, node = locate(visits[0].site)
    enclosing = list(tree.scopes(node))
    calls = visits[0].ctx.calls_since(start)
    holder = next((call for call in calls if _definition(tree, call) in enclosing), None)
    left = _definition(tree, holder) if holder else None
    if not holder or not left:
        return out_of_frames(visits, wish)
    cargo = [prepare(tree, each) for each in cargo_of(tree, visits, wish)]
    if not isinstance(tree.scope(left), cst.ClassDef) or not isinstance(left, cst.FunctionDef):
        return _beside(tree, cargo, left)
    if not isinstance(holder.receiver, Instance):
        return _beside(tree, cargo, left)  # a static or class method
    runs = [
        c for each in visits for c in each.ctx.activation.chain() if _definition(tree, c) is left
    ]

    def into(method: Callable[..., Destination], owner: Instance) -> Iterator[Candidate]:
        destination = method(tree, left, [holder, *runs])
        return _moved(tree, [adapt(tree, each, destination, owner) for each in cargo], destination)

    usual = partial(into, attributes.in_initializer, holder.receiver)
    other = partial(into, build_method.in_build, holder.receiver)
    return or_else(usual, other) if may_build else usual()


def _beside(tree: Tree, cargo: list[Cargo], left: cst.CSTNode) -> Iterator[Candidate]:
    """Above the definition; then above its first use, as set-up code may lie between."""
    while isinstance(tree.scope(left), cst.ClassDef):
        left = tree.scope(left)
    definition = tree.statement(left)
    anchors = dict.fromkeys([definition, destinations.first_use(tree, definition) or definition])
    places = (destinations.beside_definition(tree, left, anchor) for anchor in anchors)
    return in_turn(partial(_moved, tree, cargo, place) for place in places)


def _definition(tree: Tree, call: Activation) -> cst.CSTNode | None:
    """The def or lambda that a call runs, if it is in this file."""
    function = call.function
    return tree.find(function.site) if function and tree.holds(function.site) else None
