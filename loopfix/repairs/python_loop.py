"""Build an op once, above the Python loop that builds it on every pass."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.context import PythonLoop
from loopfix.facts.events import OpBuilt
from loopfix.facts.queries import leaves
from loopfix.facts.repairs import Candidate, Intent, Visit
from loopfix.repairs import destinations, hoist, style
from loopfix.repairs.choice import NoFixError, sharing
from loopfix.repairs.move import move
from loopfix.source.tree import locate


def repair(sites: list[list[OpBuilt]]) -> Iterator[Candidate]:
    """`sites` holds the events of each op on one line."""
    events = [event for group in sites for event in group]
    first, loop = events[0], min((event.loop for event in events), key=lambda each: each.born)
    if any(event.loop in event.tensor.marks for event in events):
        raise NoFixError("it depends on a value that changes in the loop")
    if len({event.ctx.route(event.site) for event in events}) > len(sites):
        raise NoFixError("it is built by way of several calls")
    visits = [_visit(group[0], loop) for group in sites]
    anchor_site = first.finalized_at[0] if first.finalized_at else loop.site
    tree, node = locate(visits[0].site)
    anchor, statement = (tree.statement(tree.find(site)) for site in (anchor_site, loop.site))
    if not (tree.scope(node) is tree.scope(anchor) is tree.scope(statement)):
        raise NoFixError("it would have to move into another function")
    destination = destinations.before_statement(tree, anchor, None, tree.end(statement))
    if anchor is not statement:
        destination.where = "before the graph is finalized"
    op = style.snake_case(first.tensor.op)
    cargo = hoist.cargo_of(tree, visits, op if op == "saver" else f"{op}_op")
    return sharing(Intent("passes"), move(tree, cargo, destination))


def _visit(event: OpBuilt, loop: PythonLoop) -> Visit:
    """The op, or the call in the loop's own function that only builds and returns it."""
    calls = event.ctx.calls_since(loop.ctx)
    if not calls:
        if event.site.form == "update":
            raise NoFixError("it changes its own operand")
        return Visit(event.site, event.ctx)
    call = calls[0]
    only_builds = list(leaves(call.result)) == [event.tensor] and not call.has_effects
    if not only_builds or not call.site or not call.called_in:
        raise NoFixError("the function that builds it does other work too")
    return Visit(call.site, call.called_in)
