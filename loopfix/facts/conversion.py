"""The kind, dtype and shape of the tensor that a value is, or converts to."""

from __future__ import annotations

from math import inf

from loopfix.facts.queries import const_of, leaves
from loopfix.facts.types import STATIC, UNTYPED, Type, dtype_spelled
from loopfix.facts.values import Const, Either, Plain, Seq, Symbol, Tensor, TensorKind, Value

PYTHON_DTYPES = {bool: "bool", int: "int32", float: "float32", str: "string"}
_SCALARS = {dtype: Type(dtype, ()) for dtype in (None, *PYTHON_DTYPES.values())}
_DEEPEST = 4
_LARGEST = {int: 2**31 - 1, float: 3.4e38}


def kind_of(value: Value) -> TensorKind:
    if isinstance(value, (Const, Plain)):
        is_known = type_of(value) != UNTYPED or getattr(value, "kind", "") == "array"
        return "tensor" if is_known else "nest"
    if not isinstance(value, Either):
        return value.kind if isinstance(value, Tensor) else "nest"
    kinds = set(map(kind_of, value.options))
    return kinds.pop() if len(kinds) == 1 else "nest"


def type_of(value: Value, depth: int = _DEEPEST) -> Type:
    if isinstance(value, Tensor):
        return tuple.__new__(Type, (value.dtype, value.shape))  # at half the cost of `Type`
    if isinstance(value, Const) and (kind := type(value.value)) in PYTHON_DTYPES:
        is_wide = kind in _LARGEST and _LARGEST[kind] < abs(value.value) < inf
        return _SCALARS[None if is_wide else PYTHON_DTYPES[kind]]
    if isinstance(value, Plain):
        return Type(value.dtype, () if value.kind == "number" else value.shape)
    if isinstance(value, Either):
        dtypes, shapes = zip(*(type_of(each, depth) for each in value.options), strict=True)
        return Type(*(each[0] if len(set(each)) == 1 else None for each in (dtypes, shapes)))
    if isinstance(value, Seq) and value.kind in ("list", "tuple") and depth:
        rows = [type_of(row, depth - 1) for row in value.items.values]
        dtype, shape = _of_rows(rows, value.items.exact)
        # A graph narrows a list of NumPy's 64-bit values, and eager code does not.
        return Type(None if dtype and any(map(is_numpy, leaves(value))) else dtype, shape)
    return UNTYPED


def is_numpy(value: Value) -> bool:
    if not isinstance(value, Plain):
        return False
    return value.kind == "array" or (value.kind == "data" and value.dtype is not None)


def _of_rows(rows: list[Type], is_exact: bool) -> Type:
    if not rows:
        return Type("float32", (0,)) if is_exact else Type()
    dtypes, shapes = {row.dtype for row in rows}, {row.shape for row in rows}
    mixed = "float32" if dtypes == {"int32", "float32"} else None
    inner = shapes.pop() if len(shapes) == 1 else None
    shape = None if inner is None else (len(rows) if is_exact else STATIC, *inner)
    return Type(dtypes.pop() if len(dtypes) == 1 else mixed, shape)


def dtype_word(value: Value | None) -> str | None:
    """How a dtype is spelled: "float32" for `tf.float32`, and "float" for Python's type."""
    if not isinstance(value, Symbol):
        return const_of(value) if isinstance(const_of(value), str) else None
    name = value.name.removesuffix(".as_numpy_dtype").removesuffix(".base_dtype")
    word = name.rpartition(".")[2]
    return word if value.is_steady and (dtype_spelled(word) or word == "int") else None


def dtype_named(value: Value | None) -> str | None:
    """As TensorFlow and Keras read it."""
    return dtype_spelled(dtype_word(value))
