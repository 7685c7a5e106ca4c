"""What is known about a tensor's dtype and shape, and about the operands that decide them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

# A dimension that is fixed when the graph is built, but that the trace does not know.
STATIC = -1
# A dimension that TensorFlow surely does not know while the graph is built: its own `None`.
DYNAMIC = -2
# None is a dimension of which the trace knows nothing: it may be fixed or dynamic.
Shape = tuple[int | None, ...]


class Type(NamedTuple):
    """None means not known."""

    dtype: str | None = None  # as TensorFlow spells it: "float32"
    shape: Shape | None = None


UNTYPED = Type()


class Parts(NamedTuple):
    """The results of an op that has several. If not `exact`, one type stands for them all."""

    types: tuple[Type, ...]
    exact: bool = True
    kind: Literal["list", "tuple"] = "list"
    fields: tuple[str, ...] = ()  # of a named tuple


# "python" is numbers and text, or lists of them; "data" is Python's or NumPy's, and may be None.
Form = Literal["", "python", "numpy", "data", "none", "dynamic size", "ellipsis", "slice"]


class Operand(NamedTuple):
    """One argument of an op."""

    type: Type = UNTYPED  # of the tensor that it is, or that it converts to when it stands alone
    is_tensor: bool = False
    literal: bool | int | float | str | None = None  # a known Python value, or a dtype's name
    items: tuple[Operand, ...] | None = None  # of a list or tuple whose length is known
    form: Form = ""  # of what is surely no tensor
    sizes: Shape | None = None  # what an integer scalar or vector tensor gives as dimensions


# Gives an argument by its parameter's name, or None if it is left out or is Python's None.
# The items of "*" are the arguments that follow the named parameters.
# "?name" is there only if that argument is written as None.
Operands = Callable[[str], Operand | None]


DTYPES = frozenset(
    """float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool
    string complex64 complex128""".split()
)
# How TensorFlow and Keras read the other names of dtypes.
_ALIASES = {"float": "float32", "half": "float16", "double": "float64", "bool_": "bool"}


def dtype_spelled(name: object) -> str | None:
    if not isinstance(name, str):
        return None
    return name if name in DTYPES else _ALIASES.get(name)


def is_fixed(size: int | None) -> bool:
    """Whether TensorFlow surely knows a dimension while the graph is built."""
    return size is not None and size != DYNAMIC


def is_fully_fixed(shape: Shape | None) -> bool:
    return shape is not None and all(map(is_fixed, shape))
