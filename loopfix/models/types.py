"""The dtype and shape of what a value converts to, in the form that the records take."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.queries import const_of, exact_items, is_none, is_tensor, options_of
from loopfix.facts.types import STATIC, Operand, Operands, Shape, Type
from loopfix.facts.values import Const, Plain, Seq, Symbol, Tensor, TensorKind, Value
from loopfix.specs.operands import DTYPES, shape_asked

_PYTHON_DTYPES = {bool: "bool", int: "int32", float: "float32", str: "string"}
_DEEPEST = 4


def kind_of(value: Value) -> TensorKind:
    if isinstance(value, Const | Plain):
        is_known = type(const_of(value)) in _PYTHON_DTYPES
        return "tensor" if is_known or getattr(value, "kind", "") in ("number", "array") else "nest"
    kinds = {each.kind if isinstance(each, Tensor) else "nest" for each in options_of(value)}
    return kinds.pop() if len(kinds) == 1 else "nest"


def type_of(value: Value, depth: int = _DEEPEST) -> Type:
    if isinstance(value, Tensor):
        return Type(value.dtype, value.shape)
    if isinstance(value, Const) and type(value.value) in _PYTHON_DTYPES:
        return Type(_PYTHON_DTYPES[type(value.value)], ())
    if isinstance(value, Plain) and value.kind in ("number", "array"):
        return Type(None, () if value.kind == "number" else value.shape)
    if isinstance(value, Seq) and value.kind in ("list", "tuple") and depth:
        return _of_rows([type_of(row, depth - 1) for row in value.items.values], value.items.exact)
    return Type()


def _of_rows(rows: list[Type], is_exact: bool) -> Type:
    dtypes, shapes = {row.dtype for row in rows}, {row.shape for row in rows}
    mixed = "float32" if dtypes in ({"int32", "float32"}, set()) else None
    inner = shapes.pop() if len(shapes) == 1 else None if shapes else ()
    shape = None if inner is None else (len(rows) if is_exact else STATIC, *inner)
    return Type(dtypes.pop() if len(dtypes) == 1 else mixed, shape)


def dtype_named(value: Value | None) -> str | None:
    is_library = isinstance(value, Symbol) and not value.name.startswith("builtins")
    name = value.name.rpartition(".")[2] if is_library else const_of(value)  # type: ignore[union-attr]
    return name if name in DTYPES else None


def shape_given(value: Value | None) -> Shape | None:
    """The shape that a `shape=` argument asks for."""
    return shape_asked(operand_of(value)) if value else None


def operand_of(value: Value, depth: int = _DEEPEST) -> Operand:
    literal = const_of(value) if type(const_of(value)) in _PYTHON_DTYPES else dtype_named(value)
    items = exact_items(value) if depth else None
    inner = None if items is None else tuple(operand_of(each, depth - 1) for each in items)
    return Operand(type_of(value), is_tensor(value), literal, inner)


def operands_of(args: Arguments) -> Operands:
    def given(name: str) -> Operand | None:
        if name == "input" and args.positional and not args.names:
            return operand_of(args.positional[0])  # the versions call it by different names
        # What lies beyond the known parameters is no reason to doubt the named ones.
        is_named = name in args.names or name in args.keywords
        value = args.get(name) if is_named or name.endswith(("type", "shape")) else None
        return operand_of(value) if value and not is_none(value) else None

    return given
