"""From an op's operands to the type of its result. What is not sure is left unknown."""

from __future__ import annotations

from collections.abc import Callable

from loopfix.facts.types import STATIC, Operand, Operands, Shape, Type
from loopfix.specs.operands import (
    axes_asked,
    broadcast,
    data_of,
    dtype_asked,
    each_of,
    first_of,
    integer,
    is_number,
    matched,
    shape_asked,
    shared_dtype,
    size_asked,
)

Rule = Callable[[Operands], Type]

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_REAL_PARTS: dict[str | None, str] = {"complex64": "float32", "complex128": "float64"}
_QUOTIENTS: dict[str | None, str] = {
    **dict.fromkeys(("int8", "uint8", "int16", "uint16"), "float32"),
    **dict.fromkeys(("int32", "uint32", "int64", "uint64"), "float64"),
}
# `tf.range` gives the last of these that an operand has.
_RANGE_DTYPES = ("int32", "int64", "float32", "float64")


def unknown(given: Operands) -> Type:
    return Type()


def same(given: Operands) -> Type:
    return data_of(given).type


def same_dtype(given: Operands) -> Type:
    """A Python or NumPy operand may be converted to suit another, so only a tensor counts."""
    data = data_of(given)
    return Type(data.type.dtype if data.is_tensor else None)


def floating(given: Operands) -> Type:
    """Of an op on floats, which may cast anything else."""
    dtype, shape = same(given)
    return Type(dtype if dtype in _FLOATS else None, shape)


def keras_floating(given: Operands) -> Type:
    """Keras converts what is no tensor by its own settings."""
    return floating(given) if data_of(given).is_tensor else Type(None, same(given).shape)


def magnitude(given: Operands) -> Type:
    dtype, shape = same(given)
    return Type(_REAL_PARTS.get(dtype, dtype), shape)


def typed(dtype: str | None, rule: Rule = unknown, unless: str = "") -> Rule:
    """A rule's shape with a fixed dtype, unless one of the named parameters asks for another."""
    return lambda given: Type(dtype_asked(given, dtype, unless), rule(given).shape)


def scalar(given: Operands) -> Type:
    return Type(same(given).dtype, ())


def broadcast_of(names: str) -> Rule:
    def rule(given: Operands) -> Type:
        operands = each_of(given, names)
        return Type(shared_dtype(operands), broadcast(each.type.shape for each in operands))

    return rule


binary = broadcast_of("x y")
comparison = typed("bool", binary)


def quotient(given: Operands) -> Type:
    dtype, shape = binary(given)
    if not any(each.is_tensor for each in each_of(given, "x y")):
        return Type(None, shape)  # TensorFlow 1 leaves these to Python
    return Type(_QUOTIENTS.get(dtype, dtype), shape)


def clipped(given: Operands) -> Type:
    """The bounds may not widen the tensor."""
    return Type(same_dtype(given).dtype, same(given).shape)


def summed(given: Operands) -> Type:
    items = data_of(given).items or ()
    return Type(shared_dtype(items), matched([each.type.shape for each in items]))


def converted(given: Operands) -> Type:
    dtype, shape = same(given)
    if first_of(given, "dtype_hint preferred_dtype"):
        dtype = None
    asked = given("shape")
    return Type(dtype_asked(given, dtype), shape_asked(asked) if asked else shape)


def shaped(given: Operands) -> Type:
    return Type(None, shape_asked(first_of(given, "shape dims")))


fresh = typed("float32", shaped, unless="dtype")


def sampled(given: Operands) -> Type:
    """A mean or bound that is no scalar can widen the result."""
    dtype, shape = fresh(given)
    options = filter(None, map(given, ("mean", "stddev", "minval", "maxval")))
    return Type(dtype, shape if all(each.type.shape == () for each in options) else None)


def reshaped(given: Operands) -> Type:
    return Type(same(given).dtype, shaped(given).shape)


def dimensions(given: Operands) -> Type:
    shape = same(given).shape
    return Type(None, (None if shape is None else len(shape),))


def one_hot(given: Operands) -> Type:
    return Type(dtype_asked(given, None if first_of(given, "on_value off_value") else "float32"))


def expanded(default_axis: int | None) -> Rule:
    def rule(given: Operands) -> Type:
        dtype, shape = same(given)
        axis = first_of(given, "axis dim") or Operand(literal=default_axis)
        return Type(dtype, _inserted(shape, axis, 1))

    return rule


def stacked(given: Operands) -> Type:
    items = data_of(given).items
    if not items:
        return Type()
    shape = matched([each.type.shape for each in items])
    axis = given("axis") or Operand(literal=0)
    return Type(shared_dtype(items), _inserted(shape, axis, len(items)))


def _inserted(shape: Shape | None, axis: Operand, size: int) -> Shape | None:
    at = integer(axis)
    if shape is None or at is None or not -len(shape) - 1 <= at <= len(shape):
        return None
    at %= len(shape) + 1
    return (*shape[:at], size, *shape[at:])


def concatenated(given: Operands) -> Type:
    items = (first_of(given, "values tensors") or Operand()).items
    if not items:
        return Type()
    dtype = shared_dtype(items)
    shapes = [each.type.shape for each in items if each.type.shape]
    axis = integer(given("axis") or Operand(literal=-1))  # only Keras lets it be left out
    if len(shapes) < len(items) or axis is None:
        return Type(dtype)
    if not all(-len(shape) <= axis < len(shape) for shape in shapes):
        return Type(dtype)
    axis %= len(shapes[0])
    rest = matched([shape[:axis] + shape[axis + 1 :] for shape in shapes])
    if rest is None:
        return Type(dtype)
    sizes = [shape[axis] for shape in shapes]
    size = None if None in sizes else STATIC if STATIC in sizes else sum(filter(None, sizes))
    return Type(dtype, (*rest[:axis], size, *rest[axis:]))


def _flag(given: Operands, names: str) -> bool | None:
    """Whether any of some options, which are off by default, is on."""
    options = [option.literal for option in map(given, names.split()) if option]
    return None if None in options else any(options)


def reduced(rule: Rule) -> Rule:
    """A rule's dtype, with the shape that is left after a reduction."""
    return lambda given: Type(rule(given).dtype, _reduced_shape(given))


def _reduced_shape(given: Operands) -> Shape | None:
    shape = same(given).shape
    asked = first_of(given, "axis reduction_indices")
    keeps = _flag(given, "keepdims keep_dims")
    if shape is None or keeps is None:
        return () if asked is None and keeps is False else None
    axes = axes_asked(asked, len(shape)) if asked else set(range(len(shape)))
    if axes is None:
        return None
    if keeps:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def product(given: Operands) -> Type:
    operands = each_of(given, "a b")
    dtype = dtype_asked(given, shared_dtype(operands), "output_type")
    if any(_flag(given, f"{side}_is_sparse") is not False for side in "ab"):
        dtype = None  # that kernel turns bfloat16 into float32
    a, b = (each.type.shape for each in operands)
    flips_a, flips_b = (_flag(given, f"transpose_{side} adjoint_{side}") for side in "ab")
    if a is None or b is None or min(len(a), len(b)) < 2 or flips_a is None or flips_b is None:
        return Type(dtype)
    batch = broadcast([a[:-2], b[:-2]])
    rows, columns = a[-1 if flips_a else -2], b[-2 if flips_b else -1]
    return Type(dtype, None if batch is None else (*batch, rows, columns))


def chosen(given: Operands) -> Type:
    condition = (given("condition") or Operand()).type.shape
    if given("x") is None and given("y") is None:
        return Type("int64", (None, None if condition is None else len(condition)))
    dtype, shape = binary(given)
    widened = broadcast([condition, shape])
    if condition is None or shape is None or len(condition) != 1 or len(shape) < 2:
        return Type(dtype, widened)
    # A vector picks rows in TensorFlow 1 and is broadcast in 2.
    either = zip(shape, widened or shape, strict=True)
    return Type(dtype, tuple(old if old == new else None for old, new in either))


def counted(given: Operands) -> Type:
    bounds = [bound for bound in map(given, ("start", "limit", "delta")) if bound]
    dtypes = {bound.type.dtype for bound in bounds}
    widest = [dtype for dtype in _RANGE_DTYPES if dtype in dtypes]
    dtype = dtype_asked(given, widest[-1] if widest and len(widest) == len(dtypes) else None)
    return Type(dtype, (_count(given) if all(map(is_number, bounds)) else None,))


def _count(given: Operands) -> int | None:
    start, limit = given("start"), given("limit")
    first, last = (integer(start), integer(limit)) if limit else (0, integer(start))
    step = integer(given("delta") or Operand(literal=1))
    if first is None or last is None or not step:
        return STATIC
    return max(0, -((first - last) // step))


def spaced(given: Operands) -> Type:
    dtype, shape = broadcast_of("start stop")(given)
    count = size_asked(given("num") or Operand())
    return Type(dtype if dtype in _FLOATS else None, (count,) if shape == () else None)


def of_variable(given: Operands) -> Type:
    """Of a read or write. A write that skips the check of its shape can give any."""
    dtype, shape = (first_of(given, "self ref") or Operand()).type
    return Type(dtype, None if given("validate_shape") else shape)
