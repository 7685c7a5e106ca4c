"""Reads and writes of Python state, and what they mean for the frames that are open."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache

from loopfix.core.sites import Site
from loopfix.facts.call_events import Rebound
from loopfix.facts.context import Changes, Frame, Region, Slot, StateMark, Traced
from loopfix.facts.events import Collected, How, StateReplaced, Store, VariableHidden
from loopfix.facts.graph import ancestors
from loopfix.facts.marks import NO_MARKS, Marks
from loopfix.facts.queries import (
    const_of,
    is_frozen_object,
    is_number,
    is_plain,
    is_same,
    is_symbolic,
    leaves,
    marked,
    marks_of,
    with_marks,
)
from loopfix.facts.values import (
    ABSENT,
    Class,
    Const,
    Either,
    Function,
    Handle,
    Holder,
    Instance,
    Items,
    Map,
    Method,
    Partial,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.models import captures
from loopfix.models.tracer import Tracer
from loopfix.source import nodes
from loopfix.source.document import Source
from loopfix.source.outline import outline_of

_NEST_DEPTH = 3
_TAKEN = ("taken",)  # stands for the item that a trace takes from a queue or an iterator
_OWN_TRACING = frozenset(["__tf_tracing_type__", "__tf_flatten__"])
_REPEATED = ("dataset", "function")
_ATTRIBUTE_CHANGE = re.compile(
    r"\.(\w+)\b(?=(?:\[[^\]\n]*\])?(?:, *[\w.]+)* *[-+*/]?=(?!=)|\.(?:append|extend|update|add)\()"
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


def note_optional(value: Value | None) -> None:
    """It is read in a way that allows for its absence, so to be there at all may tell something."""
    if isinstance(value, Tensor) and value.store:
        value.store.has_fallback = True


def note_store(
    t: Tracer, holder: Holder, key: Hashable, added: Value, site: Site, collection: str = ""
) -> None:
    ctx = t.ctx
    if (holder, key) in t.captured_slots and not ctx.traced:
        t.emit(Rebound(site, ctx, t.mode, (holder, key), added))
    if holder is ctx.activation.scope and not ctx.frame and not ctx.tensor_ifs:
        return
    region = ctx.traced or ctx.frame
    if not (region or ctx.tensor_ifs or t.recorder):
        return
    contents = leaves(added)
    if (region and holder.born < region.born) or (t.recorder and isinstance(holder, Instance)):
        keep(t, contents, site, holder)
    event = Store(site, ctx, t.mode, holder, collection)
    for each in ctx.regions():
        earlier = each.writes.get((holder, key))
        is_again = earlier and earlier.site == site and not ctx.replay
        if is_again and isinstance(each, Frame) and type(const_of(added)) is int:
            each.reads.pop((holder, key), None)  # it numbers the layers of one iteration
        each.writes[holder, key] = event
        if isinstance(added, Items) and not added.values:
            each.emptied.add(holder)
        for leaf in contents:
            each.stores.setdefault((holder, leaf), event)
    if ctx.tensor_ifs and site.form == "call" and isinstance(holder, Seq):
        since = ctx.tensor_ifs[-1].born
        if holder.born < since and any(isinstance(e, Tensor) and e.born < since for e in contents):
            ctx.tensor_ifs[-1].appends.append(event)


def keep(t: Tracer, values: list[Value], site: Site, holder: Holder | None = None) -> None:
    for value in values if t.recorder else (e for each in values for e in _with_bound(each)):
        if isinstance(value, (Variable, Handle, Instance)):
            t.use(value, How.KEPT, site, holder=holder)


def _with_bound(value: Value) -> list[Value]:
    """A bound method holds its object, and a closure the locals that it reads."""
    if isinstance(value, Method):
        return [value.receiver]
    if isinstance(value, Partial):
        return [*_with_bound(value.callee), *value.positional, *value.keywords.values()]
    if isinstance(value, Function) and value.closure.parent:
        held = (value.closure.slots.get(name, ABSENT) for name in nodes.words(value.site.node))
        return [leaf for each in (*held, *value.defaults.values()) for leaf in leaves(each)]
    return [value]


def note_captured(t: Tracer, holder: Holder, key: Hashable, value: Value, site: Site) -> None:
    """A traced function keeps the number, the array, the tensor or the object that it reads."""
    traced = t.ctx.traced
    if not traced or not traced.wrapper or holder.born >= traced.born:
        return
    if isinstance(holder, Handle) and holder.kind != "namespace":
        return  # the library's attribute may be a property, as an optimizer's learning rate is
    if isinstance(holder, Instance) and _may_be_taken_apart(t, holder):
        return
    if (slot := (holder, key)) in traced.captured or slot in traced.writes or key is None:
        return
    is_data = type(const_of(value)) in (int, float, bool, str) or (
        isinstance(value, Plain) and value.kind != "text"
    )
    function = t.ctx.activation.function
    if function and is_data and site.node in captures.only_checked(function.site.node):
        return
    if key in holder.slots and (is_data or is_frozen_object(value)):
        traced.captured[slot] = site, value
        t.captured_slots.add(slot)


def _may_be_taken_apart(t: Tracer, instance: Instance) -> bool:
    """`tf.function` looks into an argument that is a dict or an `attrs` object, or says how to."""
    traced = t.ctx.traced
    entry = next(iter(t.ctx.calls_since(traced.ctx)), None) if traced else None
    if not entry or instance not in entry.scope.slots.values():
        return False
    if entry.function and entry.function.owner and instance is entry.receiver:
        return False  # a method's own object is no argument of the trace
    is_foreign = any(not e.startswith(("tf.", "keras.")) for e in instance.cls.foreign_bases())
    return is_foreign or not _OWN_TRACING.isdisjoint(instance.cls.special_methods())


def release(t: Tracer, call: Site) -> None:
    """What is read only for a call that runs once, while tracing, does not get into the graph."""
    captured = t.ctx.traced.captured if t.ctx.traced else {}
    within = set(nodes.walk(call.node)) if captured else ()
    for slot in [slot for slot, (read, _) in captured.items() if read.node in within]:
        del captured[slot]


def note_settled(t: Tracer, operands: list[Value], result: Value) -> None:
    """A call such as a clamp or a cast changes state once, however often it runs."""
    region = repeated(t)
    marks = marks_of(*operands)
    for mark, first in region.reads.values() if region else ():
        given = (each for each in operands if mark in marks_of(each))
        if mark in marks and all(_is_as_read(each, first) for each in given):
            mark.settled.append(result)


def _is_as_read(value: Value, first: Value) -> bool:
    if isinstance(value, Const) and isinstance(first, Const):
        return bool(value.value == first.value)
    return is_same(value, first)


def note_read(t: Tracer, holder: Holder, key: Hashable, value: Value, site: Site) -> Value:
    """Mark a value that traced code reads from state which it has not yet written."""
    note_captured(t, holder, key, value, site)
    region = repeated(t)
    if not region or holder.born >= region.born or (holder, key) in region.writes:
        return value
    is_count = isinstance(value, Const) and type(value.value) in (int, float)
    if not (is_count or type(value) is Tensor or isinstance(value, (Plain, Unknown))):
        return value
    if t.recorder or (isinstance(holder, Instance) and not is_assigned_here(t, key, site)):
        return value
    first = holder.slots.get(key, value)
    mark = region.reads.setdefault((holder, key), (StateMark(site, t.ctx, t.mode), first))[0]
    return marked(value, frozenset([mark]))


def repeated(t: Tracer) -> Frame | Traced | None:
    """The innermost code that is traced once, and may run many times."""
    traced = t.ctx.traced
    traced = traced if traced and (traced.kind in _REPEATED or traced.is_step) else None
    return next(iter(t.ctx.loop_frames()), traced) if t.ctx.frame else traced


def draw(t: Tracer, site: Site, seeded_at: int = 0) -> Marks:
    """The mark for a value that Python picks anew on each call."""
    region = repeated(t)
    # Code that sets its own seed gives the same numbers each time on purpose.
    if not region or seeded_at >= region.born or t.ctx.lifted:
        return NO_MARKS
    region.draws.append(StateMark(site, t.ctx, t.mode))
    return frozenset(region.draws[-1:])


def note_taken(t: Tracer, source: Holder, value: Value, site: Site) -> Value:
    """An item consumed from a queue or iterator. In traced code that happens once."""
    region = t.ctx.frame or repeated(t)
    if not region or source.born >= region.born or (source, None) in region.writes:
        return value
    if earlier := region.reads.get((source, _TAKEN)):
        # It hands out items to the parts of one trace, such as a width to each layer.
        region.draws = [mark for mark in region.draws if mark is not earlier[0]]
        return value
    marks = draw(t, site) if is_plain(value) else NO_MARKS
    for mark in (each for each in marks if isinstance(each, StateMark)):
        region.reads[source, _TAKEN] = mark, value
    return with_marks(value, marks)


def note_counted(t: Tracer, items: Sequence[Value]) -> None:
    """A list that a graph loop has appended to is as long as after one iteration."""
    stores = [each.store for each in items if isinstance(each, Tensor) and each.store]
    for store in stores if len(stores) == 1 else ():  # several are the layers of one iteration
        is_of_loop = isinstance(store.region, Frame) and store.region.is_loop
        if is_of_loop and store.site.form == "call" and t.ctx.traced is store.ctx.traced:
            t.emit(Collected(store.site, store.ctx, store.mode))


def note_schedule(t: Tracer, count: Value, bound: Value, site: Site) -> None:
    """A count is compared with a period or a threshold. With 0 or 1, that may be a guard."""
    region, function = repeated(t), t.ctx.activation.function
    if not isinstance(region, Traced) or not function or not is_number(count):
        return
    marks = {mark for mark, _ in region.reads.values() if mark in count.marks}
    is_bound = is_plain(bound) and const_of(bound) not in (0, 1)
    if marks and is_bound and site.node not in captures.only_checked(function.site.node):
        region.effects |= marks


def note_effect(t: Tracer, marks: Marks) -> None:
    """Values shape the loop other than through its results: by a write, or a Python test."""
    for region in t.ctx.regions():
        region.effects |= marks


def settle(t: Tracer, region: Region, result: Value, changes: Changes, carried: set[Slot]) -> None:
    """After traced code: note what ran once, and label the tensors that state still holds."""
    result_marks = marks_of(result) | region.effects
    cached = NO_MARKS
    if isinstance(region, Traced):
        captures.keep_used(t, region, result)
    for slot in list(changes):
        holder, key = slot
        write = region.writes.get(slot)
        if not write or holder.born >= region.born or slot in carried:
            continue
        final = holder.slots.get(key, ABSENT)
        cached |= marks_of(final)
        mark, first = region.reads.get(slot, (None, ABSENT))
        if mark and (mark in result_marks or _is_tally(region, holder, first, final)):
            at = write.site, write.ctx, write.mode
            t.emit(StateReplaced(*at, region, mark, slot, first, final))
        is_read = isinstance(region, Traced) and slot in region.captured
        if is_read and _hides_variable(changes[slot], final):
            t.emit(VariableHidden(write.site, write.ctx, write.mode))
        if _is_collected(region, holder, changes[slot], final) and holder not in changes.values():
            t.emit(Collected(write.site, write.ctx, write.mode))
        if isinstance(region, Frame) or not t.recorder:
            last = replace(write, has_fallback=changes[slot] is not ABSENT or _is_inherited(slot))
            t.heap.write(holder, key, _labelled(t, region, holder, final, last, _NEST_DEPTH))
    if not t.ctx.replay:
        t.trace.draws += [mark for mark in region.draws if mark in result_marks - cached]


def _is_inherited(slot: Slot) -> bool:
    holder, key = slot
    classes = holder.cls.lineage() if isinstance(holder, Instance) else []
    return any(isinstance(each, Class) and key in each.slots for each in classes)


def _is_tally(region: Region, holder: Holder, first: Value, final: Value) -> bool:
    """Whether a Keras step adds something up. A count that goes up by one may be of its traces."""
    is_step = isinstance(region, Traced) and region.is_step and isinstance(holder, Instance)
    is_count = is_number(first) and const_of(final) == const_of(first, 0) + 1
    return is_step and isinstance(first, Const) and not is_count


def _is_collected(region: Region, holder: Holder, old: Value, new: Value) -> bool:
    """Whether a Keras step only ever adds its tensors to a list that outlives it."""
    if not isinstance(region, Traced) or not region.is_step or holder in region.emptied:
        return False
    if not isinstance(old, Items) or not isinstance(new, Items) or not new.exact:
        return False
    return any(map(is_symbolic, new.values[len(old.values) :]))


def _hides_variable(old: Value, new: Value) -> bool:
    """As `self.total = self.total + x` does."""
    is_sum = isinstance(new, Tensor) and new.symbolic and new.op in ("Add", "Subtract", "add")
    return is_sum and isinstance(old, Variable) and old in ancestors(new, since=old.born)


def _is_made_in(region: Region, tensor: Tensor) -> bool:
    if isinstance(region, Frame):
        return tensor.frame is region
    is_variable = tensor.updates == "variable"  # in a function, an assignment gives that back
    return tensor.symbolic and not (tensor.store or is_variable) and region in tensor.ctx.regions()


def _labelled(
    t: Tracer, region: Region, holder: Holder, value: Value, write: Store, depth: int
) -> Value:
    def inner(each: Value) -> Value:
        return _labelled(t, region, holder, each, write, depth)

    if type(value) is Tensor and _is_made_in(region, value):
        first = region.stores.get((holder, value), write)
        return value.changed(store=replace(first, region=region, has_fallback=write.has_fallback))
    if isinstance(value, Items):
        return value.changed(values=tuple(map(inner, value.values)))
    if isinstance(value, Either):
        return value.changed(options=tuple(map(inner, value.options)))
    if isinstance(value, (Seq, Map, Instance)) and value.born > region.born and depth:
        for key, each in list(value.slots.items()):
            t.heap.write(value, key, _labelled(t, region, holder, each, write, depth - 1))
    return value
