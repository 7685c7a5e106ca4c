"""Writes to slots, journalled so that a branch can be undone and merged with its sibling."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from loopfix.analysis.values import (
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
    marks_of,
    options_of,
)

Slot = tuple[Holder, Hashable]
Changes = dict[Slot, Value]
_MOST_OPTIONS = 6
_MOST_ITEMS = 64


class Heap:
    def __init__(self) -> None:
        self._journals: list[Changes] = []

    def write(self, holder: Holder, key: Hashable, value: Value) -> None:
        if self._journals:
            self._journals[-1].setdefault((holder, key), holder.slots.get(key, ABSENT))
        _put(holder, key, value)

    @contextmanager
    def watch(self) -> Iterator[Changes]:
        """Collect the earlier value of each slot that the block writes."""
        before: Changes = {}
        self._journals.append(before)
        try:
            yield before
        finally:
            self._journals.pop()
            if self._journals:
                for slot, value in before.items():
                    self._journals[-1].setdefault(slot, value)

    @contextmanager
    def for_good(self) -> Iterator[None]:
        """Write so that no branch undoes it: a module loads once, whichever branch asks."""
        journals, self._journals = self._journals, []
        try:
            yield
        finally:
            self._journals = journals

    def undo(self, before: Changes, older_than: int) -> Changes:
        """Restore the holders that existed before a block, and return what it had written."""
        after: Changes = {}
        for (holder, key), value in before.items():
            if holder.born < older_than:
                after[holder, key] = holder.slots.get(key, ABSENT)
                _put(holder, key, value)
        return after


def _put(holder: Holder, key: Hashable, value: Value) -> None:
    if value is ABSENT:
        holder.slots.pop(key, None)
    else:
        holder.slots[key] = value


def join(values: Sequence[Value], *, all_run: bool = False) -> Value:
    """One value that stands for any of them. `all_run`: each branch is traced for certain."""
    if not values:
        return UNKNOWN
    if len(values) == 1:
        return values[0]
    if contents := [value for value in values if isinstance(value, Items)]:
        return _join_items(contents, all_run)
    options: list[Value] = []
    for value in values:
        options += [new for new in options_of(value) if not any(_same(new, o) for o in options)]
    if len(options) == 1:
        return options[0]
    if len(options) > _MOST_OPTIONS:
        return Unknown(marks_of(*options))
    return Either(tuple(options))


def _same(first: Value, second: Value) -> bool:
    if first is second:
        return True
    if first.marks != second.marks:
        return False
    if isinstance(first, Const) and isinstance(second, Const):
        return type(first.value) is type(second.value) and first.value == second.value
    if isinstance(first, Symbol) and isinstance(second, Symbol):
        return first.name == second.name
    if isinstance(first, Plain) and isinstance(second, Plain):
        return first.kind == second.kind
    return type(first) is type(second) is Unknown and ABSENT not in (first, second)


def _join_items(contents: list[Items], all_run: bool) -> Items:
    if len({len(each.values) for each in contents}) == 1:
        columns = zip(*(each.values for each in contents), strict=True)
        return Items(tuple(map(join, columns)), all(each.exact for each in contents))
    every = dict.fromkeys(value for each in contents for value in each.values)
    values = [
        value if all_run or all(value in each.values for each in contents) else maybe(value)
        for value in every
    ]
    return Items(tuple(values[-_MOST_ITEMS:]), exact=False)


def maybe(value: Value) -> Value:
    return join([value, ABSENT])


def present(value: Value) -> Value:
    """A slot's value on the paths where it has one; on the others, reading it would fail."""
    if isinstance(value, Either) and ABSENT in value.options:
        return join([option for option in value.options if option is not ABSENT])
    return UNKNOWN if value is ABSENT else value
