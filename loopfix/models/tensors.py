"""Make tensors, and notice when one is used out of its frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.events import Escape, How, OpBuilt
from loopfix.facts.marks import KERAS_INPUT, NO_MARKS, STATEFUL, UNSEEN, Marks
from loopfix.facts.queries import is_handle, leaves, tensors_in
from loopfix.facts.shared import Shared
from loopfix.facts.types import DYNAMIC, STATIC, UNTYPED, Type
from loopfix.facts.values import Const, Handle, Plain, Symbol, Tensor, TensorKind, Value
from loopfix.models.tracer import Tracer

IS_STATEFUL = frozenset([STATEFUL])
ENTERED = (
    "entered"  # with a session, the slot that says that it is closed, or that a block closes it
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
            if not leaf.marks <= marks:
                marks = marks | leaf.marks if marks else leaf.marks
            if isinstance(leaf, Tensor):
                inputs.append(leaf)
            elif not isinstance(leaf, (Const, Plain)) and not _holds_no_tensor(leaf):
                marks = marks if UNSEEN in marks else marks | {UNSEEN}
    frame = t.frame
    if frame and frame.inside not in marks:
        marks |= {frame.inside}
    tensor = Tensor(kind, op, site, t.ctx, t.tick(), frame, t.builds_graph, marks, tuple(inputs))
    tensor.args = args
    give_type(tensor, typed)
    if (frame or t.ctx.traced) and not t.ctx.replay:
        t.trace.ops.append(tensor)
    note_built(t, tensor)
    return tensor


def give_type(tensor: Tensor, typed: Type) -> None:
    """A tensor that has a value has no dynamic dimension."""
    tensor.dtype, tensor.shape = typed
    if (
        typed.shape
        and DYNAMIC in typed.shape
        and not tensor.symbolic
        and KERAS_INPUT not in tensor.marks
    ):
        tensor.shape = tuple(STATIC if size == DYNAMIC else size for size in typed.shape)


def pass_on_no_rank(t: Tracer, result: Tensor, operands: Sequence[Value]) -> None:
    """`set_shape` works in place, so after one any tensor may have been given a rank."""
    lacks = any(type(each) is Tensor and each.has_no_rank for each in operands)
    result.has_no_rank = lacks and result.shape is None and not t.has_set_shape


def _holds_no_tensor(value: Value) -> bool:
    return (isinstance(value, Symbol) and value.is_steady) or is_handle(value, "initializer")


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
    if (ENTERED, finalizer) in t.graph_state.slots and finalizer not in t.ctx.sessions:
        finalizer = None  # a monitored session lifts it as it closes
    finalized_at = (finalizer.site, finalizer.ctx) if isinstance(finalizer, Handle) else None
    for loop in t.ctx.loops:
        loop.builds_ops = True
        if not loop.first_pass:
            t.trace.events.append(OpBuilt(tensor.site, t.ctx, t.mode, tensor, loop, finalized_at))


def use(t: Tracer, values: Sequence[Value], site: Site, *, fetched: bool = False) -> None:
    for value in values:
        for tensor in tensors_in(value):
            if tensor.store and tensor.born > t.root_started:
                t.emit(Escape(site, t.ctx, t.mode, tensor, fetched))
            if tensor.updates and not t.recorder:
                t.use(tensor, How.NEEDED, site)


def fed(t: Tracer, op: str, site: Site, kind: TensorKind = "nest", typed: Type = UNTYPED) -> Tensor:
    """A tensor whose value comes from outside the graph."""
    return make(t, op, site, [], typed, kind=kind, marks=IS_STATEFUL)


def shown_dtype(t: Tracer, value: Value) -> str | None:
    """Where an op has met float64 that nothing asks for, it comes from NumPy."""
    while (
        isinstance(value, Tensor) and value.op in ("constant", "convert_to_tensor") and value.args
    ):
        value = value.args.first()
    is_shown = t.evidence and {*(t.evidence.operands or ())} == {"float32", "float64"}
    return "float64" if is_shown and isinstance(value, Plain) else None


def part_of(tensor: Tensor) -> Tensor:
    """A component of a structure, or a row."""
    kind: TensorKind = "tensor" if tensor.kind == "tensor" else "nest"
    part = Tensor(kind, "part", tensor.site, tensor.ctx, tensor.born, tensor.frame, tensor.symbolic)
    part.marks, part.inputs, part.store = tensor.marks, (tensor,), tensor.store
    part.has_no_rank = tensor.has_no_rank
    if tensor.kind == "tensor":
        part.dtype, part.shape = tensor.dtype, tensor.shape[1:] if tensor.shape else None
    part.origin = tensor.origin if tensor.op == "part" else tensor
    return part
