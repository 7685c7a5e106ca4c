"""Open a frame, carry values into it, and bring its results out."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Frame, Slot
from loopfix.facts.conversion import kind_of, type_of
from loopfix.facts.marks import NO_MARKS, STATEFUL
from loopfix.facts.nests import paired
from loopfix.facts.queries import (
    array_of,
    const_of,
    exact_entries,
    exact_items,
    is_none,
    is_number,
    is_plain,
    leaves,
    marks_of,
    tensors_in,
)
from loopfix.facts.types import Shape, Type
from loopfix.facts.values import UNKNOWN, Map, Plain, Seq, Tensor, Value, Variable
from loopfix.interpreter import repetition
from loopfix.models import state, structures, tensors
from loopfix.models.structures import Dataset
from loopfix.models.tracer import Tracer
from loopfix.models.types import shape_given
from loopfix.specs import loops

Body = Callable[[Frame], Value]
Shaped = Callable[[Tensor], Shape | None]


def trace(
    t: Tracer,
    api: str,
    site: Site,
    body: Body,
    args: Arguments | None = None,
    *,
    is_loop: bool = True,
    carried: set[Slot] | None = None,
) -> Frame:
    """Trace a body in a new frame. `carried`: the slots that the loop itself threads."""
    frame = Frame(api, site, t.ctx, t.mode, t.now + 1)
    frame.is_loop, frame.args, frame.term = is_loop, args, t.notes.term()
    t.tick()
    if t.loading or site.node in t.known_frames:
        return frame
    if not t.ctx.replay:
        t.trace.frames.append(frame)

    name = args.keywords.get("name") if args else None
    name_scopes = t.ctx.name_scopes + (() if is_none(name) else (str(const_of(name, "?")),))

    def run() -> None:
        with (
            t.budget_for(site) if is_loop else nullcontext(),
            t.within(t.ctx._replace(frame=frame, lifted=False, name_scopes=name_scopes)),
        ):
            if t.steps_left > 0:  # otherwise it is traced later, on its own
                t.opened.add(site.node)
            result = body(frame)
            tensors.use(t, [result], site)
            if not frame.is_autograph:
                t.notes.observe(result, "result")
            if frame.mode == "eager":
                state.keep(t, list(leaves(result)), site)
            if not t.ctx.replay or frame.result is UNKNOWN:
                frame.result = result

    first_event = len(t.trace.events)
    with t.heap.watch() as changes:
        if t.recorder and frame.mode == "eager":
            repetition.any_number_of_times(t, site, run)
        else:
            run()
    if frame.mode != "eager":
        frame.is_open = False
        state.settle(t, frame, frame.result, changes, carried or set())
    if is_loop and not t.ctx.traced:
        t.check_repeats(frame, first_event, run)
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
    # Eager code hands Python's own numbers on as they are.
    stays = frame.mode == "eager" and frame.api not in loops.CONVERTING and is_plain(initial)
    typed = Type(None, type_of(initial).shape) if stays else type_of(initial)
    tensor = tensors.make(t, "loop_var", frame.site, [], typed, kind=kind_of(initial))
    tensor.marks |= {frame.varies, STATEFUL} | marks_of(initial)
    tensor.origin, tensor.link, tensor.declared = initial, (initial,), tensor.shape
    tensor.array = array_of(initial)
    return tensor


def repacked(t: Tracer, carried: Value) -> Value:
    """Each call of a body gets lists and dicts of its own, which it may change in place."""
    if isinstance(carried, Seq):
        return carried.like([repacked(t, each) for each in carried.items.values], t.tick())
    if isinstance(carried, Map):
        mapping = Map(t.tick())
        mapping.slots = {key: repacked(t, each) for key, each in carried.slots.items()}
        return mapping
    return carried


def relax(carried: Value, invariant: Value | None) -> None:
    """In the body, a loop variable has the shape of its invariant."""
    if type(carried) is Tensor:
        is_shape = isinstance(invariant, Seq) and invariant.kind == "shape"
        carried.shape = carried.declared = shape_given(invariant) if is_shape else None
    elif isinstance(carried, Map):
        for key, each in carried.slots.items():
            relax(each, (exact_entries(invariant) or {}).get(key))
    elif isinstance(carried, Seq):
        given = exact_items(invariant) or ()
        is_whole = len(given) == len(carried.items.values)
        for index, each in enumerate(carried.items.values):
            relax(each, given[index] if is_whole else None)


def note_next(t: Tracer, carried: Value, final: Value) -> None:
    """What the body reads depends on what it leaves for the next iteration."""
    if carried.term and kind_of(carried) != "array" and (term := t.notes.term(final)):
        carried.term.parts["next"] = term
    for _, given, back in paired(carried, final):
        for tensor in (each for each in tensors_in(given) if each.op == "loop_var"):
            tensor.link = (*tensor.link[:1], back)


def element(t: Tracer, frame: Frame, elements: Value) -> Value:
    """What the body receives for one slice of a tensor, or of each tensor in a nest."""
    if isinstance(elements, Dataset):
        sliced = structures.fed(t, "element", frame.site, elements.element)
        for tensor in tensors_in(sliced):
            tensor.marks |= {frame.varies}
        return sliced
    if isinstance(elements, Seq) and elements.kind in ("list", "tuple"):
        values = [element(t, frame, value) for value in elements.items.values]
        if not all(map(is_number, elements.items.values)):
            return elements.like(values, t.tick())
    if entries := exact_entries(elements):
        mapping = Map(t.tick())
        mapping.slots = {key: element(t, frame, value) for key, value in entries.items()}
        return mapping
    is_array = isinstance(elements, Plain) and elements.kind == "array"
    sliced = carry(t, frame, elements if type(elements) is Tensor or is_array else UNKNOWN)
    assert isinstance(sliced, Tensor)
    dtype, shape = type_of(elements) if kind_of(elements) == "tensor" else Type()
    sliced.op, sliced.origin, sliced.link = "element", None, (elements,)
    sliced.kind = "tensor" if kind_of(elements) == "tensor" else sliced.kind
    sliced.marks |= marks_of(elements) if isinstance(elements, Variable) else NO_MARKS
    tensors.give_type(sliced, Type(dtype, shape[1:] if shape else None))
    return sliced


def leave(
    t: Tracer, frame: Frame, value: Value, shaped: Shaped | None = None, depth: int = 3
) -> Value:
    """A value as the loop returns it: a tensor of the frame outside."""
    if isinstance(value, Seq) and depth:
        values = [leave(t, frame, v, shaped, depth - 1) for v in value.items.values]
        return value.like(values, t.tick())
    if (entries := exact_entries(value)) and depth:
        mapping = Map(t.tick())
        mapping.slots = {key: leave(t, frame, v, shaped, depth - 1) for key, v in entries.items()}
        return mapping
    if is_none(value):
        return value
    is_free = frame.mode == "eager" and frame.api not in loops.CONVERTING
    shape = shaped(value) if shaped and isinstance(value, Tensor) else None
    typed = Type() if is_free else Type(type_of(value).dtype, shape)
    tensor = tensors.make(t, "loop_result", frame.site, [], typed, kind=kind_of(value))
    tensor.origin = _start_of(value) if tensor.kind == "array" else None
    inputs = frame.args.values() if frame.args else []
    tensor.marks |= {STATEFUL} | (marks_of(value, frame.result, *inputs) - frame.own_marks)
    tensor.link = (frame.result, *inputs) if value is UNKNOWN else (value,)
    tensor.result_of, tensor.array = frame, array_of(value)
    return tensor


def _start_of(array: Value) -> Value:
    return array.origin if isinstance(array, Tensor) and array.origin and array.link else array


def as_declared(carried: Tensor) -> Shape | None:
    return carried.declared


def stacked(count: int | None) -> Shaped:
    """For results that get one more axis, with a row for each iteration."""
    return lambda row: None if row.shape is None else (count, *row.shape)
