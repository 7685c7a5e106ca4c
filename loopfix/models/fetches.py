"""A session loop that gives a tensor's name to the data that goes in or comes out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.flow_events import Rebound
from loopfix.facts.values import Tensor
from loopfix.models import loop_names
from loopfix.models.tracer import Tracer
from loopfix.source import nodes
from loopfix.source.memo import by_node


def note_rebound(t: Tracer, args: Arguments) -> None:
    """`args` are those of a `run` or an `eval` in a Python loop."""
    call, scope = args.site.node, t.ctx.activation.scope
    if not isinstance(call, cst.Call):
        return
    for loop in (each for each in t.ctx.loops if each.ctx.activation is t.ctx.activation):
        for key in _fed_with_themselves(call):
            t.emit(Rebound(args.site.at(key), t.ctx, t.mode, loop))
        results = _results_in(loop.site.node).get(call, ())
        rebound = (each for each in _fetched(call) if each.value in results)
        for name in (each for each in rebound if loop_names.own_loops(t, each.value)):
            owner = scope.owner_of(name.value)
            tensor = owner.slots.get(name.value) if owner else None
            if isinstance(tensor, Tensor) and tensor.kind != "nest" and tensor.born <= loop.born:
                t.emit(Rebound(args.site.at(name), t.ctx, t.mode, loop, tensor))


def _fetched(call: cst.Call) -> list[cst.Name]:
    written: list[cst.BaseExpression] = []
    if isinstance(call.func, cst.Attribute) and call.func.attr.value == "eval":
        written = [call.func.value]
    elif call.args and nodes.dotted(call.args[0].keyword) in ("", "fetches"):
        written = nodes.listed(call.args[0].value) or [call.args[0].value]
    return [each for each in written if isinstance(each, cst.Name)]


def _fed_with_themselves(call: cst.Call) -> Iterator[cst.BaseExpression]:
    place = 0 if nodes.dotted(call.func).endswith(".eval") else 1
    given = [
        e.value
        for at, e in enumerate(call.args)
        if nodes.dotted(e.keyword) == "feed_dict" or (not e.keyword and at == place)
    ]
    for feeds in (each for each in given if isinstance(each, cst.Dict)):
        for entry in (each for each in feeds.elements if isinstance(each, cst.DictElement)):
            if isinstance(entry.key, cst.Name) and entry.key.value == nodes.dotted(entry.value):
                yield entry.key


@by_node
def _results_in(loop: cst.CSTNode) -> dict[cst.CSTNode, set[str]]:
    """For each call whose result is assigned again and again, the names that only it binds."""
    bound = Counter(map(nodes.dotted, nodes.targets(loop)))
    bound.update(nodes.words(loop.test) if isinstance(loop, cst.While) else ())  # it may end it
    return {
        each.value: {name for name in map(nodes.dotted, nodes.targets(each)) if bound[name] == 1}
        for each in _repeated(loop_names.body_of(loop), isinstance(loop, cst.For))
        if isinstance(each, cst.Assign)
    }


def _repeated(block: list[cst.CSTNode], is_counted: bool) -> Iterator[cst.CSTNode]:
    """What each pass runs, or every so many of a `for`. Any arm may end a `while`."""
    for each in block:
        yield each
        comes_again = not isinstance(each, cst.If) or (
            is_counted and nodes.has_remainder(each.test)
        )
        if isinstance(each, (cst.With, cst.For, cst.If)) and comes_again:
            yield from _repeated(nodes.statements(each.body), is_counted)
