"""The ops of Keras 3, which promote dtypes. Its releases differ on 64 bits: those stay unknown."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from loopfix.facts.types import Operand, Operands, Parts, Shape, Type
from loopfix.specs.infer import arrays, basic, products, several
from loopfix.specs.infer.basic import Rule
from loopfix.specs.operands import (
    broadcast,
    data_of,
    dtype_asked,
    each_of,
    first_of,
    integer,
    option,
)

# Each promotes to those after it.
_ORDER = ("bool", "int32", "float32")


def promoted(operands: Sequence[Operand]) -> str | None:
    dtypes = {each.type.dtype for each in operands}
    if not dtypes or not dtypes <= {*_ORDER}:
        return None
    return max(filter(None, dtypes), key=_ORDER.index)


def _floated(dtype: str | None) -> str | None:
    return "float32" if dtype in _ORDER else None


def kept(rule: Rule) -> Rule:
    """A rule's shape, with the dtype of the tensor that the op works on."""

    def wrapped(given: Operands) -> Type:
        data = data_of(given)
        return Type(data.type.dtype if data.is_tensor else None, rule(given).shape)

    return wrapped


def arithmetic(given: Operands) -> Type:
    """Of an op on one operand that may widen a narrow dtype."""
    data = data_of(given)
    dtype = data.type.dtype if data.type.dtype in _ORDER[1:] else None
    return Type(dtype_asked(given, dtype), data.type.shape)


def floating(given: Operands) -> Type:
    dtype, shape = basic.same(given)
    return Type(_floated(dtype), shape)


def activation(given: Operands) -> Type:
    dtype, shape = basic.same(given)
    return Type(dtype if dtype == "float32" else None, shape)


def combined(names: str) -> Rule:
    def rule(given: Operands) -> Type:
        operands = each_of(given, names)
        dtype = promoted(operands)
        shape = broadcast(each.type.shape for each in operands)
        return Type(None if dtype == "bool" else dtype, shape)

    return rule


binary = combined("x1 x2")


def quotient(given: Operands) -> Type:
    dtype, shape = binary(given)
    return Type(_floated(dtype), shape)


def clipped(given: Operands) -> Type:
    return Type(activation(given).dtype, basic.clipped(given).shape)


def chosen(given: Operands) -> Type:
    if not given("x1") or not given("x2"):
        return Type()
    dtype, shape = binary(given)
    return Type(dtype, broadcast([shape, (given("condition") or Operand()).type.shape]))


def product(given: Operands) -> Type:
    left, right = each_of(given, "x1 x2")
    a, b = left.type.shape, right.type.shape
    shape: Shape | None = products.multiplied(a, b)
    if a and b and (len(a), len(b)) == (2, 1):
        shape = a[:1]
    return Type(binary(given).dtype, shape)


def dot(given: Operands) -> Type:
    dtype, shape = product(given)
    is_flat = all(len(each.type.shape or ()) <= 2 for each in each_of(given, "x1 x2"))
    return Type(dtype, shape if is_flat else None)


def einsum(given: Operands) -> Type:
    dtype = promoted((given("*") or Operand()).items or ())
    return Type(dtype if dtype == "float32" else None, products.einsum(given).shape)


def concatenated(given: Operands) -> Type:
    items = (given("xs") or Operand()).items or ()
    return Type(promoted(items), arrays.joined(items, option(given, "axis", 0)))


def stacked(given: Operands) -> Type:
    return Type(promoted(data_of(given).items or ()), arrays.stacked(given).shape)


def converted(given: Operands) -> Type:
    data = data_of(given)
    dtype = data.type.dtype if data.is_tensor or data.form == "python" else None
    return Type(dtype_asked(given, dtype), data.type.shape)


def counted(given: Operands) -> Type:
    bounds = [given(name) for name in ("start", "stop", "step")]
    dtype = promoted([bound for bound in bounds if bound])
    return Type(dtype_asked(given, dtype), (basic.count(*bounds),))


def along_axis(rule: Rule) -> Rule:
    """For an op that flattens its operand unless it is given an axis."""
    return lambda given: rule(given) if given("axis") else Type(rule(given).dtype)


def taken(given: Operands) -> Type:
    """With no axis it picks from the flattened tensor."""
    dtype, shape = kept(arrays.gathered)(given)
    return Type(dtype, shape if given("axis") else (given("indices") or Operand()).type.shape)


def split(given: Operands) -> Parts:
    """A list holds the places to cut at, not sizes."""
    asked = first_of(given, "indices_or_sections")
    if integer(asked) is None:
        return Parts((Type(kept(basic.unknown)(given).dtype),), exact=False)
    return each_kept(several.split)(given)


def each_kept(rule: Callable[[Operands], Parts]) -> Callable[[Operands], Parts]:
    return lambda given: rule(given) if data_of(given).is_tensor else Parts((Type(),), exact=False)
