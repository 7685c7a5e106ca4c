"""Make an op or an object once, above the Python loop that makes it on every pass."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from loopfix.facts.context import PythonLoop
from loopfix.facts.events import OpBuilt, VariableMade
from loopfix.facts.queries import is_plain, leaves
from loopfix.facts.repairs import Candidate, Intent, Visit
from loopfix.facts.values import Tensor, Variable
from loopfix.repairs import destinations, hoist, layout, style
from loopfix.repairs.choice import NoFixError, sharing
from loopfix.repairs.move import move
from loopfix.source import nodes
from loopfix.source.tree import Tree, locate, target_of, value_in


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
    cargo = [
        each._replace(node=_whole(tree, each.node), wish=_wish(tree, each.node, group[0].tensor))
        for each, group in zip(hoist.cargo_of(tree, visits, ""), sites, strict=False)
    ]
    if any(isinstance(each.node, cst.ListComp) for each in cargo):
        destination.changes = "the list is built once, for the items that there are before the loop"
    return sharing(Intent("passes"), move(tree, cargo, destination))


def lasting(event: VariableMade) -> Iterator[Candidate]:
    """What is trained must outlast the epochs too, where a metric is for one of them."""
    tree, node = locate(event.site)
    loops = [tree.find(each.site) for each in event.ctx.loops if tree.holds(each.site)]
    *outer, loop = (each for each in loops if tree.scope(each) is tree.scope(node))
    while outer and event.maker.kind != "metric" and _only_repeats(tree, outer[-1], loop):
        loop = outer.pop()
    destination = destinations.before_statement(tree, loop, None)
    destination.changes = "it keeps its state from pass to pass, so the results change"
    return move(tree, hoist.cargo_of(tree, [Visit(event.site, event.ctx)], ""), destination)


def _only_repeats(tree: Tree, loop: cst.CSTNode, inner: cst.CSTNode) -> bool:
    """Whether it counts epochs, and makes nothing anew that the inner loop trains."""
    header = tree.text(loop).partition("\n")[0].lower()
    trained = nodes.words_given_to(inner, "gradient", 1)
    made = {nodes.dotted(each) for each in nodes.targets(loop) if not tree.is_within(each, inner)}
    return "epoch" in header and "range(" in header and trained.isdisjoint(made)


def _whole(tree: Tree, node: cst.CSTNode) -> cst.CSTNode:
    """A list that is made of an op for each item moves as one."""
    parent = tree.parents[node]
    return parent if isinstance(parent, cst.ListComp) and parent.elt is node else node


def _wish(tree: Tree, node: cst.CSTNode, op: Tensor) -> str:
    """After the name that its value gets, or else after what it does, and to what."""
    statement, kind = tree.statement(node), style.snake_case(op.op)
    run, target = value_in(statement), nodes.dotted(target_of(statement))
    is_fetched = isinstance(run, cst.Call) and node in (
        getattr(run.func, "value", None),
        *(each.value for each in run.args[:1] if nodes.dotted(run.func).endswith(".run")),
    )
    wishes = [f"{target}_op"] * (is_fetched and target.isidentifier() and len(target) > 2)
    if _whole(tree, node) is not node:
        return tree.fresh_name([f"{kind}_ops"])
    if kind.endswith("initializer"):
        kind = "init"
    wishes.append(kind if kind == "saver" or kind.endswith("_op") else f"{kind}_op")
    if subject := op.inputs and op.inputs[0].site.name_given.rpartition(".")[2].lstrip("_"):
        wishes.append(f"{subject}_{wishes[-1]}")
    return tree.fresh_name(wishes)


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


def loaded(sites: list[list[OpBuilt]]) -> Iterator[Candidate]:
    """`v.load(value, sess)` feeds the op that initialises the variable, and builds none."""
    op = sites[0][0].tensor
    if len(sites) > 1 or op.op != "assign" or not op.args or len(op.args.values()) != 2:
        return
    variable, value = op.args.values()
    tree, call = locate(op.site)
    argument = tree.parents[call]
    run = tree.parents[argument] if isinstance(argument, cst.Arg) else None
    if not isinstance(call, cst.Call) or not isinstance(run, cst.Call) or len(run.args) != 1:
        return
    is_statement = isinstance(tree.parents[run], cst.Expr) and nodes.dotted(run.func).endswith(
        ".run"
    )
    if is_statement and is_plain(value) and isinstance(variable, Variable) and not op.args.keywords:
        assert isinstance(run.func, cst.Attribute)
        is_method = len(call.args) == 1 and isinstance(call.func, cst.Attribute)
        target = nodes.children(call.func)[0] if is_method else call.args[0].value
        given = f"{tree.text(call.args[-1].value)}, {tree.text(run.func.value)}"
        edit = tree.replace(run, f"{layout.inlined(tree, target)}.load({given})")
        changes = "the variable must have an initializer of its own, with the value's shape"
        yield Candidate("feed the value with `load`", (edit,), intent=Intent(changes=changes))
