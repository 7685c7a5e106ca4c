"""What the later passes of a Python loop do to a name. A check traces only the first."""

from __future__ import annotations

import re
from functools import lru_cache

import libcst as cst

from loopfix.facts.context import PythonLoop
from loopfix.models.tracer import Tracer
from loopfix.source import nodes
from loopfix.source.memo import by_node


def own_loops(t: Tracer, name: str) -> list[PythonLoop]:
    """The loops of the running function, if no other function can rebind the name."""
    loops = [each for each in t.ctx.loops if each.ctx.activation is t.ctx.activation]
    text = t.resolver.workspace.text(t.ctx.activation.chunk.path) if loops else ""
    return [] if name in _declared_in(text) else loops


@lru_cache(maxsize=8)
def _declared_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(re.findall(r"(?:global|nonlocal) (.*)", text))))


def steady_in(t: Tracer, node: cst.CSTNode | None) -> tuple[PythonLoop, ...]:
    """The loops in which a plain name is never rebound. Any call may set an attribute."""
    if not isinstance(node, cst.Name):
        return ()
    loops = own_loops(t, node.value)
    return tuple(loop for loop in loops if node.value not in rebound_in(loop.site.node))


@by_node
def rebound_in(loop: cst.CSTNode) -> frozenset[str]:
    clauses = (each for each in nodes.walk(loop) if isinstance(each, cst.CompFor))
    targets = [*nodes.targets(loop), *(each.target for each in clauses)]
    return frozenset(word for each in targets for word in nodes.words(each))


def body_of(loop: cst.CSTNode) -> list[cst.CSTNode]:
    """The statements of a `for` or `while` that goes on after a whole pass; else none."""
    body = nodes.statements(loop.body) if isinstance(loop, (cst.For, cst.While)) else []
    return [] if any(isinstance(each, (cst.Break, cst.Return)) for each in body) else body


def step_after(loop: cst.CSTNode, call: cst.CSTNode, name: str) -> cst.CSTNode | None:
    """The arithmetic that rebinds a name after a call, if a pass only builds on it otherwise."""
    body = body_of(loop)
    binders = [each for each in body if name in map(nodes.dotted, nodes.targets(each))]
    if not binders or name in map(nodes.dotted, nodes.own_targets(loop)):
        return None
    is_past = any(call in nodes.walk(each) for each in body[: body.index(binders[0]) + 1])
    is_sure = _is_arithmetic(binders[0], name) and all(
        _is_arithmetic(each, name) or _clips(each, name) for each in binders[1:]
    )
    return binders[0] if is_past and is_sure else None


def _is_arithmetic(statement: cst.CSTNode, name: str) -> bool:
    value = statement.value if isinstance(statement, cst.Assign) else None
    is_step = isinstance(value, cst.BinaryOperation) and name in nodes.words(value)
    return is_step or isinstance(statement, cst.AugAssign)


def _clips(statement: cst.CSTNode, name: str) -> bool:
    """Any other call may make a variable of it again."""
    call = statement.value if isinstance(statement, cst.Assign) else None
    return (
        isinstance(call, cst.Call)
        and ".clip_by_" in nodes.dotted(call.func)
        and name in nodes.words(call)
    )
