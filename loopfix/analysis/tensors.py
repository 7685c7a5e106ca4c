"""Make tensors, infer their dtypes and shapes, and notice when one is used out of its frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from loopfix.analysis import api
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import PythonLoop
from loopfix.analysis.events import Escape, OpBuilt
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NO_MARKS,
    OPAQUE,
    STATEFUL,
    STATIC,
    UNSEEN,
    Const,
    Handle,
    Marks,
    Method,
    Plain,
    Seq,
    Shape,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
    const_of,
    exact_items,
    is_plain,
    is_tensor,
    leaves,
    options_of,
    tensors_in,
)
from loopfix.source.chunk import Site

_PYTHON_DTYPES = {bool: "bool", int: "int32", float: "float32", str: "string"}
_BOOLEAN_OPERATORS = frozenset(
    "Not And Equal NotEqual LessThan LessThanEqual GreaterThan GreaterThanEqual".split()
)


def make(
    t: Tracer,
    op: str,
    site: Site,
    operands: Sequence[Value],
    *,
    kind: str = "tensor",
    dtype: str | None = None,
    shape: Shape | None = None,
    args: Arguments | None = None,
    marks: Marks = NO_MARKS,
) -> Tensor:
    """Build an op in the current frame."""
    use(t, operands, site)
    inputs = []
    for operand in operands:
        for leaf in leaves(operand):
            marks |= leaf.marks
            if isinstance(leaf, Tensor):
                inputs.append(leaf)
            elif not isinstance(leaf, Const | Plain) and not _is_library_name(leaf):
                marks |= {UNSEEN}
    frame = t.frame
    if frame:
        marks |= {frame.inside}
    tensor = Tensor(
        kind,
        op,
        site,
        t.ctx,
        t.tick(),
        frame,
        t.builds_graph,
        marks,
        tuple(inputs),
        args,
        dtype,
        shape,
    )
    if t.ctx.loops:
        tensor.takes_array = any(_may_change(leaf) for each in operands for leaf in leaves(each))
    if frame and args and not t.ctx.replay:
        t.trace.frame_tensors.append(tensor)
    if t.ctx.loops and t.mode == "graph" and not t.ctx.frame and not t.loading:
        _note_built(t, tensor)
    return tensor


def _may_change(value: Value) -> bool:
    return (
        value.kind in ("array", "data")
        if isinstance(value, Plain)
        else isinstance(value, Unknown) and OPAQUE in value.marks
    )


def _is_library_name(value: Value) -> bool:
    return isinstance(value, Symbol) and (value.is_tensorflow or value.name.startswith("np."))


def _note_built(t: Tracer, tensor: Tensor) -> None:
    finalizer = t.graph_state.slots.get("finalized")
    finalized_at = (finalizer.site, finalizer.ctx) if isinstance(finalizer, Handle) else None
    for loop in t.ctx.loops:
        loop.builds_ops = True
        if not loop.first_pass:
            t.trace.events.append(OpBuilt(tensor.site, t.ctx, t.mode, tensor, loop, finalized_at))


def use(t: Tracer, values: Sequence[Value], site: Site, *, fetched: bool = False) -> None:
    for value in values:
        for tensor in tensors_in(value):
            escaped = tensor.store and tensor.frame and not tensor.frame.is_open
            if escaped and tensor.born > t.root_started:
                t.emit(Escape(site, t.ctx, t.mode, tensor, fetched))


def fed(t: Tracer, op: str, site: Site, kind: str = "nest") -> Tensor:
    """A tensor whose value comes from outside the graph."""
    return make(t, op, site, [], kind=kind, marks=frozenset([STATEFUL]))


def part_of(tensor: Tensor) -> Tensor:
    """A component of a structure, or a row."""
    kind = "tensor" if tensor.kind == "tensor" else "nest"
    return Tensor(
        kind, "part", tensor.site, tensor.ctx, tensor.born, tensor.frame, tensor.symbolic,
        tensor.marks, (tensor,), store=tensor.store,
    )  # fmt: skip


def describe(value: Value) -> tuple[str, str | None, Shape | None]:
    """The kind, dtype and shape of what a value converts to."""
    if isinstance(value, Tensor):
        return value.kind, value.dtype, value.shape
    if isinstance(value, Const) and type(value.value) in _PYTHON_DTYPES:
        return "tensor", _PYTHON_DTYPES[type(value.value)], ()
    if isinstance(value, Plain) and value.kind in ("number", "array"):
        return "tensor", None, () if value.kind == "number" else value.shape
    if isinstance(value, Seq) and value.kind in ("list", "tuple"):
        return "nest", *_describe_rows(value)
    kinds = {o.kind if isinstance(o, Tensor) else "nest" for o in options_of(value)}
    return kinds.pop() if len(kinds) == 1 else "nest", None, None


def _describe_rows(rows: Seq) -> tuple[str | None, Shape | None]:
    described = [describe(row) for row in rows.items.values]
    dtypes = {dtype for _, dtype, _ in described}
    dtype = "float32" if dtypes in ({"int32", "float32"}, set()) else None
    shapes = {shape for _, _, shape in described}
    inner = shapes.pop() if len(shapes) == 1 else None if shapes else ()
    length = len(described) if rows.items.exact else STATIC
    return dtypes.pop() if len(dtypes) == 1 else dtype, None if inner is None else (length, *inner)


def dtype_named(value: Value | None) -> str | None:
    if isinstance(value, Symbol):
        name = "tf." + value.name.rpartition(".")[2]
        return name[3:] if name in api.DTYPES and not value.name.startswith("builtins") else None
    text = const_of(value)
    return text if isinstance(text, str) and f"tf.{text}" in api.DTYPES else None


def shape_given(value: Value | None) -> Shape | None:
    """The shape that a `shape=` argument asks for."""
    dims = exact_items(value)
    if dims is None:
        return (const_of(value),) if type(const_of(value)) is int else None
    return tuple(map(_dimension, dims))


def _dimension(value: Value) -> int | None:
    size = const_of(value)
    if type(size) is int:
        return size if size >= 0 else None
    return STATIC if isinstance(value, Plain) and value.kind == "number" else None


def result_dtype(operands: Sequence[Value]) -> str | None:
    tensors = [leaf for value in operands for leaf in leaves(value) if isinstance(leaf, Tensor)]
    if tensors:
        return next((tensor.dtype for tensor in tensors if tensor.dtype), None)
    return describe(operands[0])[1] if operands else None


def elementwise(
    t: Tracer, op: str, site: Site, operands: Sequence[Value], args: Arguments | None = None
) -> Tensor:
    shapes = [describe(operand)[2] for operand in operands]
    shape: Shape | None = None
    if shapes and None not in shapes:
        columns = zip_longest(*(reversed(each or ()) for each in shapes), fillvalue=1)
        shape = tuple(map(_broadcast, columns))[::-1]
    dtype = result_dtype(operands)
    if op in _BOOLEAN_OPERATORS or op in api.COMPARISON_OPS:
        dtype = "bool"
    elif op in ("Divide", "divide", "truediv") and dtype and "int" in dtype:
        dtype = "float64"
    return make(t, op, site, operands, dtype=dtype, shape=shape, args=args)


def _broadcast(sizes: tuple[int | None, ...]) -> int | None:
    larger = [size for size in sizes if size != 1]
    return 1 if not larger else None if None in larger else larger[0]


def sliced(t: Tracer, base: Tensor, parts: list[Value], site: Site) -> Value:
    if base.kind != "tensor":
        if all(map(is_plain, parts)):
            return part_of(base)
        return make(t, "slice", site, [base, *parts], kind="nest")
    shape = None
    if base.shape and len(parts) <= len(base.shape):
        shape = _sliced_shape(base.shape, parts)
    tensor = make(t, "slice", site, [base, *parts], dtype=base.dtype, shape=shape)
    tensor.origin = base
    return tensor


def _sliced_shape(shape: Shape, parts: list[Value]) -> Shape | None:
    dims: list[int | None] = []
    for size, part in zip(shape, parts, strict=False):
        if isinstance(part, Seq) and part.kind == "slice":
            dims.append(STATIC if size is not None and is_plain(part) else None)
        elif not is_tensor(part) and describe(part)[2] != ():
            return None
    return (*dims, *shape[len(parts) :])


def attribute(t: Tracer, tensor: Tensor, name: str) -> Value:
    loops = frozenset(mark for mark in tensor.marks if isinstance(mark, PythonLoop))
    if isinstance(tensor, Variable):
        tensor.attributes_read.add(name)
    if name == "shape":
        return static_shape(t, tensor)
    if name == "dtype":
        return Symbol(f"tensorflow.{tensor.dtype}") if tensor.dtype else Unknown(loops)
    if name == "name":
        return Plain("text", loops)
    if name in ("op", "initializer", "graph", "device", "ndim", "trainable"):
        return replace(tensor, kind="op") if name == "op" and tensor.store else Unknown(loops)
    return Method(tensor, name, frozenset(mark.blurred for mark in tensor.marks if mark.blurred))


def static_shape(t: Tracer, tensor: Tensor) -> Value:
    if tensor.shape is None:
        return Seq("shape", [Plain("data")], t.tick(), exact=False)
    dims = [
        Plain("data") if size is None else Plain("number") if size == STATIC else Const(size)
        for size in tensor.shape
    ]
    return Seq("shape", dims, t.tick())
