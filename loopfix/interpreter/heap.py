"""Writes to slots, journalled so that a branch can be undone and merged with its sibling."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from loopfix.facts.context import Changes, Slot
from loopfix.facts.conversion import type_of
from loopfix.facts.marks import Marks
from loopfix.facts.queries import is_number, marks_of, options_of
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Const,
    Either,
    Holder,
    Items,
    Plain,
    Symbol,
    Unknown,
    Value,
    Variable,
)

_MOST_OPTIONS = 6
MOST_ITEMS = 64
_ALIKE = (Const, Symbol, Plain, Unknown)  # the others are the same only if they are one object

Written = dict[Slot, dict[Value, None]]


class _Journal:
    """The earlier values of the slots that are written in holders older than itself."""

    __slots__ = ("_open", "before", "born")

    def __init__(self, born: int, open_journals: list[_Journal]) -> None:
        self.born = born
        self.before: Changes = {}
        self._open = open_journals

    def __enter__(self) -> Changes:
        self._open.append(self)
        return self.before

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._open.pop()
        for outer in self._open[-1:]:
            for slot, value in self.before.items():
                if slot[0].born <= outer.born:
                    outer.before.setdefault(slot, value)


class Heap:
    def __init__(self, now: Callable[[], int]) -> None:
        self._now = now
        self._journals: list[_Journal] = []
        self._trails: list[_Journal] = []
        self._attempts: list[tuple[int, Written]] = []
        self.label: Callable[[Value], Value] | None = None
        # What unseen code has been given, and which of that has been written to since.
        self.exposed: set[Value] = set()
        self.stale: dict[Holder, None] = {}

    def write(self, holder: Holder, key: Hashable, value: Value) -> None:
        for journal in self._journals[-1:] + self._trails:
            if holder.born <= journal.born:
                journal.before.setdefault((holder, key), holder.slots.get(key, ABSENT))
        value = self.label(value) if self.label else value
        for born, written in self._attempts:
            if holder.born <= born:
                values = written.setdefault((holder, key), {holder.slots.get(key, ABSENT): None})
                values[value] = None
        self._put(holder, key, value)

    def _put(self, holder: Holder, key: Hashable, value: Value) -> None:
        if holder in self.exposed:
            self.stale[holder] = None
        if value is ABSENT:
            holder.slots.pop(key, None)
        else:
            holder.slots[key] = value

    def open_trail(self) -> Changes:
        """`watch`, for a stretch that does not end with a block."""
        self._trails.append(_Journal(self._now(), []))
        return self._trails[-1].before

    def close_trail(self, trail: Changes) -> None:
        self._trails = [each for each in self._trails if each.before is not trail]

    def watch(self) -> _Journal:
        """Collect the earlier value of each older slot that the block writes."""
        return _Journal(self._now(), self._journals)

    @contextmanager
    def attempt(self) -> Iterator[Written]:
        """Collect each value that an older slot has during a block, in any branch."""
        self._attempts.append((self._now(), {}))
        try:
            yield self._attempts[-1][1]
        finally:
            self._attempts.pop()

    @contextmanager
    def for_good(self) -> Iterator[None]:
        """Write so that no branch undoes it: a module loads once, whichever branch asks."""
        saved = self._journals, self._trails, self._attempts
        self._journals, self._trails, self._attempts = [], [], []
        try:
            yield
        finally:
            self._journals, self._trails, self._attempts = saved

    def undo(self, before: Changes) -> Changes:
        """Restore the holders that existed before a block, and return what it had written."""
        after: Changes = {}
        for slot, value in before.items():
            holder, key = slot
            after[slot] = holder.slots.get(key, ABSENT)
            self._put(holder, key, value)
        return after


def join(values: Sequence[Value], *, all_run: bool = False) -> Value:
    """One value that stands for any of them. `all_run`: each branch is traced for certain."""
    if not values:
        return UNKNOWN
    first = values[0]
    if values.count(first) == len(values):
        return first
    if Items in map(type, values):
        return _join_items([value for value in values if type(value) is Items], all_run)
    options: list[Value] = []
    for value in values:
        if type(value) is Either:
            new = value.options
            options += [each for each in new if not _is_among(each, options)] if options else new
        elif not options or not _is_among(value, options):
            options.append(value)
        if len(options) > _MOST_OPTIONS:
            every = [option for each in values for option in options_of(each)]
            marks = marks_of(*every)
            return any_number(every, marks) or any_of(every, marks)
    if len(options) == 1:
        # Alike is not equal: the one that stands for several is computed in no one way.
        terms = {option.term for value in values for option in options_of(value)}
        return options[0] if len(terms) == 1 else options[0].changed(term=None)
    return Either(tuple(options))


def any_number(values: Iterable[Value], marks: Marks) -> Plain | None:
    """One of many numbers of one type, as a vocabulary's are. None for other values."""
    dtypes = {type_of(each).dtype if is_number(each) else None for each in values}
    if len(dtypes) != 1 or None in dtypes:
        return None
    return Plain("number", marks).changed(dtype=dtypes.pop())


def any_of(values: Iterable[Value], marks: Marks) -> Unknown:
    """An unknown one of them, or a part of one. What is done to it may be done to each."""
    unknown = Unknown(marks)
    for value in values:
        for each in options_of(value):
            if sources := {each} if isinstance(each, (Holder, Variable)) else each.sources:
                unknown.sources |= sources
    return unknown


def _is_among(value: Value, options: list[Value]) -> bool:
    if value in options:
        return True
    for option in options if isinstance(value, _ALIKE) else ():
        if option.marks == value.marks and _same(value, option):
            return True
    return False


def _same(first: Value, second: Value) -> bool:
    if isinstance(first, Const) and isinstance(second, Const):
        return type(first.value) is type(second.value) and first.value == second.value
    if isinstance(first, Symbol) and isinstance(second, Symbol):
        return first.name == second.name
    if isinstance(first, Plain) and isinstance(second, Plain):
        facts = [(e.kind, e.shape, e.dtype, e.is_dynamic_size) for e in (first, second)]
        return facts[0] == facts[1]
    return type(first) is type(second) is Unknown and ABSENT not in (first, second)


def _join_items(contents: list[Items], all_run: bool) -> Items:
    if len({len(each.values) for each in contents}) == 1:
        columns = zip(*(each.values for each in contents), strict=True)
        return Items(tuple(map(join, columns)), all(each.exact for each in contents))
    every = dict.fromkeys(value for each in contents for value in each.values)
    in_all = set(every).intersection(*(each.values for each in contents))
    # One item stands for all that unseen code may have put in, or each join would add another.
    unseen = [
        value for value in every if value.volatile and type(value) is Unknown and not value.term
    ]
    known = (value for value in every if value not in unseen)
    values = [value if all_run or value in in_all else maybe(value) for value in known]
    values += [each.changed(marks=marks_of(*unseen)) for each in unseen[:1]]
    return Items(shortened(values), exact=False)


def shortened(values: Sequence[Value]) -> tuple[Value, ...]:
    """The items of a long sequence, with one unknown value for the earliest of them."""
    if len(values) <= MOST_ITEMS:
        return tuple(values)
    earliest = values[: 1 - MOST_ITEMS]
    return any_of(earliest, marks_of(*earliest)), *values[1 - MOST_ITEMS :]


def maybe(value: Value) -> Value:
    if isinstance(value, Either) and ABSENT in value.options and not value.term:
        return value  # a copy would be one more item at each join of a list
    return join([value, ABSENT])


def present(value: Value) -> Value:
    """A slot's value on the paths where it has one; on the others, reading it would fail."""
    if isinstance(value, Either) and ABSENT in value.options:
        return join([option for option in value.options if option is not ABSENT])
    return UNKNOWN if value is ABSENT else value
