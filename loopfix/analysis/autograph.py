"""The graph loops that AutoGraph makes of `for` and `while`."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import libcst as cst

from loopfix.analysis import containers, expressions, frames, statements
from loopfix.analysis.context import Frame
from loopfix.analysis.heap import present
from loopfix.analysis.tracer import Flow, Tracer
from loopfix.analysis.values import (
    ABSENT,
    UNKNOWN,
    Const,
    Holder,
    Instance,
    Map,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    Variable,
    leaves,
    marks_of,
)
from loopfix.source import nodes


def run_for(t: Tracer, node: cst.For, iterable: Value) -> Flow:
    def begin(frame: Frame) -> None:
        statements.assign(t, node.target, frames.element(t, frame, iterable))

    return _run(t, "for", node, node.iter, begin)


def run_while(t: Tracer, node: cst.While) -> Flow:
    return _run(t, "while", node, node.test, lambda _: expressions.evaluate(t, node.test))


def _run(
    t: Tracer,
    api: str,
    node: cst.For | cst.While,
    header: cst.CSTNode,
    begin: Callable[[Frame], object],
) -> Flow:
    # AutoGraph threads whatever the loop's own statements assign to, but it cannot grow a list.
    threaded = {
        slot: target
        for target in nodes.targets(node)
        if (slot := _slot(t, target)) and not _is_empty_list(slot[0].slots.get(slot[1]))
    }

    def body(frame: Frame) -> Value:
        given = {}
        for holder, key in threaded:
            initial = holder.slots.get(key, ABSENT)
            if initial is not ABSENT and _can_be_carried(present(initial)):
                given[holder, key] = frames.carry(t, frame, present(initial))
                t.heap.write(holder, key, given[holder, key])
        begin(frame)
        statements.run(t, node.body)
        for position, ((holder, key), value) in enumerate(
            () if frame.relaxes_shapes else given.items()
        ):
            name = nodes.dotted(threaded[holder, key])
            frames.check_growth(t, frame, position, value, holder.slots.get(key, ABSENT), name)
        return Seq("tuple", [holder.slots.get(key, ABSENT) for holder, key in given], t.tick())

    frame = frames.trace(t, api, t.site(header), body, carried=set(threaded))
    for holder, key in threaded:
        value = present(holder.slots.get(key, ABSENT))
        if isinstance(value, Seq | Map | Const | Plain):
            t.heap.write(holder, key, Unknown(marks_of(value) - frame.own_marks))
        elif any(type(leaf) is Tensor for leaf in leaves(value)):
            t.heap.write(holder, key, frames.leave(t, frame, value))
    return Flow.NEXT


def _is_empty_list(value: Value | None) -> bool:
    return isinstance(value, Seq) and value.kind == "list" and not value.items.values


def _can_be_carried(value: Value) -> bool:
    if isinstance(value, Const):
        return isinstance(value.value, int | float)
    if isinstance(value, Seq | Map):
        return any(isinstance(leaf, Tensor) for leaf in leaves(value))
    return not isinstance(value, Variable) and all(
        isinstance(leaf, Tensor | Plain | Unknown | Const) for leaf in leaves(value)
    )


def _slot(t: Tracer, target: cst.CSTNode) -> tuple[Holder, Hashable] | None:
    if isinstance(target, cst.Name):
        scope = t.ctx.activation.scope
        return scope.declared.get(target.value, scope), target.value
    if not isinstance(target, cst.Attribute | cst.Subscript) or not nodes.dotted(target.value):
        return None
    base = expressions.evaluate(t, target.value)
    if isinstance(target, cst.Attribute):
        return (base, target.attr.value) if isinstance(base, Instance) else None
    index = getattr(target.slice[0].slice, "value", None)
    if isinstance(base, Seq) and isinstance(index, cst.Integer | cst.Name):
        return base, None
    if isinstance(base, Map) and isinstance(index, cst.SimpleString | cst.Integer | cst.Name):
        key = containers.key_of(expressions.evaluate(t, index))
        return (base, key) if key in base.slots or key is UNKNOWN else None
    return None
