"""Trace a few passes of a loop, so that they stand for any number."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from loopfix.core.sites import Site
from loopfix.facts.context import Changes, PythonLoop
from loopfix.facts.conversion import type_of
from loopfix.facts.marks import NO_MARKS, Marks
from loopfix.facts.nests import values_of
from loopfix.facts.queries import is_number, leaves, options_of
from loopfix.facts.terms import CHOICE, Term
from loopfix.facts.values import (
    ABSENT,
    Const,
    Either,
    Holder,
    Items,
    Map,
    Plain,
    PlainKind,
    Seq,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter.heap import join
from loopfix.interpreter.machine import Machine

_MOST_PASSES = 4


def any_number_of_times(
    t: Machine, site: Site, one_pass: Callable[[], None], loop: PythonLoop | None = None
) -> Changes:
    """Returns the value before the loop of each slot that it writes.

    A check needs only the first pass, which is certain to be as traced. A proof must hold for
    every pass, so it goes on until a pass writes nothing that the one before it did not.
    """
    born, serial = t.now, Holder(0).serial
    marks = frozenset([loop]) if loop else NO_MARKS
    with t.heap.watch() as changes:
        for number in range(_MOST_PASSES):
            known = _count_older(changes, serial)
            with t.heap.watch() as this_pass:
                one_pass()
            _widen(t, this_pass, born, marks)
            is_settled = number and known == _count_older(changes, serial)
            is_settled = is_settled and not _hands_on(this_pass, born)
            if not t.recorder or is_settled:
                break
        else:
            t.notes.gap(f"what the loop at line {site.place.line} changes could not be worked out")
    return changes


def _count_older(changes: Changes, serial: int) -> int:
    """Each pass may make arrays of its own, whose versions are kept under new keys."""
    return sum(holder.serial < serial and not isinstance(key, Plain) for holder, key in changes)


def _hands_on(changes: Changes, born: int) -> bool:
    """Whether a pass gave an older slot another older object, which the next may hand further."""
    return any(
        holder.born <= born and new is not old and getattr(new, "born", born + 1) <= born
        for (holder, key), old in changes.items()
        if isinstance(new := holder.slots.get(key), (Variable, Holder))
    )


def vague(value: Const, marks: Marks) -> Plain:
    other: PlainKind = "text" if isinstance(value.value, str) else "data"
    return Plain("number" if is_number(value) else other, value.marks | marks)


def _widen(t: Machine, changes: Changes, born: int, marks: Marks) -> None:
    written = {
        (holder, key): (old, new)
        for (holder, key), old in changes.items()
        if holder.born <= born and (new := holder.slots.get(key, ABSENT)) not in (old, ABSENT)
    }
    drift = _drift([pair for pair in written.values() if pair[0] is not ABSENT])
    for (holder, key), (old, new) in written.items():
        wide = new if old is ABSENT else _wider(t, old, new, marks)
        wide = _untyped(wide, drift, born) if any(drift) else wide
        if wide is not new:
            t.heap.write(holder, key, t.notes.derive(wide, CHOICE, Term("a later pass"), old, new))


class _Drift(NamedTuple):
    """What a pass changes about the types of its values, and so a later pass may too."""

    dtype: bool
    rank: bool
    sizes: bool


def _drift(pairs: list[tuple[Value, Value]]) -> _Drift:
    types = [
        (type_of(old), type_of(new))
        for before, after in pairs
        for first, second in zip(values_of(before), values_of(after), strict=False)
        if first is not second
        for old, new in zip(leaves(first, 3), leaves(second, 3), strict=False)
        if any(
            isinstance(each, Tensor) or getattr(each, "kind", "") == "array" for each in (old, new)
        )
    ]
    shapes = [(old.shape, new.shape) for old, new in types if old.shape != new.shape]
    return _Drift(
        any(old.dtype != new.dtype for old, new in types),
        any(old is None or new is None or len(old) != len(new) for old, new in shapes),
        bool(shapes),
    )


def _untyped(value: Value, drift: _Drift, born: int) -> Value:
    if isinstance(value, Items):
        return value.changed(values=tuple(_untyped(each, drift, born) for each in value.values))
    if isinstance(value, Either):
        return value.changed(options=tuple(_untyped(each, drift, born) for each in value.options))
    if isinstance(value, (Seq, Map)) and value.born > born:
        value.slots.update({key: _untyped(v, drift, value.born) for key, v in value.slots.items()})
    is_array = isinstance(value, Plain) and value.kind == "array"
    if not isinstance(value, (Plain, Tensor)) or not (is_array or _is_new(value, born)):
        return value
    shape = value.shape and (None,) * len(value.shape) if drift.sizes else value.shape
    return value.changed(
        dtype=None if drift.dtype else value.dtype, shape=None if drift.rank else shape
    )


def _wider(t: Machine, old: Value, new: Value, marks: Marks) -> Value:
    if isinstance(new, Items) and isinstance(old, Items):
        if len(new.values) != len(old.values):
            return Items(new.values, exact=False)
        pairs = zip(old.values, new.values, strict=True)
        return Items(tuple(b if a is b else _wider(t, a, b, marks) for a, b in pairs), new.exact)
    if isinstance(new, Const):
        return vague(new, marks)
    if isinstance(new, Seq) and isinstance(old, Seq) and _goes_on_from(new.items, old.items):
        t.heap.write(new, None, new.items.changed(exact=False))
    if not t.recorder:
        return new
    if isinstance(new, (Plain, Unknown)) or type(new) is Tensor:
        return new.changed(term=None, sources=new.sources | old.sources)
    if any(isinstance(option, Const) for option in options_of(new)):
        options = (vague(o, marks) if isinstance(o, Const) else o for o in options_of(new))
        return join(list(options))
    return new.changed(term=None) if isinstance(new, Either) else new


def _goes_on_from(new: Items, old: Items) -> bool:
    """As `parts = parts + [x]` does, of which another pass gives another length."""
    shorter, longer = sorted((new.values, old.values), key=len)
    return new.exact and len(shorter) < len(longer) and all(each in longer for each in shorter)


def _is_new(value: Value, born: int) -> bool:
    return type(value) is Tensor and value.born > born
