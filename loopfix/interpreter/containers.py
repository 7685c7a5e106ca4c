"""Lists, tuples and dicts: indexing, unpacking and their methods."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import PythonLoop
from loopfix.facts.conversion import type_of
from loopfix.facts.events import How, PythonNeed
from loopfix.facts.marks import Marks
from loopfix.facts.queries import (
    blurred,
    const_of,
    exact_items,
    is_none,
    is_plain,
    is_tensor,
    leaves,
    marks_of,
    mutables_in,
    options_of,
    tensors_in,
    with_marks,
)
from loopfix.facts.values import (
    ABSENT,
    NONE,
    UNKNOWN,
    Const,
    Either,
    Instance,
    Items,
    Map,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
)
from loopfix.interpreter import havoc
from loopfix.interpreter.heap import MOST_ITEMS, any_number, any_of, join, maybe, present, shortened
from loopfix.interpreter.machine import Machine


def key_of(value: Value) -> Hashable:
    parts = exact_items(value)
    if parts is not None and all(isinstance(part, Const) for part in parts):
        return tuple(map(const_of, parts))
    return value.value if isinstance(value, Const) else UNKNOWN


def items_of(t: Machine, value: Value) -> Items:
    """What iterating over a value gives."""
    if isinstance(value, Seq):
        return value.items
    if isinstance(value, Map):
        keys = tuple(UNKNOWN if key is UNKNOWN else Const(key) for key in value.slots)
        return Items(keys, _is_complete(value))
    if isinstance(value, Either):
        joined = join([items_of(t, option) for option in value.options if not is_none(option)])
        return joined if isinstance(joined, Items) else Items((UNKNOWN,), exact=False)
    if items := t.items(value):
        return items
    element: Value = Unknown(value.marks)
    if is_plain(value):
        element = t.typed(Plain("data", value.marks), "row", [value])
    element.sources = value.sources
    return Items((element,), exact=False)


def consume(t: Machine, value: Value, site: Site) -> Items:
    """`items_of`, where the program does iterate. That uses up an iterator, and may run code."""
    items = items_of(t, value)
    if isinstance(value, Instance):
        havoc.opaque_call(t, site, value, {})
    elif isinstance(value, Seq) and value.kind == "iterator" and t.recorder:
        if value.resumes:
            havoc.opaque_call(t, site, value.resumes[0], dict(enumerate(value.resumes[1:])))
        rest = Items(tuple(map(t.notes.pick, items.values)), exact=False)
        t.heap.write(value, None, t.notes.derive(rest, "rest", items))
    elif isinstance(value, Seq) and value.kind == "iterator" and items.exact:
        t.heap.write(value, None, Items(items.values, exact=False))
    return items


def length_of(value: Value) -> int | None:
    """Of a long range or of an array, whose items are not held one by one."""
    if isinstance(value, Seq):
        return value.count
    size = value.shape[0] if isinstance(value, Plain) and value.shape else None
    return size if size and size > 0 else None


def steps_in(value: Value) -> int | None:
    """How many evenly spaced numbers it holds or enumerates, if that is known."""
    if isinstance(value, Seq):
        return value.count or value.steps
    return length_of(value) if isinstance(value, Plain) and value.is_spaced else None


def element_of(t: Machine, value: Value) -> Value:
    return t.notes.pick(present(join(items_of(t, value).values)))


def _is_complete(mapping: Map) -> bool:
    return UNKNOWN not in mapping.slots and not any(
        ABSENT in options_of(value) for value in mapping.slots.values()
    )


def unpack(t: Machine, value: Value, starred: list[bool], site: Site) -> list[Value]:
    items = consume(t, value, site)
    values = list(items.values)
    if items.exact and True in starred and len(values) >= len(starred) - 1:
        first = starred.index(True)
        last = len(values) - (len(starred) - first - 1)
        values[first:last] = [Seq("list", values[first:last], t.tick())]
    if items.exact and len(values) == len(starred):
        return values
    if items.exact or type_of(value).shape == ():
        t.misfit("unpack", value, site, len(starred))
    each = present(values[0]) if len(values) == 1 else any_of(values, blurred(marks_of(*values)))
    parts = [
        t.notes.derive(t.notes.pick(each), "item", value, Const(i))
        if t.recorder and _is_data(each)
        else each
        for i in range(len(starred))
    ]
    if isinstance(value, Seq) and value.kind == "shape" and True not in starred:
        parts = [t.item(value, [Const(axis)], site) or part for axis, part in enumerate(parts)]
    pairs = zip(parts, starred, strict=True)
    return [Seq("list", [part], t.tick(), exact=False) if star else part for part, star in pairs]


def _is_data(value: Value) -> bool:
    return isinstance(value, (Plain, Unknown, Either)) or type(value) is Tensor


def holds(container: Value, value: Value) -> bool | None:
    if isinstance(container, Map):
        key = key_of(value)
        if key is not UNKNOWN and key in container.slots:
            return None if ABSENT in options_of(container.slots[key]) else True
        known = key is not UNKNOWN and UNKNOWN not in container.slots
        return False if known or not container.slots else None
    items = exact_items(container)
    if items is not None and all(isinstance(each, Const) for each in (*items, value)):
        return const_of(value) in map(const_of, items)
    return None


def _slice_parts(t: Machine, node: cst.Subscript) -> Iterator[Value]:
    """Each index; a slice is a sequence of kind "slice"."""
    for element in node.slice:
        index = element.slice
        if isinstance(index, cst.Slice):
            bounds = (index.lower, index.upper, index.step)
            parts = Seq("slice", [t.evaluate(b) if b else NONE for b in bounds], t.tick())
            yield t.notes.operand(parts)
        elif isinstance(index, cst.Index):
            yield t.evaluate(index.value)


def _index(t: Machine, base: Value, node: cst.Subscript) -> tuple[Value, list[Value]]:
    parts = list(_slice_parts(t, node))
    index = parts[0] if len(parts) == 1 else Seq("tuple", parts, t.tick())
    options = [option for option in options_of(base) if not is_none(option)]
    if len(options) == 1 and _takes_plain_index(options[0]):
        operand = t.site(getattr(node.slice[0].slice, "value", node))
        for part in parts:
            for bound in exact_items(part) or [part]:
                need: PythonNeed = "key" if isinstance(options[0], Map) else "index"
                t.needs_value(need, bound, t.site(node), operand)
    return index, parts


def get_item(t: Machine, base: Value, node: cst.Subscript) -> Value:
    index, parts = _index(t, base, node)
    options = [option for option in options_of(base) if not is_none(option)]
    value = join([_get_item(t, option, index, parts, t.site(node)) for option in options])
    if not is_plain(value) and not isinstance(base, Tensor) and not isinstance(value, Unknown):
        for mark in marks_of(index):
            if isinstance(mark, PythonLoop):
                mark.differs = True
    return value


def _takes_plain_index(base: Value) -> bool:
    if isinstance(base, Map):
        return bool(base.slots) and UNKNOWN not in base.slots
    return isinstance(base, (Seq, Plain)) and base.kind in ("list", "tuple", "array")


def _get_item(t: Machine, base: Value, index: Value, parts: list[Value], site: Site) -> Value:
    marks = marks_of(index)
    if result := t.item(base, parts, site):
        return result
    if isinstance(base, Instance):
        return havoc.opaque_call(t, site, base, {0: index})
    if isinstance(base, Map):
        key = key_of(index)
        if base.makes_lists and key not in base.slots:
            t.heap.write(base, key, Seq("list", [], base.born, exact=key is not UNKNOWN))
        if key is UNKNOWN or key not in base.slots:
            return _any_entry(base, blurred(marks_of(base)) | marks)
        return t.loaded(base, key, present(base.slots[key]), site)
    if not isinstance(base, Seq):
        marks |= base.marks
        if not is_plain(base):
            return any_of([base], marks)
        sliced = isinstance(base, Plain) and isinstance(index, Seq) and index.kind == "slice"
        data = Plain(base.kind if isinstance(base, Plain) and sliced else "data", marks)
        data.sources = base.sources
        return t.typed(data, "item", [base, *parts])
    items = base.items
    if isinstance(index, Seq) and index.kind == "slice":
        bounds = index.items.values
        if items.exact and all(is_none(b) or type(const_of(b)) is int for b in bounds):
            start, stop, step = map(const_of, bounds)
            return Seq(base.kind, items.values[start : stop : step or None], t.tick())
        values = [with_marks(maybe(v) if isinstance(v, Tensor) else v, marks) for v in items.values]
        return Seq(base.kind, values, t.tick(), exact=False)
    position = const_of(index)
    is_placed = items.exact and type(position) is int
    is_within = is_placed and -len(items.values) <= position < len(items.values)
    if (is_placed and not is_within) or len(parts) > 1:
        t.misfit("index", base, site)
    if is_within:
        value = items.values[position]
    elif items.values and is_plain(base):
        numbers = all(isinstance(const_of(v), (int, float)) for v in items.values)
        value = Plain("number" if numbers else "data", marks_of(base))
        value.sources = mutables_in([base])
    else:
        value = t.notes.pick(join(items.values))
    value = with_marks(present(value), marks)
    if base.kind == "list":
        return t.loaded(base, None, value, site)
    return value


def _any_entry(mapping: Map, marks: Marks) -> Value:
    entries = [present(each) for each in mapping.slots.values()]
    return any_number(entries, marks) or any_of(entries, marks)


def put_item(t: Machine, base: Value, node: cst.Subscript, value: Value) -> None:
    site, (index, _) = t.site(node), _index(t, base, node)
    if is_tensor(base):
        t.needs_value("item", base, site, t.site(node.value))
    elif isinstance(base, Map):
        put_entry(t, base, new_key(t, index, site), value, site)
    elif isinstance(base, Seq):
        values, position = list(base.items.values), const_of(index)
        if base.items.exact and type(position) is int and -len(values) <= position < len(values):
            values[position] = value
            t.store(base, None, Items(tuple(values)), site, value)
        elif isinstance(index, Seq):
            havoc.change_in_place(t, site, base, [value])
        else:
            values = [join([old, value]) for old in values]
            t.store(base, None, Items(tuple(values), base.items.exact), site, value)
    elif isinstance(base, Instance):
        havoc.opaque_call(t, site, base, {0: index, 1: value})
    else:
        havoc.change_in_place(t, site, base, [value])


def new_key(t: Machine, key: Value, site: Site) -> Hashable:
    """A key is told from others by its identity, or by its whole text."""
    for each in leaves(key):
        t.use(each, How.CALLED, site)
    if t.recorder:
        t.needs_value("key", key, site, site)
    return key_of(key)


def put_entry(t: Machine, mapping: Map, key: Hashable, value: Value, site: Site) -> None:
    if key is not UNKNOWN:
        t.store(mapping, key, value, site)
        return
    # It may replace any entry.
    for known, old in list(mapping.slots.items()):
        t.heap.write(mapping, known, join([old, value]))
    t.store(mapping, UNKNOWN, mapping.slots.get(UNKNOWN, value), site, value)


def delete_item(t: Machine, base: Value, node: cst.Subscript) -> None:
    key = key_of(_index(t, base, node)[0])
    if isinstance(base, Map) and key is not UNKNOWN:
        t.store(base, key, ABSENT, t.site(node))
    elif isinstance(base, (Seq, Map)):
        forget(t, base)
    else:
        havoc.change_in_place(t, t.site(node), base)


def forget(t: Machine, container: Seq | Map) -> None:
    """After a change to which items it holds, or to their order."""
    t.has_effect(container.born)
    rest = t.notes.labelled(Unknown(blurred(marks_of(container))))
    if isinstance(container, Seq):
        t.heap.write(container, None, Items((rest,), exact=False))
    else:
        for key in [*container.slots, UNKNOWN]:
            t.heap.write(container, key, maybe(rest))


def extend(t: Machine, sequence: Seq, more: Value, site: Site) -> None:
    old, new = sequence.items, consume(t, more, site)
    values = shortened(old.values + new.values)
    exact = old.exact and new.exact and len(values) < MOST_ITEMS
    t.store(sequence, None, Items(values, exact), site, Seq("list", new.values, 0))


def next_of(t: Machine, iterator: Value, site: Site) -> Value:
    if not isinstance(iterator, Seq) and not t.items(iterator):
        return havoc.opaque_call(t, site, iterator, {})
    value = element_of(t, iterator)
    if is_plain(value):
        value = t.notes.labelled(Plain("data", marks_of(value)))
    consume(t, iterator, site)
    value = with_marks(value, frozenset(t.ctx.loops))
    return t.consumed(iterator, value, site) if isinstance(iterator, Seq) else value


def new_map(t: Machine, args: Arguments) -> Map:
    result = Map(t.tick())
    for source in args.positional:
        merge(result, source)
        for key in tensors_in(source) if isinstance(source, Seq) else ():
            t.use(key, How.CALLED, args.site)  # as in `new_key`
    if args.more_keywords or args.more_positional:
        merge(result, UNKNOWN)
    result.slots.update(args.keywords.items())
    return result


def merge(new: Map, source: Value) -> None:
    """Add the entries of a source to a dict that is being made."""
    for key, value in source.slots.items() if isinstance(source, Map) else [(UNKNOWN, UNKNOWN)]:
        add_entry(new, key, value)


def add_entry(new: Map, key: Hashable, value: Value) -> None:
    if key is UNKNOWN:  # it may replace any earlier one
        new.slots.update({known: join([old, value]) for known, old in new.slots.items()})
        new.slots.setdefault(key, value)
    elif key in new.slots and ABSENT in options_of(value):
        new.slots[key] = join([new.slots[key], present(value)])
    else:
        new.slots[key] = value
