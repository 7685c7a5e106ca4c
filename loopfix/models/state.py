"""Reads and writes of Python state, and what they mean for the frames that are open."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import lru_cache

from loopfix.core.sites import Site
from loopfix.facts.context import Changes, Frame, Slot, StateMark, Traced
from loopfix.facts.events import How, StateReplaced, Store
from loopfix.facts.queries import is_plain, leaves, marked, marks_of, with_marks
from loopfix.facts.values import (
    ABSENT,
    NO_MARKS,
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
)
from loopfix.models.tracer import Tracer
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
def _attributes_changed_in(source: Source) -> frozenset[str]:
    return attributes_changed(outline_of(source.code).bare)


def is_assigned_here(t: Tracer, name: Hashable, site: Site) -> bool:
    """Whether the file of a site changes an attribute of this name."""
    return name in _attributes_changed_in(t.resolver.workspace.source(site.chunk.path))


def note_store(
    t: Tracer, holder: Holder, key: Hashable, added: Value, site: Site, collection: str = ""
) -> None:
    ctx = t.ctx
    if holder is ctx.activation.scope and not ctx.frame:
        return
    region = ctx.traced or ctx.frame
    contents = list(leaves(added))
    if (region and holder.born < region.born) or (t.recorder and isinstance(holder, Instance)):
        keep(t, contents, site, holder)
    event = Store(site, ctx, t.mode, holder, collection)
    for frame in ctx.frames():
        frame.writes[holder, key] = event
        for leaf in contents:
            frame.stores.setdefault((holder, leaf), event)


def keep(t: Tracer, values: list[Value], site: Site, holder: Holder | None = None) -> None:
    for value in values:
        if isinstance(value, Variable | Handle | Instance):
            t.use(value, How.KEPT, site, holder=holder)


def note_read(t: Tracer, holder: Holder, key: Hashable, value: Value, site: Site) -> Value:
    """Mark a value that a loop body reads from state which it has not yet written."""
    frame = t.ctx.frame
    if not frame or not frame.is_loop or holder.born >= frame.born or (holder, key) in frame.writes:
        return value
    is_number = isinstance(value, Const) and type(value.value) in (int, float)
    if not (is_number or type(value) is Tensor or isinstance(value, Plain | Unknown)):
        return value
    if t.recorder or (isinstance(holder, Instance) and not is_assigned_here(t, key, site)):
        return value
    first = holder.slots.get(key, value)
    mark = frame.reads.setdefault((holder, key), (StateMark(site, t.ctx, t.mode), first))[0]
    return marked(value, frozenset([mark]))


def repeated(t: Tracer) -> Frame | Traced | None:
    """The innermost code that is traced once, to run many times."""
    traced = t.ctx.traced if t.ctx.traced and t.ctx.traced.kind == "dataset" else None
    return next((frame for frame in t.ctx.frames() if frame.is_loop), traced)


def draw(t: Tracer, site: Site, seeded_at: int = 0) -> Marks:
    """The mark for a value that Python picks anew on each call."""
    region = repeated(t)
    # Code that sets its own seed gives the same numbers each time on purpose.
    if not region or seeded_at >= region.born:
        return NO_MARKS
    region.draws.append(StateMark(site, t.ctx, t.mode))
    return frozenset(region.draws[-1:])


def note_taken(t: Tracer, source: Holder, value: Value, site: Site) -> Value:
    """An item consumed from a queue or iterator. In a loop body that happens once."""
    frame = t.ctx.frame
    if frame and source.born < frame.born and (source, None) not in frame.writes:
        return with_marks(value, draw(t, site)) if is_plain(value) else value
    return value


def note_effect(t: Tracer, marks: Marks) -> None:
    """Values shape the loop other than through its results: by a write, or a Python test."""
    for frame in t.ctx.frames():
        frame.effects |= marks


def settle(t: Tracer, frame: Frame, changes: Changes, carried: set[Slot]) -> None:
    """After a frame: note what ran once, and label the tensors that state still holds."""
    result_marks = marks_of(frame.result) | frame.effects
    cached = NO_MARKS
    for slot in list(changes):
        holder, key = slot
        write = frame.writes.get(slot)
        if not write or holder.born >= frame.born or slot in carried:
            continue
        final = holder.slots.get(key, ABSENT)
        cached |= marks_of(final)
        if slot in frame.reads and frame.reads[slot][0] in result_marks:
            mark, first = frame.reads[slot]
            t.emit(StateReplaced(write.site, write.ctx, frame.mode, frame, mark, first, final))
        t.heap.write(holder, key, _labelled(t, frame, holder, final, write, _NEST_DEPTH))
    if not t.ctx.replay:
        t.trace.draws += [mark for mark in frame.draws if mark in result_marks - cached]


def _labelled(
    t: Tracer, frame: Frame, holder: Holder, value: Value, write: Store, depth: int
) -> Value:
    def inner(each: Value) -> Value:
        return _labelled(t, frame, holder, each, write, depth)

    if type(value) is Tensor and value.frame is frame:
        return value.changed(store=frame.stores.get((holder, value), write))
    if isinstance(value, Items):
        return value.changed(values=tuple(map(inner, value.values)))
    if isinstance(value, Either):
        return value.changed(options=tuple(map(inner, value.options)))
    if isinstance(value, Seq | Map | Instance) and value.born > frame.born and depth:
        for key, each in list(value.slots.items()):
            t.heap.write(value, key, _labelled(t, frame, holder, each, write, depth - 1))
    return value
