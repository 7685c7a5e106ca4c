"""Questions about values: what they hold, and what they are on every path."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, TypeGuard

from loopfix.facts.marks import NO_MARKS, Marks
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Const,
    Either,
    Function,
    Handle,
    HandleKind,
    Instance,
    Lazy,
    Map,
    Partial,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
)

_NESTS = frozenset([Either, Seq, Map])
_DATA = (Const, Plain)
_DEEPEST = 5


def settled(value: Value) -> Value:
    """A binding's value as far as the trace needed it."""
    return value.value if isinstance(value, Lazy) else value


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def leaves(value: Value, depth: int = _DEEPEST, *, certain: bool = False) -> list[Value]:
    """What a nest holds. With `certain`, only what it holds on every path."""
    if type(value) not in _NESTS:
        return [value]
    found: list[Value] = []
    for each in _parts(value) if depth and not (certain and type(value) is Either) else ():
        if type(each) in _NESTS:
            found += leaves(each, depth - 1, certain=certain)
        else:
            found.append(each)
    return found


def mutables_in(nests: Iterable[Value], depth: int = 3) -> frozenset[Value]:
    """The lists and dicts within nests, which a pick or a shallow copy shares with them."""
    found: set[Value] = set()
    for nest in nests if depth else ():
        if isinstance(nest, (Seq, Map)):
            held = nest.items.values if isinstance(nest, Seq) else nest.slots.values()
            inner = [each for each in held if isinstance(each, (Seq, Map))]
            found.update(e for e in inner if isinstance(e, Map) or e.kind != "tuple")
            found |= mutables_in(inner, depth - 1)
    return frozenset(found)


def tensors_in(value: Value) -> list[Tensor]:
    if type(value) not in _NESTS:
        return [value] if isinstance(value, Tensor) else []
    return [leaf for leaf in leaves(value, certain=True) if isinstance(leaf, Tensor)]


def marks_of(*values: Value) -> Marks:
    marks = NO_MARKS
    for value in values:
        for leaf in _distinct_leaves(value) if type(value) in _NESTS else (value,):
            if not leaf.marks <= marks:
                marks = marks | leaf.marks if marks else leaf.marks
    return marks


def _distinct_leaves(nest: Value) -> list[Value]:
    """`leaves`, with each inner nest opened once. Joins make nests that share most parts."""
    found, layer, seen = [], [nest], {nest}
    for _ in range(_DEEPEST):
        held, layer = [each for inner in layer for each in _parts(inner)], []
        for each in held:
            if type(each) not in _NESTS:
                found.append(each)
            elif each not in seen:
                seen.add(each)
                layer.append(each)
        if not layer:
            break
    return found


def _parts(nest: Value) -> Iterable[Value]:
    if isinstance(nest, Seq):
        return nest.items.values
    return nest.slots.values() if isinstance(nest, Map) else options_of(nest)


def blurred(marks: Marks) -> Marks:
    return frozenset([mark.blurred for mark in marks if mark.blurred]) if marks else NO_MARKS


def const_of(value: Value | None, default: Any = None) -> Any:
    return value.value if isinstance(value, Const) else default


def is_none(value: Value | None) -> bool:
    """Whether an argument is None or left out."""
    return value is None or (isinstance(value, Const) and value.value is None)


def is_tensor(value: Value | None) -> bool:
    """Whether it is one tensor or variable on every path."""
    if isinstance(value, Tensor):
        return value.kind == "tensor"
    return isinstance(value, Either) and all(map(is_tensor, value.options))


def is_number(value: Value | None) -> bool:
    """Whether it is one of Python's own numbers, or a bool."""
    is_vague = isinstance(value, Plain) and value.kind == "number"
    return is_vague or type(const_of(value)) in (int, float, bool)


def is_plain(value: Value) -> bool:
    """Whether it holds Python and NumPy data only."""
    if type(value) not in _NESTS:
        return isinstance(value, _DATA)
    return all(isinstance(leaf, _DATA) for leaf in leaves(value))


def exact_items(value: Value | None) -> tuple[Value, ...] | None:
    return value.items.values if isinstance(value, Seq) and value.items.exact else None


def exact_entries(value: Value | None) -> dict[Hashable, Value] | None:
    """A dict's entries, if it has the same keys on every path."""
    if not isinstance(value, Map) or UNKNOWN in value.slots:
        return None
    return None if any(ABSENT in options_of(each) for each in value.slots.values()) else value.slots


def is_same(first: Value, second: Value) -> bool:
    """Whether two are one value. Reading it from an attribute may give a copy with more marks."""
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return identity(first) == identity(second)
    if isinstance(first, Plain) and isinstance(second, Plain):
        return first.serial == second.serial
    return first is second and first is not UNKNOWN


def identity(tensor: Tensor) -> Hashable:
    is_copyable = tensor.born and tensor.op != "part"
    return (tensor.born, tensor.op) if is_copyable else tensor


def with_marks(value: Value, marks: Marks) -> Value:
    """A copy of Python data with more marks. Values with an identity are returned as they are."""
    if marks <= value.marks or not isinstance(value, (Const, Plain, Unknown)):
        return value
    return value.changed(marks=value.marks | marks)


def marked(value: Value, marks: Marks) -> Value:
    """`with_marks`, for tensors too."""
    if type(value) is Tensor:
        return value.changed(marks=value.marks | marks)
    return with_marks(value, marks)


def is_symbolic(value: Value) -> bool:
    """Whether it is a tensor that has no value yet, on every path."""
    if type(value) is Tensor:
        return value.symbolic and value.kind == "tensor"
    return isinstance(value, Either) and all(map(is_symbolic, value.options))


def array_of(value: Value) -> Tensor | None:
    """The TensorArray that it is on every path, as that was made."""
    arrays = {each.array if isinstance(each, Tensor) else None for each in options_of(value)}
    return arrays.pop() if len(arrays) == 1 else None


def is_handle(value: Value | None, kind: HandleKind) -> bool:
    return isinstance(value, Handle) and value.kind == kind


def unwrapped(callee: Value | None) -> Function | None:
    """The project's function behind a partial or a bound method."""
    while isinstance(callee, Partial):
        callee = callee.callee
    return callee if isinstance(callee, Function) else None


def is_frozen_object(value: Value) -> TypeGuard[Tensor | Handle | Instance]:
    """Whether a trace holds on to this very tensor, variable, layer or optimizer."""
    if isinstance(value, Instance):
        return any(base.startswith(("tf.", "keras.")) for base in value.cls.foreign_bases())
    is_eager = isinstance(value, Tensor) and value.kind == "tensor" and not value.symbolic
    return is_eager or is_handle(value, "layer") or is_handle(value, "optimizer")
