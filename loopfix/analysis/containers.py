"""Lists, tuples and dicts: indexing, unpacking and their methods."""

from __future__ import annotations

from collections.abc import Hashable

import libcst as cst

from loopfix.analysis import calls, expressions, operators, state, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import PythonLoop
from loopfix.analysis.heap import join, maybe, present
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    ABSENT,
    NONE,
    UNKNOWN,
    Const,
    Either,
    Handle,
    Items,
    Map,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    blurred,
    const_of,
    exact_items,
    is_none,
    is_plain,
    is_tensor,
    marks_of,
    options_of,
    with_marks,
)
from loopfix.source.chunk import Site

_MOST_ITEMS = 64


def key_of(value: Value) -> Hashable:
    parts = exact_items(value)
    if parts is not None and all(isinstance(part, Const) for part in parts):
        return tuple(map(const_of, parts))
    return value.value if isinstance(value, Const) else UNKNOWN


def items_of(t: Tracer, value: Value) -> Items:
    """What iterating over a value gives."""
    if isinstance(value, Seq):
        return value.items
    if isinstance(value, Map):
        keys = tuple(UNKNOWN if key is UNKNOWN else Const(key) for key in value.slots)
        return Items(keys, _is_complete(value))
    if isinstance(value, Either):
        joined = join([items_of(t, option) for option in value.options if not is_none(option)])
        return joined if isinstance(joined, Items) else Items((UNKNOWN,), exact=False)
    if isinstance(value, Tensor):
        return Items((tensors.part_of(value),), exact=False)
    if isinstance(value, Handle) and value.kind == "dataset":
        return Items((tensors.fed(t, "get_next", value.site),), exact=False)
    element = Plain("data", value.marks) if is_plain(value) else Unknown(value.marks)
    return Items((element,), exact=False)


def element_of(t: Tracer, value: Value) -> Value:
    return present(join(items_of(t, value).values))


def _is_complete(mapping: Map) -> bool:
    return UNKNOWN not in mapping.slots and not any(
        ABSENT in options_of(value) for value in mapping.slots.values()
    )


def unpack(t: Tracer, value: Value, starred: list[bool]) -> list[Value]:
    items = items_of(t, value)
    values = list(items.values)
    if items.exact and True in starred and len(values) >= len(starred) - 1:
        first = starred.index(True)
        last = len(values) - (len(starred) - first - 1)
        values[first:last] = [Seq("list", values[first:last], t.tick())]
    if items.exact and len(values) == len(starred):
        return values
    each = present(values[0]) if len(values) == 1 else Unknown(blurred(marks_of(*values)))
    return [Seq("list", [each], t.tick(), exact=False) if star else each for star in starred]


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


def get_item(t: Tracer, base: Value, node: cst.Subscript) -> Value:
    parts = list(expressions.slice_parts(t, node))
    index = parts[0] if len(parts) == 1 else Seq("tuple", parts, t.tick())
    options = [option for option in options_of(base) if not is_none(option)]
    if len(options) == 1 and _needs_python_index(options[0], parts):
        first = node.slice[0].slice
        operators.python_use(t, "index", t.site(node), getattr(first, "value", node))
    value = join([_get_item(t, option, index, parts, t.site(node)) for option in options])
    if not is_plain(value) and not isinstance(base, Tensor) and not isinstance(value, Unknown):
        for mark in marks_of(index):
            if isinstance(mark, PythonLoop):
                mark.differs = True
    return value


def _needs_python_index(base: Value, parts: list[Value]) -> bool:
    is_list = isinstance(base, Seq) and base.kind in ("list", "tuple")
    is_array = isinstance(base, Plain) and base.kind == "array"
    bounds = [each for part in parts for each in exact_items(part) or [part]]
    is_dict = isinstance(base, Map) and bool(base.slots) and UNKNOWN not in base.slots
    return (is_list or is_array or is_dict) and any(
        type(bound) is Tensor and bound.symbolic for bound in bounds
    )


def _get_item(t: Tracer, base: Value, index: Value, parts: list[Value], site: Site) -> Value:
    marks = marks_of(index)
    if isinstance(base, Tensor):
        return tensors.sliced(t, base, parts, site)
    if isinstance(base, Map):
        key = key_of(index)
        if base.makes_lists and key not in base.slots:
            t.heap.write(base, key, Seq("list", [], base.born, exact=key is not UNKNOWN))
        if key is UNKNOWN or key not in base.slots:
            return Unknown(blurred(marks_of(base)) | marks)
        return state.note_read(t, base, key, present(base.slots[key]), site)
    if not isinstance(base, Seq):
        marks |= base.marks
        if operators.is_symbolic(index) and isinstance(base, Unknown):
            # Only a tensor takes a tensor for an index.
            return tensors.make(t, "slice", site, [base, index], kind="nest")
        if not is_plain(base):
            return Unknown(marks)
        sliced = isinstance(base, Plain) and isinstance(index, Seq) and index.kind == "slice"
        return Plain(base.kind if isinstance(base, Plain) and sliced else "data", marks)
    items = base.items
    if isinstance(index, Seq) and index.kind == "slice":
        bounds = index.items.values
        if items.exact and all(is_none(b) or type(const_of(b)) is int for b in bounds):
            start, stop, step = map(const_of, bounds)
            return Seq(base.kind, items.values[start : stop : step or None], t.tick())
        values = [with_marks(maybe(v) if isinstance(v, Tensor) else v, marks) for v in items.values]
        return Seq(base.kind, values, t.tick(), exact=False)
    position = const_of(index)
    if items.exact and type(position) is int and -len(items.values) <= position < len(items.values):
        value = items.values[position]
    elif items.values and is_plain(base):
        numbers = all(isinstance(const_of(v), int | float) for v in items.values)
        value = Plain("number" if numbers or base.kind == "shape" else "data", marks_of(base))
    else:
        value = join(items.values)
    value = with_marks(present(value), marks)
    if base.kind == "list":
        return state.note_read(t, base, None, value, site)
    return value


def put_item(t: Tracer, base: Value, node: cst.Subscript, value: Value) -> None:
    site = t.site(node)
    parts = list(expressions.slice_parts(t, node))
    index = parts[0] if len(parts) == 1 else Seq("tuple", parts, t.tick())
    if is_tensor(base):
        operators.python_use(t, "item", site, node.value)
    elif _needs_python_index(base, parts):
        operators.python_use(t, "index", site, getattr(node.slice[0].slice, "value", node))
    elif isinstance(base, Map):
        state.store(t, base, key_of(index), value, site)
    elif isinstance(base, Seq):
        values, position = list(base.items.values), const_of(index)
        if base.items.exact and type(position) is int and -len(values) <= position < len(values):
            values[position] = value
            state.store(t, base, None, Items(tuple(values)), site, value)
        elif isinstance(index, Seq):
            forget(t, base)
        else:
            values = [join([old, value]) for old in values]
            state.store(t, base, None, Items(tuple(values), base.items.exact), site, value)
    else:
        calls.hand_over(t, [value])


def forget(t: Tracer, container: Value) -> None:
    """After a change that the trace cannot follow."""
    rest = Unknown(blurred(marks_of(container)))
    if isinstance(container, Seq):
        t.heap.write(container, None, Items((rest,), exact=False))
    elif isinstance(container, Map):
        for key in [*container.slots, UNKNOWN]:
            t.heap.write(container, key, maybe(rest))


def extend(t: Tracer, sequence: Seq, more: Value, site: Site) -> None:
    old, new = sequence.items, items_of(t, more)
    values = (old.values + new.values)[-_MOST_ITEMS:]
    exact = old.exact and new.exact and len(values) < _MOST_ITEMS
    state.store(t, sequence, None, Items(values, exact), site, Seq("list", new.values, 0))


def call_sequence_method(t: Tracer, sequence: Seq, name: str, args: Arguments) -> Value:
    items = sequence.items
    if name in ("append", "add", "extend"):
        more = args.first() if name == "extend" else Seq("list", [args.first()], 0)
        extend(t, sequence, more, args.site)
        return NONE
    if name in ("as_list", "copy"):
        return Seq("list", items.values, t.tick(), items.exact)
    if name == "clear":
        state.store(t, sequence, None, Items(()), args.site)
        return NONE
    if name == "pop" and items.exact and items.values and const_of(args.first(), -1) in (0, -1):
        position = const_of(args.first(), -1)
        rest = items.values[1:] if position == 0 else items.values[:-1]
        t.heap.write(sequence, None, Items(rest))
        return _taken(t, sequence, items.values[position], args.site)
    result = blurred(marks_of(sequence, *args.values()))
    if sequence.kind == "shape" or name in ("index", "count"):
        return Plain("data", result)
    if sequence.kind == "tuple":
        return Unknown(result)
    forget(t, sequence)
    return Unknown(result)


def next_of(t: Tracer, iterator: Value, site: Site) -> Value:
    value = element_of(t, iterator)
    if is_plain(value):
        value = Plain("data", marks_of(value))
    value = with_marks(value, frozenset(t.ctx.loops))
    return _taken(t, iterator, value, site) if isinstance(iterator, Seq) else value


def _taken(t: Tracer, source: Seq, value: Value, site: Site) -> Value:
    """An item consumed from a queue or iterator. In a loop body that happens once."""
    frame = t.ctx.frame
    if frame and source.born < frame.born and (source, None) not in frame.writes:
        return with_marks(value, state.draw(t, site)) if is_plain(value) else value
    return value


def call_map_method(t: Tracer, mapping: Map, name: str, args: Arguments) -> Value:
    entries = list(mapping.slots.items())
    keys = items_of(t, mapping)
    if name in ("keys", "iterkeys"):
        return Seq("list", keys.values, t.tick(), keys.exact)
    if name in ("values", "itervalues"):
        return Seq("list", [value for _, value in entries], t.tick(), keys.exact)
    if name in ("items", "iteritems"):
        pairs = zip(keys.values, entries, strict=True)
        rows = [Seq("tuple", [key, present(value)], t.tick()) for key, (_, value) in pairs]
        return Seq("list", rows, t.tick(), keys.exact)
    if name == "copy":
        return new_map(t, Arguments(args.site, [mapping]))
    if name == "update":
        for key, value in new_map(t, args).slots.items():
            if key is UNKNOWN:
                forget(t, mapping)
            else:
                state.store(t, mapping, key, value, args.site)
        return NONE
    if name in ("get", "pop", "setdefault") and args.positional:
        return _look_up(t, mapping, name, args)
    forget(t, mapping)
    return UNKNOWN


def _look_up(t: Tracer, mapping: Map, name: str, args: Arguments) -> Value:
    key = key_of(args.positional[0])
    default = args.positional[1] if len(args.positional) > 1 else NONE
    found = holds(mapping, args.positional[0])
    stored = present(mapping.slots.get(key, UNKNOWN)) if key is not UNKNOWN else UNKNOWN
    value = stored if found else default if found is False else join([stored, default])
    if name == "pop":
        t.heap.write(mapping, key, UNKNOWN if key is UNKNOWN else ABSENT)
    elif name == "setdefault":
        state.store(t, mapping, key, value, args.site)
    return value


def new_map(t: Tracer, args: Arguments) -> Map:
    result = Map(t.tick())
    for source in args.positional:
        result.slots.update(source.slots if isinstance(source, Map) else {UNKNOWN: UNKNOWN})
    result.slots.update(args.keywords.items())
    if args.more_keywords or args.more_positional:
        result.slots[UNKNOWN] = UNKNOWN
    return result
