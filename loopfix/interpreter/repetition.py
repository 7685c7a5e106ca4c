"""Trace a few passes of a loop, so that they stand for any number."""

from __future__ import annotations

from collections.abc import Callable

from loopfix.core.sites import Site
from loopfix.facts.context import Changes, PythonLoop
from loopfix.facts.queries import options_of
from loopfix.facts.terms import CHOICE, Term
from loopfix.facts.values import (
    ABSENT,
    NO_MARKS,
    Const,
    Either,
    Holder,
    Items,
    Marks,
    Plain,
    Tensor,
    Unknown,
    Value,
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
            if not t.recorder or is_settled:
                break
        else:
            t.notes.gap(f"what the loop at line {site.place.line} changes could not be worked out")
    return changes


def _count_older(changes: Changes, serial: int) -> int:
    """Each pass may make arrays of its own, whose versions are kept under new keys."""
    return sum(holder.serial < serial and not isinstance(key, Plain) for holder, key in changes)


def vague(value: Const, marks: Marks) -> Plain:
    return Plain("number" if type(value.value) in (int, float) else "data", value.marks | marks)


def _widen(t: Machine, changes: Changes, born: int, marks: Marks) -> None:
    for (holder, key), old in list(changes.items()):
        new = holder.slots.get(key, ABSENT)
        if holder.born <= born and new is not old and ABSENT not in (old, new):
            wide = _wider(t, old, new, marks)
            if wide is not new:
                t.heap.write(
                    holder, key, t.notes.derive(wide, CHOICE, Term("a later pass"), old, new)
                )


def _wider(t: Machine, old: Value, new: Value, marks: Marks) -> Value:
    if isinstance(new, Items) and isinstance(old, Items):
        if len(new.values) != len(old.values):
            return Items(new.values, exact=False)
        pairs = zip(old.values, new.values, strict=True)
        return Items(tuple(b if a is b else _wider(t, a, b, marks) for a, b in pairs), new.exact)
    if isinstance(new, Const):
        return vague(new, marks)
    if not t.recorder:
        return new
    if isinstance(new, Plain | Unknown) or type(new) is Tensor:
        return new.changed(term=None, sources=new.sources | old.sources)
    if any(isinstance(option, Const) for option in options_of(new)):
        options = (vague(o, marks) if isinstance(o, Const) else o for o in options_of(new))
        return join(list(options))
    return new.changed(term=None) if isinstance(new, Either) else new
