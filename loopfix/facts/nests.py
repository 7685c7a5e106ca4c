"""Set two nests of tensors side by side, as TensorFlow does with a loop's inputs and results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from loopfix.facts.conversion import kind_of
from loopfix.facts.queries import exact_entries, exact_items, is_none, is_tensor, leaves
from loopfix.facts.values import Items, Seq, Value

_DEEPEST = 5


class Pair(NamedTuple):
    path: str  # such as `["mean"]` or `.score`
    first: Value
    second: Value


def _parts(value: Value) -> dict[str, Value] | None:
    if (entries := exact_entries(value)) is not None:
        return {f"[{key!r}]": each for key, each in entries.items()}
    if not isinstance(value, Seq) or value.kind not in ("list", "tuple"):
        return None
    items = exact_items(value)
    return None if items is None else {f"[{index}]": each for index, each in enumerate(items)}


def paired(first: Value, second: Value, path: str = "", depth: int = _DEEPEST) -> Iterator[Pair]:
    """The leaves that stand in the same place, and whole parts where the two are not alike."""
    ones, others = _parts(first), _parts(second)
    if not ones or not others or ones.keys() != others.keys() or not depth:
        yield Pair(path, first, second)
        return
    fields = first.fields if isinstance(first, Seq) else ()
    for index, (key, one) in enumerate(ones.items()):
        step = f".{fields[index]}" if len(fields) == len(ones) else key
        yield from paired(one, others[key], path + step, depth - 1)


def leaves_held(held: Iterable[Value]) -> list[Value]:
    """Of an object's parts or slots, where `Items` stands for all that was added to it."""
    return [leaf for part in held for value in values_of(part) for leaf in leaves(value)]


def values_of(slot: Value) -> tuple[Value, ...]:
    """What a slot holds: the items of a sequence, or one value."""
    return slot.values if isinstance(slot, Items) else (slot,)


def tensor_count(value: Value) -> int | None:
    """How many tensors a nest holds, if it is known in full and holds nothing else."""
    if (parts := _parts(value)) is None:
        return 1 if is_tensor(value) else None
    counts = [tensor_count(each) or 0 for each in parts.values()]
    return sum(counts) if all(counts) else None


def outline(value: Value) -> str:
    """Its outermost level in words, which differ where structures do. Empty if it is not known."""
    if is_none(value):
        return "None"
    if (entries := exact_entries(value)) is not None:
        return f"a dict of {', '.join(sorted(map(repr, entries))) or 'nothing'}"
    if (parts := _parts(value)) is not None:
        return f"a sequence of {len(parts)}"
    return "one tensor" if kind_of(value) == "tensor" else ""


def difference(first: Value, second: Value, *, checks_types: bool) -> tuple[str, str, str] | None:
    """Where two nests surely differ, and what each has. `checks_types`: a list is no tuple."""
    for path, one, other in paired(first, second):
        if outline(one) and outline(other) and outline(one) != outline(other):
            return path, outline(one), outline(other)
    if checks_types and isinstance(first, Seq) and isinstance(second, Seq):
        is_other_kind = _parts(first) and _parts(second) and first.kind != second.kind
        return ("", f"a {first.kind}", f"a {second.kind}") if is_other_kind else None
    return None
