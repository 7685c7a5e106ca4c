"""What a branch's function takes from the code around it."""

from __future__ import annotations

import libcst as cst

from loopfix.facts.flow_events import LateBranch, ReadyBranch
from loopfix.facts.values import Function, Tensor, Value
from loopfix.models.tracer import Tracer
from loopfix.source import nodes, scopes


def note_late_reads(t: Tracer, function: Value) -> None:
    """It is one of those that a Python loop has made, and reads that loop's target."""
    if not isinstance(function, Function):
        return
    for loop in (each for each in function.ctx.loops if each not in t.ctx.loops):
        target = getattr(loop.site.node, "target", None)
        is_each_pass = loop.count != 1 and not function.ctx.conditions_since(loop.ctx)
        is_each_pass &= not loop.last_arms  # a search keeps the one that it stops at
        if target and is_each_pass and function.closure is loop.ctx.activation.scope:
            for name in scopes.outer_reads(function.site.node):
                is_set_again = any((function.closure, name.value) in e.rebinds for e in t.ctx.loops)
                if name.value in nodes.words(target) and not is_set_again:
                    t.emit(LateBranch(function.site.at(name), t.ctx, t.mode, loop))


def note_ready_value(t: Tracer, function: Value, results: list[Value]) -> None:
    """It is `lambda: name`, and that name's tensor is there for nothing else."""
    if not isinstance(function, Function):
        return
    node, maker = function.site.node, function.ctx.activation.function
    if not maker or not isinstance(node, cst.Lambda) or not isinstance(node.body, cst.Name):
        return
    name, block = node.body.value, maker.site.node.body
    if not isinstance(value := function.closure.slots.get(name), Tensor):
        return
    mentions = [each for each in nodes.names_used(block) if each.value == name]
    before = mentions[: mentions.index(node.body)] if node.body in mentions else []
    is_rebound = len(before) == 2  # to the result of the choice
    is_unread = before and set(before) <= set(nodes.targets(block))
    if is_unread and (is_rebound or mentions[-1] is node.body):
        t.emit(ReadyBranch(function.site, t.ctx, t.mode, value, results))
