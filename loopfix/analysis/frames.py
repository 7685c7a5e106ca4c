"""Open a frame, carry values into it, and bring its results out."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import nullcontext

from loopfix.analysis import state, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import Frame
from loopfix.analysis.events import Growth
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    STATEFUL,
    UNKNOWN,
    Const,
    Holder,
    Map,
    Plain,
    Seq,
    Tensor,
    Value,
    Variable,
    const_of,
    exact_items,
    is_none,
    marks_of,
)
from loopfix.source.chunk import Site

Body = Callable[[Frame], Value]


def trace(
    t: Tracer,
    api: str,
    site: Site,
    body: Body,
    args: Arguments | None = None,
    *,
    is_loop: bool = True,
    carried: set[tuple[Holder, Hashable]] | None = None,
) -> Frame:
    """Trace a body once in a new frame. `carried`: the slots that the loop itself threads."""
    frame = Frame(api, site, t.ctx, t.mode, t.now + 1)
    frame.is_loop, frame.args = is_loop, args
    t.tick()
    if t.loading or site.node in t.known_frames:
        return frame
    if not t.ctx.replay:
        t.trace.frames.append(frame)

    def run() -> Value:
        with (
            t.budget_for(site) if is_loop else nullcontext(),
            t.within(t.ctx._replace(frame=frame, lifted=False)),
        ):
            if t.steps_left > 0:  # otherwise it is traced later, on its own
                t.opened.add(site.node)
            result = body(frame)
            tensors.use(t, [result], site)
            return result

    first_event = len(t.trace.events)
    with t.heap.watch() as changes:
        frame.result = run()
    if frame.mode != "eager":
        frame.is_open = False
        state.settle(t, frame, changes, carried or set())
    if is_loop and not t.ctx.traced:
        t.check_repeats(first_event, run)
    return frame


def carry(t: Tracer, frame: Frame, initial: Value, depth: int = 3) -> Value:
    """What the body receives for a loop variable."""
    if isinstance(initial, Seq) and initial.kind in ("list", "tuple") and depth:
        values = [carry(t, frame, value, depth - 1) for value in initial.items.values]
        return initial.like(values, t.tick())
    if isinstance(initial, Map) and depth:
        mapping = Map(t.tick())
        mapping.slots = {key: carry(t, frame, v, depth - 1) for key, v in initial.slots.items()}
        return mapping
    if isinstance(initial, Variable) and frame.mode == "eager":
        return initial
    kind, dtype, shape = tensors.describe(initial)
    tensor = tensors.make(t, "loop_var", frame.site, [], kind=kind, dtype=dtype, shape=shape)
    tensor.marks |= {frame.varies, STATEFUL} | marks_of(initial)
    tensor.origin = initial
    return tensor


def element(t: Tracer, frame: Frame, elements: Value) -> Value:
    """What the body receives for one slice of a tensor, or of each tensor in a tuple."""
    if isinstance(elements, Seq) and elements.kind in ("list", "tuple"):
        values = [element(t, frame, value) for value in elements.items.values]
        if not all(isinstance(value, Const | Plain) for value in elements.items.values):
            return elements.like(values, t.tick())
    sliced = carry(t, frame, elements if isinstance(elements, Tensor) else UNKNOWN)
    if isinstance(elements, Plain) and isinstance(sliced, Tensor) and elements.kind == "array":
        sliced.kind = "tensor"
    if type(sliced) is not Tensor:
        return carry(t, frame, UNKNOWN)
    sliced.op, sliced.origin = "element", None
    sliced.shape = sliced.shape[1:] if sliced.shape else None
    return sliced


def leave(
    t: Tracer, frame: Frame, value: Value, depth: int = 3, *, same_shape: bool = False
) -> Value:
    """A value as the loop returns it: a tensor of the frame outside."""
    if isinstance(value, Seq) and depth:
        values = [leave(t, frame, v, depth - 1, same_shape=same_shape) for v in value.items.values]
        return value.like(values, t.tick())
    if is_none(value):
        return value
    kind, dtype, shape = tensors.describe(value)
    shape = shape if same_shape else None
    tensor = tensors.make(t, "loop_result", frame.site, [], kind=kind, dtype=dtype, shape=shape)
    inputs = frame.args.values() if frame.args else []
    tensor.marks |= {STATEFUL} | (marks_of(value, frame.result, *inputs) - frame.own_marks)
    return tensor


def check_growth(
    t: Tracer, frame: Frame, position: int, given: Value, back: Value, name: str = ""
) -> None:
    """Note a loop variable that comes back concatenated along an axis of fixed length."""
    if isinstance(given, Map) and isinstance(back, Map):
        for key in [key for key in given.slots if key in back.slots]:
            check_growth(t, frame, position, given.slots[key], back.slots[key])
    for pair in zip(exact_items(given) or (), exact_items(back) or (), strict=False):
        check_growth(t, frame, position, *pair)
    if not isinstance(given, Tensor) or not isinstance(back, Tensor):
        return
    if back.op not in ("concat", "concatenate") or not back.args or not given.shape:
        return
    parts = exact_items(back.args.get("values") or back.args.get("tensors"))
    axis = const_of(back.args.get("axis") or Const(-1))
    if not parts or len(parts) < 2 or given not in parts or type(axis) is not int:
        return
    added = [tensors.describe(part)[2] for part in parts if part is not given]
    if added and all(shape and 0 in shape for shape in added):
        return
    if -len(given.shape) <= axis < len(given.shape) and given.shape[axis] is not None:
        axis %= len(given.shape)
        t.emit(Growth(back.site, back.ctx, frame.mode, frame, position, given, axis, name))
