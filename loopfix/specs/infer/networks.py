"""Convolutions, pooling and losses. Only channels that come last are known."""

from __future__ import annotations

from loopfix.facts.types import Operand, Operands, Shape, Type, is_fixed
from loopfix.specs.infer.basic import FLOATS, same, same_dtype
from loopfix.specs.operands import broadcast, computed, doubted, first_of, integers, option

_CHANNELS_LAST = ("NWC", "NHWC", "NDHWC", "channels_last")


def has_channels_last(given: Operands) -> bool:
    return option(given, "data_format", "channels_last").literal in _CHANNELS_LAST


def per_axis(operand: Operand, count: int) -> Shape:
    """A window's sizes or strides along the spatial axes."""
    numbers = integers(operand) or []
    if len(numbers) == count + 2:
        numbers = numbers[1:-1]
    numbers *= count if len(numbers) == 1 else 1
    is_known = len(numbers) == count and all(number > 0 for number in numbers)
    return tuple(numbers) if is_known else (None,) * count


def windowed(given: Operands, shape: Shape, window: Shape, strides: Operand) -> Shape:
    """The spatial sizes that are left after a window has moved over them."""
    count = len(shape) - 2
    padding = str(option(given, "padding", "valid").literal).lower()
    rates = per_axis(option(given, "dilations dilation_rate", 1), count)
    if padding not in ("valid", "same", "causal") or len(window) != count:
        return (None,) * count
    columns = zip(shape[1:-1], window, rates, per_axis(strides, count), strict=True)
    return tuple(
        computed(_positions, [size, width if padding == "valid" else 1, rate, stride])
        if is_fixed(width) and rate == 1
        else None
        for size, width, rate, stride in columns
    )


def _positions(sizes: list[int]) -> int:
    size, width, rate, stride = sizes
    return (size - (width - 1) * rate - 1) // stride + 1


def convolved(given: Operands) -> Type:
    dtype, shape = same_dtype(given).dtype, same(given).shape
    kernel = (first_of(given, "filters filter kernel") or Operand()).type.shape
    if not shape or not kernel or not 2 < len(shape) == len(kernel) or not has_channels_last(given):
        return Type(dtype)
    sizes = windowed(given, shape, kernel[:-2], option(given, "strides stride", 1))
    return Type(dtype, (shape[0], *sizes, kernel[-1]))


def pooled(given: Operands) -> Type:
    dtype, shape = same_dtype(given).dtype, same(given).shape
    if not shape or len(shape) < 3 or not has_channels_last(given):
        return Type(dtype)
    window = option(given, "ksize pool_size", 2)
    # Only Keras takes the window for a stride of None.
    strides = given("strides") or (Operand() if given("ksize") else window)
    sizes = windowed(given, shape, per_axis(window, len(shape) - 2), strides)
    return Type(dtype, (shape[0], *sizes, shape[-1]))


def entropy(given: Operands) -> Type:
    """Of a loss on each element."""
    dtype, shape = _of_logits(given)
    labels = (given("labels") or Operand()).type.shape
    return Type(dtype, doubted(broadcast([shape, labels])))


def _of_logits(given: Operands) -> Type:
    logits = first_of(given, "logits output") or Operand()
    dtype, shape = logits.type
    return Type(dtype if logits.is_tensor and dtype in FLOATS else None, doubted(shape))


def row_entropy(given: Operands) -> Type:
    """Of a loss on each row of classes. A size that either operand leaves open may be lost."""
    dtype, shape = _of_logits(given)
    labels = (first_of(given, "labels target") or Operand()).type.shape
    if not shape or labels is None or option(given, "axis dim", -1).literal != -1:
        return Type(dtype)
    if len(shape) == 2:
        return Type(dtype, shape[:1] if labels[:1] == shape[:1] else (None,))
    is_sure = all(map(is_fixed, (*shape, *labels)))
    return Type(dtype, shape[:-1] if is_sure else None)
