"""Build an op once, above the Python loop that builds it on every pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

import libcst as cst

from loopfix.analysis import api
from loopfix.analysis.context import PythonLoop
from loopfix.analysis.events import OpBuilt
from loopfix.analysis.values import RANDOM, Tensor, is_none, leaves
from loopfix.core.findings import Fix
from loopfix.fixes import destinations, hoist, route, style
from loopfix.fixes.choice import NoFixError, with_risks
from loopfix.fixes.move import move
from loopfix.fixes.route import Spot
from loopfix.fixes.tree import Tree, locate, target_of
from loopfix.source import nodes

_NEW_ITERATOR = re.compile(r"make_\w+_iterator\(")
_RUNS = ("run", "eval")


def fix(sites: list[list[OpBuilt]]) -> Fix:
    """`sites` holds the events of each op on one line."""
    events = [event for group in sites for event in group]
    first, loop = events[0], min((event.loop for event in events), key=lambda each: each.born)
    if any(event.loop in event.tensor.marks for event in events):
        raise NoFixError("it depends on a value that changes in the loop")
    if len({event.ctx.route(event.site) for event in events}) > len(sites):
        raise NoFixError("it is built by way of several calls")
    spots = [_spot(group[0], loop) for group in sites]
    anchor_site, departure = first.finalized_at or (loop.site, loop.ctx)
    tree, node = locate(spots[0].site)
    anchor, statement = (tree.statement(tree.find(site)) for site in (anchor_site, loop.site))
    if not (tree.scope(node) is tree.scope(anchor) is tree.scope(statement)):
        raise NoFixError("it would have to move into another function")
    destination = destinations.before_statement(tree, anchor, None, tree.end(statement))
    if anchor is not statement:
        destination.where = "before the graph is finalized"
    op = style.snake_case(first.tensor.op)
    hoisted = move(
        tree, hoist.cargo_of(tree, spots, op if op == "saver" else f"{op}_op"), destination
    )
    risks = list(route.managers_left(spots[0].ctx, departure))
    for group, spot in zip(sites, spots, strict=True):
        risks += _state_risks(tree, group[0], tree.find(spot.site), statement)
        if _is_guarded(tree, tree.find(spot.site), statement):
            risks.append("it would be built even where a test now skips it")
    if any(_NEW_ITERATOR.search(edit.text) for edit in hoisted.edits):
        risks.append("the iterator would no longer start afresh on each pass")
    return with_risks(hoisted, risks)


def _is_guarded(tree: Tree, node: cst.CSTNode, loop: cst.CSTNode) -> bool:
    """Whether a test that is not about the pass's number decides if a node is reached."""
    exits = [
        each
        for each in nodes.walk(loop, nested=False)
        if isinstance(each, cst.Continue | cst.Return) and tree.end(each) <= tree.start(node)
    ]
    counters = {nodes.dotted(target) for target in nodes.targets(loop)}
    return any(
        isinstance(each, cst.ExceptHandler)
        or (isinstance(each, cst.If | cst.IfExp) and not _is_schedule(each.test, counters))
        for start in [node, *exits]
        for each in takewhile(lambda ancestor: ancestor is not loop, tree.ancestors(start))
    )


def _is_schedule(test: cst.CSTNode, counters: set[str]) -> bool:
    """Such as `step % every == 0`."""
    is_one_test = not any(isinstance(each, cst.BooleanOperation) for each in nodes.walk(test))
    return is_one_test and is_periodic(test) and bool(counters & nodes.words(test))


def is_periodic(test: cst.CSTNode) -> bool:
    return any(
        isinstance(each, cst.BinaryOperation) and isinstance(each.operator, cst.Modulo)
        for each in nodes.walk(test)
    )


def _spot(event: OpBuilt, loop: PythonLoop) -> Spot:
    """The op, or the call in the loop's own function that only builds and returns it."""
    calls = event.ctx.calls_since(loop.ctx)
    if not calls:
        if isinstance(event.site.node, cst.AugAssign):
            raise NoFixError("it changes its own operand")
        return Spot(event.site, event.ctx)
    call = calls[0]
    only_builds = list(leaves(call.result)) == [event.tensor] and not call.has_effects
    if not only_builds or not call.site or not call.called_in:
        raise NoFixError("the function that builds it does other work too")
    return Spot(call.site, call.called_in)


def _state_risks(tree: Tree, event: OpBuilt, node: cst.CSTNode, loop: cst.CSTNode) -> Iterator[str]:
    """A new op on each pass has state of its own, which one op for all passes has not."""
    tensor, built = event.tensor, _built_in(event.tensor, event.loop)
    if any(each.takes_array for each in built):
        yield "it copies an array or other data, which may change between passes"
    if event.loop.adds_to_collections:
        yield "it may gather from a collection that the loop adds to"
    draws = any(RANDOM in each.marks for each in built)
    if draws and "seed" in tree.source.text:
        yield "a seeded random op would give other numbers"
    acts = any(
        each.op in api.ASSIGNMENTS or each.op in ("get_next", "py_function") for each in built
    )
    if (draws or acts) and not _is_run_alone(tree, node):
        yield "where one `run` needs it several times, it would be evaluated only once"
    if any(each.op == "get_next" for each in built) and _is_in_helper_with_iterator(event):
        yield "the iterator would no longer start afresh on each pass"
    if tensor.op == "Saver" and _keeps_few(tensor) and _saves_many(loop):
        yield "one `Saver` deletes its older checkpoints, unless it has `max_to_keep=None`"


def _built_in(tensor: Tensor, loop: PythonLoop) -> list[Tensor]:
    """An op, and those of the same pass that feed it."""
    built = [tensor]
    for each in built:
        built += [i for i in each.inputs if i.born > loop.born and i not in built]
    return built


def _is_in_helper_with_iterator(event: OpBuilt) -> bool:
    functions = (call.function for call in event.ctx.calls_since(event.loop.ctx))
    words = (word for each in functions if each for word in nodes.words(each.node))
    return any(_NEW_ITERATOR.match(f"{word}(") for word in words)


def _is_run_alone(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether each op that a node builds goes straight to a `run`, and is not collected first."""
    for ancestor in tree.ancestors(node):
        if isinstance(ancestor, cst.Call) and isinstance(ancestor.func, cst.Attribute):
            if ancestor.func.attr.value in _RUNS:
                return True
        elif isinstance(ancestor, cst.BaseComp | cst.Lambda | cst.BaseSmallStatement):
            break
    statement, scope = tree.statement(node), tree.scope(node)
    target = target_of(statement)
    if not isinstance(target, cst.Name) or route.is_conditional(tree, node, statement):
        return False
    later = [
        each for each in tree.references(scope, target.value) if tree.start(each) > tree.end(node)
    ]
    is_sole = tree.sole_assignment(scope, target.value) is statement
    return is_sole and all(_is_run_alone(tree, reference) for reference in later)


def _keeps_few(saver: Tensor) -> bool:
    given = saver.args.keywords.get("max_to_keep") if saver.args else None
    return given is None or not is_none(given)


def _saves_many(loop: cst.CSTNode) -> bool:
    """Whether a loop may save under a new file name on each pass."""
    changing = {nodes.dotted(target) for target in nodes.targets(loop)}
    return any(
        len(call.args) > 2 or any(changing & nodes.words(each) for each in call.args[1:])
        for call in nodes.walk(loop)
        if isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute)
        if call.func.attr.value == "save"
    )
