"""What a `tf.function` tells its calls apart by."""

from __future__ import annotations

from collections.abc import Hashable

from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import is_numpy, type_of
from loopfix.facts.queries import exact_entries, exact_items, identity
from loopfix.facts.types import STATIC
from loopfix.facts.values import UNKNOWN, Const, Either, Map, Plain, Seq, Tensor, Value

_DEPTH = 5


def call_key(args: Arguments) -> Hashable:
    """Arguments with equal keys surely share a trace. What is not known is equal to nothing."""
    if args.more_positional or args.more_keywords:
        return object()
    named = frozenset((name, key_of(value)) for name, value in args.keywords.items())
    return tuple(map(key_of, args.positional)), named


def key_of(value: Value, depth: int = _DEPTH) -> Hashable:
    if isinstance(value, Const):
        return repr(value.value)
    if depth and (items := exact_items(value)) is not None:
        return getattr(value, "kind", ""), tuple(key_of(each, depth - 1) for each in items)
    if depth and (entries := exact_entries(value)) is not None:
        return frozenset((name, key_of(each, depth - 1)) for name, each in entries.items())
    if isinstance(value, (Seq, Map, Either)) or value is UNKNOWN:
        return object()
    if has_known_type(value):
        return type_of(value)
    if type(value) is Tensor and value.op == "get_next":  # the batches of one dataset
        return value.site.node, type_of(value)
    if type(value) is Tensor and value.op == "part" and value.inputs and depth:
        return "part", key_of(value.inputs[0], depth - 1)
    if isinstance(value, Tensor):
        return identity(value)
    return value.serial if isinstance(value, Plain) else value


def has_known_type(value: Value) -> bool:
    """Whether it is a tensor or an array whose dtype and every size are known."""
    dtype, shape = type_of(value)
    is_whole = bool(dtype) and shape is not None and not {None, STATIC} & set(shape)
    return is_whole and (type(value) is Tensor or is_numpy(value))
