"""What is known about a tensor's dtype and shape, and about the operands that decide them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

# A dimension that is fixed when the graph is built, but that the trace does not know.
STATIC = -1
# None is a dimension that may be dynamic.
Shape = tuple[int | None, ...]


class Type(NamedTuple):
    """None means not known."""

    dtype: str | None = None  # as TensorFlow spells it: "float32"
    shape: Shape | None = None


class Operand(NamedTuple):
    """One argument of an op."""

    type: Type = Type()  # of the tensor that it is, or that it converts to when it stands alone
    is_tensor: bool = False
    literal: bool | int | float | str | None = None  # a known Python value, or a dtype's name
    items: tuple[Operand, ...] | None = None  # of a list or tuple whose length is known


# Gives an argument by its parameter's name, or None if it is left out or is Python's None.
Operands = Callable[[str], Operand | None]
