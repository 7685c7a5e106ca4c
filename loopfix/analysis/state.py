"""Reads and writes of Python state, and what they mean for the frames that are open."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

from loopfix.analysis.context import Frame, StateMark
from loopfix.analysis.events import FrozenState, Store
from loopfix.analysis.heap import Changes
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    ABSENT,
    Const,
    Either,
    Handle,
    Holder,
    Instance,
    Items,
    Map,
    Marks,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    Variable,
    leaves,
    marks_of,
    with_marks,
)
from loopfix.source.chunk import Site
from loopfix.source.document import Source
from loopfix.source.outline import outline_of

_NEST_DEPTH = 3
_ATTRIBUTE_CHANGE = re.compile(
    r"\.(\w+)(?=(?:\[[^\]\n]*\])?(?:, *[\w.]+)* *[-+*/]?=(?!=)|\.(?:append|extend|update|add)\()"
)


def attributes_changed(code: str) -> frozenset[str]:
    """The attribute names that code assigns to, or whose lists and dicts it changes."""
    return frozenset(_ATTRIBUTE_CHANGE.findall(code))


@lru_cache(maxsize=64)
def attributes_changed_in(source: Source) -> frozenset[str]:
    return attributes_changed(outline_of(source.code).bare)


def store(
    t: Tracer,
    holder: Holder,
    key: Hashable,
    value: Value,
    site: Site,
    added: Value | None = None,
    collection: str = "",
) -> None:
    """Write to a slot. `added` is the part of the value that is new, if not all of it is."""
    t.heap.write(holder, key, value)
    ctx = t.ctx
    if holder is ctx.activation.scope and not ctx.frame:
        return
    for activation in ctx.activation.chain():
        if activation.scope.born <= holder.born:
            break
        activation.has_effects = True
    region = ctx.traced or ctx.frame
    if not region:
        return
    event = Store(site, ctx, t.mode, holder, collection)
    contents = list(leaves(added or value))
    if holder.born < region.born:
        for leaf in contents:
            if isinstance(leaf, Variable | Handle | Instance):
                leaf.kept = True
    for frame in ctx.frames():
        frame.writes[holder, key] = event
        for leaf in contents:
            frame.stores.setdefault((holder, leaf), event)


def marked(value: Value, marks: Marks) -> Value:
    if type(value) is Tensor:
        return replace(value, marks=value.marks | marks)
    return with_marks(value, marks)


def note_read(t: Tracer, holder: Holder, key: Hashable, value: Value, site: Site) -> Value:
    """Mark a value that a loop body reads from state which it has not yet written."""
    frame = t.ctx.frame
    if not frame or not frame.is_loop or holder.born >= frame.born or (holder, key) in frame.writes:
        return value
    is_number = isinstance(value, Const) and type(value.value) in (int, float)
    if not (is_number or type(value) is Tensor or isinstance(value, Plain | Unknown)):
        return value
    first = holder.slots.get(key, value)
    mark = frame.reads.setdefault((holder, key), (StateMark(site, t.ctx, t.mode), first))[0]
    return marked(value, frozenset([mark]))


def draw(t: Tracer, site: Site) -> Marks:
    """The mark for a value that Python picks anew on each call."""
    traced = t.ctx.traced if t.ctx.traced and t.ctx.traced.kind == "dataset" else None
    repeated = next((frame for frame in t.ctx.frames() if frame.is_loop), traced)
    if not repeated:
        return frozenset()
    repeated.draws.append(StateMark(site, t.ctx, t.mode))
    return frozenset(repeated.draws[-1:])


def note_effect(t: Tracer, marks: Marks) -> None:
    """Values shape the loop other than through its results: by a write, or a Python test."""
    for frame in t.ctx.frames():
        frame.effects |= marks


def settle(
    t: Tracer, frame: Frame, changes: Changes, carried: set[tuple[Holder, Hashable]]
) -> None:
    """After a frame: report what ran once, and label the tensors that state still holds."""
    result_marks = marks_of(frame.result) | frame.effects
    cached: Marks = frozenset()
    for slot in list(changes):
        holder, key = slot
        write = frame.writes.get(slot)
        if not write or holder.born >= frame.born or slot in carried:
            continue
        final = holder.slots.get(key, ABSENT)
        cached |= marks_of(final)
        if slot in frame.reads:
            mark, first = frame.reads[slot]
            if mark in result_marks and _advances(frame, mark, first, final):
                t.emit(FrozenState(write.site, write.ctx, frame.mode, mark))
        t.heap.write(holder, key, _labelled(t, frame, holder, final, write, _NEST_DEPTH))
    if not t.ctx.replay:
        t.trace.draws += [mark for mark in frame.draws if mark in result_marks - cached]


def _advances(frame: Frame, mark: StateMark, first: Value, final: Value) -> bool:
    """Whether the state would differ on the next iteration, had the body run again."""
    if isinstance(first, Items) and isinstance(final, Items):
        pairs = zip_longest(first.values, final.values, fillvalue=ABSENT)
        return any(old is not new and _advances(frame, mark, old, new) for old, new in pairs)
    if isinstance(final, Tensor):
        return final.frame is frame and (mark in final.marks or frame.varies in final.marks)
    if isinstance(first, Const) and isinstance(final, Const) and first.value == final.value:
        return False
    return mark in final.marks and isinstance(final, Const | Plain)


def _labelled(
    t: Tracer, frame: Frame, holder: Holder, value: Value, write: Store, depth: int
) -> Value:
    def inner(each: Value) -> Value:
        return _labelled(t, frame, holder, each, write, depth)

    if type(value) is Tensor and value.frame is frame:
        return replace(value, store=frame.stores.get((holder, value), write))
    if isinstance(value, Items):
        return Items(tuple(map(inner, value.values)), value.exact)
    if isinstance(value, Either):
        return Either(tuple(map(inner, value.options)))
    if isinstance(value, Seq | Map | Instance) and value.born > frame.born and depth:
        for key, each in list(value.slots.items()):
            t.heap.write(value, key, _labelled(t, frame, holder, each, write, depth - 1))
    return value
