"""Make tensors, and notice when one is used out of its frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import PythonLoop
from loopfix.facts.events import Escape, How, OpBuilt
from loopfix.facts.queries import blurred, is_plain, is_tensor, leaves, tensors_in
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role, Term
from loopfix.facts.types import STATIC, Shape, Type
from loopfix.facts.values import (
    NAMED,
    NO_MARKS,
    STATEFUL,
    UNSEEN,
    Const,
    Handle,
    Marks,
    Method,
    Plain,
    Seq,
    Symbol,
    Tensor,
    TensorKind,
    Unknown,
    Value,
    Variable,
)
from loopfix.models.tracer import Tracer
from loopfix.models.types import operand_of, type_of
from loopfix.specs.operands import broadcast, shared_dtype

IS_STATEFUL = frozenset([STATEFUL])
UNTYPED = Type()
_BOOLEAN_OPERATORS = frozenset(
    "Not And Equal NotEqual LessThan LessThanEqual GreaterThan GreaterThanEqual".split()
)


def make(
    t: Tracer,
    op: str,
    site: Site,
    operands: Sequence[Value],
    typed: Type = UNTYPED,
    *,
    kind: TensorKind = "tensor",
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
    tensor = Tensor(kind, op, site, t.ctx, t.tick(), frame, t.builds_graph, marks, tuple(inputs))
    tensor.args, (tensor.dtype, tensor.shape) = args, typed
    if frame and args and not t.ctx.replay:
        t.trace.frame_tensors.append(tensor)
    note_built(t, tensor)
    return tensor


def _is_library_name(value: Value) -> bool:
    return isinstance(value, Symbol) and value.is_steady


def note_started(t: Tracer) -> None:
    """The current call depends on TensorFlow's set-up, and ends the time for it."""
    if t.recorder:
        t.notes.reads([Shared.RUNTIME])
        t.notes.started |= not t.loading


def finalizer_slot(graph: Value | None) -> Hashable:
    """Where the call that finalized a graph, or a session's graph, is kept."""
    if isinstance(graph, Handle) and graph.kind == "session":
        graph = graph.slots["graph"]
    return "finalized", None if isinstance(graph, Handle) and graph.name == "default" else graph


def note_built(t: Tracer, tensor: Tensor) -> None:
    if not t.ctx.loops or t.mode != "graph" or t.ctx.frame or t.loading:
        return
    finalizer = t.graph_state.slots.get(finalizer_slot(t.ctx.graph))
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


def fed(t: Tracer, op: str, site: Site, kind: TensorKind = "nest") -> Tensor:
    """A tensor whose value comes from outside the graph."""
    return make(t, op, site, [], kind=kind, marks=IS_STATEFUL)


def part_of(tensor: Tensor) -> Tensor:
    """A component of a structure, or a row."""
    kind: TensorKind = "tensor" if tensor.kind == "tensor" else "nest"
    part = Tensor(kind, "part", tensor.site, tensor.ctx, tensor.born, tensor.frame, tensor.symbolic)
    part.marks, part.inputs, part.store = tensor.marks, (tensor,), tensor.store
    part.origin = tensor.origin if tensor.op == "part" else tensor
    return part


def operator(t: Tracer, name: str, site: Site, operands: Sequence[Value]) -> Value:
    """What one of Python's operators builds."""
    given = [operand_of(each) for each in operands]
    dtype = "bool" if name in _BOOLEAN_OPERATORS else shared_dtype(given)
    if name == "Divide" and dtype and "int" in dtype:
        dtype = "float64" if dtype in ("int32", "int64") else None
    shape = None if name == "MatrixMultiply" else broadcast(each.type.shape for each in given)
    with t.notes.call(name, site, dict(enumerate(operands)), Role.OP):
        return t.notes.labelled(make(t, name, site, operands, Type(dtype, shape)))


def sliced(t: Tracer, base: Tensor, parts: list[Value], site: Site) -> Value:
    if base.kind != "tensor" and all(map(is_plain, parts)):
        return part_of(base)
    with t.notes.call("slice", site, dict(enumerate([base, *parts])), Role.OP):
        if base.kind != "tensor":
            return t.notes.labelled(make(t, "slice", site, [base, *parts], kind="nest"))
        fits = base.shape and len(parts) <= len(base.shape)
        shape = _sliced_shape(base.shape, parts) if base.shape and fits else None
        tensor = make(t, "slice", site, [base, *parts], Type(base.dtype, shape))
        tensor.origin = base
        return t.notes.labelled(tensor)


def _sliced_shape(shape: Shape, parts: list[Value]) -> Shape | None:
    dims: list[int | None] = []
    for size, part in zip(shape, parts, strict=False):
        if isinstance(part, Seq) and part.kind == "slice":
            dims.append(STATIC if size is not None and is_plain(part) else None)
        elif type_of(part).shape != () and not (is_tensor(part) and type_of(part).shape is None):
            return None
    return (*dims, *shape[len(parts) :])


def attribute(t: Tracer, tensor: Tensor, name: str, site: Site) -> Value:
    loops = frozenset(mark for mark in tensor.marks if isinstance(mark, PythonLoop))
    if isinstance(tensor, Variable):
        t.use(tensor, How.INSPECTED, site, Term(name))
    if name in ("name", "op"):
        t.notes.reads([Shared.NAMES if isinstance(tensor, Variable) else Shared.OPS])
    if name == "shape":
        return static_shape(t, tensor)
    if name == "dtype":
        return t.symbol(f"tensorflow.{tensor.dtype}") if tensor.dtype else Plain("text", loops)
    if name == "name":
        return Plain("text", loops | {NAMED})
    if name == "op" and tensor.store:
        return tensor.changed(kind="op", term=None)
    if name in ("op", "initializer", "graph", "device", "ndim", "trainable"):
        return Unknown(loops)
    return Method(tensor, name, blurred(tensor.marks))


def static_shape(t: Tracer, tensor: Tensor) -> Value:
    if tensor.shape is None:
        return Seq("shape", [Plain("data")], t.tick(), exact=False)
    dims = [
        Plain("data") if size is None else Plain("number") if size == STATIC else Const(size)
        for size in tensor.shape
    ]
    return Seq("shape", dims, t.tick())
