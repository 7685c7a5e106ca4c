"""The methods of lists, deques, sets and dicts."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.events import How
from loopfix.facts.marks import NO_MARKS
from loopfix.facts.queries import (
    blurred,
    const_of,
    marks_of,
)
from loopfix.facts.values import ABSENT, NONE, UNKNOWN, Items, Map, Plain, Seq, Value
from loopfix.interpreter.containers import (
    extend,
    forget,
    holds,
    items_of,
    key_of,
    new_map,
    put_entry,
)
from loopfix.interpreter.heap import any_of, join, present
from loopfix.interpreter.machine import Machine

_REORDERS = frozenset("pop popleft remove discard reverse sort rotate".split())


def call_method(t: Machine, container: Seq | Map, name: str, args: Arguments) -> Value | None:
    """None if the call is opaque."""
    if isinstance(container, Seq):
        return _call_sequence_method(t, container, name, args)
    return _call_map_method(t, container, name, args)


def _call_sequence_method(t: Machine, sequence: Seq, name: str, args: Arguments) -> Value | None:
    items = sequence.items
    if name == "add":
        t.use(args.first(), How.CALLED, args.site)
    if name in ("append", "add", "extend"):
        more = args.first() if name == "extend" else Seq("list", [args.first()], 0)
        extend(t, sequence, more, args.site)
        return NONE
    if name in ("as_list", "copy"):
        return Seq("list", items.values, t.tick(), items.exact)
    if name == "clear":
        t.store(sequence, None, Items(()), args.site)
        return NONE
    if name == "pop" and items.exact and items.values and const_of(args.first(), -1) in (0, -1):
        position = const_of(args.first(), -1)
        rest = items.values[1:] if position == 0 else items.values[:-1]
        t.heap.write(sequence, None, Items(rest))
        t.has_effect(sequence.born)
        return t.consumed(sequence, items.values[position], args.site)
    result = blurred(marks_of(sequence, *args.values()))
    if sequence.kind == "shape" or name in ("index", "count"):
        return Plain("data", result)
    if name not in _REORDERS or args.keywords:
        return None
    taken = t.notes.labelled(any_of(items.values, result))
    forget(t, sequence)
    return taken


def _call_map_method(t: Machine, mapping: Map, name: str, args: Arguments) -> Value | None:
    if name in ("get", "pop", "setdefault") and args.positional:
        return _look_up(t, mapping, name, args)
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
                t.store(mapping, key, value, args.site)
        return NONE
    return None


def _look_up(t: Machine, mapping: Map, name: str, args: Arguments) -> Value:
    key = key_of(args.positional[0])
    default = args.positional[1] if len(args.positional) > 1 else NONE
    found = holds(mapping, args.positional[0])
    is_listed = key is not UNKNOWN and key in mapping.slots
    stored = present(mapping.slots[key]) if is_listed else any_of(mapping.slots.values(), NO_MARKS)
    stored = t.notes.labelled(stored)
    value = stored if found else default if found is False else join([stored, default])
    if name == "pop" and key is UNKNOWN:
        forget(t, mapping)
    elif name == "pop":
        t.heap.write(mapping, key, ABSENT)
        t.has_effect(mapping.born)
    elif name == "setdefault":
        put_entry(t, mapping, key, value, args.site)
    return t.loaded(mapping, key, value, args.site) if name == "get" else value
