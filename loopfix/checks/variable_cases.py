"""Decide which mistake, if any, the making of a variable is. That depends on the mode."""

from __future__ import annotations

from typing import NamedTuple

from loopfix.facts.context import Context, Frame, FrameMark, PythonLoop
from loopfix.facts.events import How, Trace, VariableMade
from loopfix.facts.graph import feeding, walk
from loopfix.facts.queries import const_of, is_handle, leaves, options_of
from loopfix.facts.repairs import Misplacement, Visit
from loopfix.facts.values import Const, Handle, Plain, Tensor
from loopfix.specs import names
from loopfix.specs.generated import names_in

_OF_SHAPES = ("shape", "size", "rank", "zeros_like", "ones_like")


class Case(NamedTuple):
    how: Misplacement
    event: VariableMade
    visit: Visit  # the creation of the variable, or of the object that owns it


def classify(event: VariableMade, trace: Trace) -> Case | None:
    ctx, frames = event.ctx, event.ctx.frames()
    traced = ctx.traced if event.mode == "function" else None
    region = traced or (frames[-1] if frames else None)
    if (not region and _starts_from_loop(event, trace)) or _starts_from_element(event):
        return Case(Misplacement.DEPENDS_ON_LOOP, event, Visit(event.site, ctx))
    if not region or event.reused or ctx.conditions_since(region.ctx) & {"wrapper", "try"}:
        return None
    if event.mode == "graph":
        how = _in_graph(event, [f for f in frames if f.api != "tf.vectorized_map"], trace)
        return Case(how, event, Visit(event.site, ctx)) if how else None
    if _is_never_built(event, trace) or (event.mode == "function" and _is_local(event)):
        return None
    owner = event.owner_since(region.born)
    visit = Visit(owner.site, owner.ctx) if owner else Visit(event.site, ctx)
    loops = [frame for frame in visit.ctx.frames() if frame.is_loop]
    if event.mode == "eager":
        repeats = loops and _repeats(event, loops[0].ctx, trace) and not _is_worked_on(event, trace)
        return Case(Misplacement.EACH_ITERATION, event, visit) if repeats else None
    if loops or (traced and traced.certain and traced.kind != "estimator"):
        return _in_function(event, visit, loops, region.ctx, trace)
    is_lost = _is_trained_eagerly(event, trace) and _repeats(event, region.ctx, trace)
    return Case(Misplacement.EACH_CALL, event, visit) if is_lost else None


def _is_worked_on(event: VariableMade, trace: Trace) -> bool:
    """A loop of its own fits it or fills it, so each iteration is meant to have a new one."""
    uses = trace.uses.get(event.value, ())
    updates = [use.ctx for use in uses if use.how in (How.WRITTEN, How.CALLED)]
    starts = [loop.born for ctx in updates for loop in ctx.loops]
    starts += [frame.born for ctx in updates for frame in ctx.loop_frames()]
    return event.maker.kind != "layer" and max(starts, default=0) > event.args.started


def restart_method(event: VariableMade, trace: Trace) -> str:
    """How to start afresh what a function makes above a loop, to sum up in that loop."""
    writes = [use for use in trace.uses.get(event.value, ()) if use.how is How.WRITTEN]
    sums = any(loop.born > event.args.started for e in writes for loop in e.ctx.loop_frames())
    if not sums or event.ctx.frame or event.deferred:
        return ""
    if event.maker.kind == "metric" and is_handle(event.value, "metric"):
        return "reset_states" if trace.dialect.only_tf1 else "reset_state"
    return "assign" if event.maker.kind == "variable" else ""


def _is_trained_eagerly(event: VariableMade, trace: Trace) -> bool:
    """Whether a Keras `call` makes it to be trained, while a script's training loop records."""
    traced = event.ctx.traced
    if not traced or traced.kind != "keras" or event.ctx.assumed or event.ctx.lifted:
        return False
    is_training = traced.ctx.is_in("GradientTape") and bool(traced.ctx.loops)
    is_sure = not event.ctx.conditions_since(traced.ctx)
    is_layer = event.symbol and event.symbol.name in names_in("weighted_layers")
    is_weight = event.maker.kind == "variable" and "trainable" in event.args.keywords
    # One that the code itself asks a gradient for, or writes to, is a scratch value.
    is_weight = is_weight and not trace.is_used(event.value, How.CALLED, How.WRITTEN)
    return is_training and is_sure and bool(is_layer or is_weight) and event.trainable is True


def _starts_from_loop(event: VariableMade, trace: Trace) -> bool:
    """To TensorFlow 1, what a `while_loop` returns still belongs to the loop."""
    frame = event.initial.result_of if isinstance(event.initial, Tensor) else None
    is_v1 = event.mode == "graph" and not trace.dialect.control_flow_v2
    is_direct = is_v1 and not event.deferred and not event.reused
    return (
        is_direct and frame is not None and frame.api in ("tf.while_loop", "tf.foldl", "tf.foldr")
    )


def _starts_from_element(event: VariableMade) -> bool:
    """Whether it takes its values from the element of a TF1 graph's dataset."""
    traced = event.ctx.traced
    if event.mode != "graph" or not traced or traced.kind != "dataset" or not event.initial:
        return False
    sources = walk(event.initial, lambda op: [] if op.op in _OF_SHAPES else feeding(op))
    is_sure = event.maker.kind == "variable" and not event.ctx.conditions_since(traced.ctx)
    return is_sure and any(op.op == "element" and op.ctx.traced is traced for op in sources)


def _is_never_built(event: VariableMade, trace: Trace) -> bool:
    """A layer gets its weights when it is first called."""
    if event.maker.kind != "layer" or not isinstance(event.value, Handle):
        return False
    return not (event.owner or trace.is_used(event.value, How.CALLED, How.KEPT, How.HANDED_OVER))


def _is_local(event: VariableMade) -> bool:
    """With lifting turned off, a function may make a fresh variable on every call."""
    lifting = event.args.keywords.get("experimental_enable_variable_lifting")
    return lifting is not None and const_of(lifting, False) is False


def _in_function(
    event: VariableMade, visit: Visit, loops: list[Frame], start: Context, trace: Trace
) -> Case | None:
    if _may_be_lifted_to_graph(event, start, trace):
        return None
    repeats = _repeats(event, start, trace)
    surely_runs = not event.ctx.conditions_since(start)
    is_direct = visit.site is event.site and not event.deferred
    if is_direct and "varies" in _frame_kinds(event, loops):
        return Case(Misplacement.DEPENDS_ON_LOOP, event, visit) if repeats or surely_runs else None
    if repeats:
        return Case(
            Misplacement.EACH_TRACE_IN_LOOP if loops else Misplacement.EACH_TRACE, event, visit
        )
    store = _guard_in_autograph(event, visit)
    return Case(Misplacement.GUARD_IN_AUTOGRAPH, event, store) if store and surely_runs else None


def _may_be_lifted_to_graph(event: VariableMade, start: Context, trace: Trace) -> bool:
    """`init_scope` gets a variable out of a function whose caller builds a graph of its own."""
    calls = (call.function for call in event.ctx.calls_since(start) if call.function)
    if not event.ctx.lifted or any(function.name == "build" for function in calls):
        return False
    return bool(start.graph or trace.dialect.graph or start.assumed or start.is_under("wrapper"))


def _in_graph(event: VariableMade, frames: list[Frame], trace: Trace) -> Misplacement | None:
    kinds = _frame_kinds(event, frames)
    if "varies" in kinds or {"shape", "inside"} <= kinds:
        return Misplacement.DEPENDS_ON_LOOP
    if "inside" in kinds:
        return Misplacement.CROSSES_FRAME
    if not frames or event.ctx.lifted:
        return None
    if event.maker.kind == "optimizer" and event.symbol:
        # Keras 3 builds the initial values of an optimizer's variables on the visit.
        dialect = trace.dialect
        is_keras3 = dialect.only_tf2 and names.may_be_keras3(event.symbol.path)
        return Misplacement.CROSSES_FRAME if is_keras3 and not dialect.keras2 else None
    if event.maker.kind != "variable" or event.deferred or not event.initial:
        return None
    is_value = all(isinstance(leaf, (Tensor, Const, Plain)) for leaf in leaves(event.initial))
    in_loop = any(frame.is_loop for frame in frames)
    repeats = in_loop and _repeats(event, frames[-1].ctx, trace)
    return Misplacement.MADE_ONCE if is_value and repeats else None


def _frame_kinds(event: VariableMade, frames: list[Frame]) -> set[str]:
    """How the initial value relates to the frames, on every path."""
    per_option: list[set[str]] = [
        {
            mark.kind
            for leaf in leaves(option, certain=True)
            if type(leaf) is Tensor
            for mark in leaf.marks
            if isinstance(mark, FrameMark) and mark.frame in frames
        }
        for option in (options_of(event.initial) if event.initial else ())
    ]
    return set.intersection(*per_option) if per_option else set()


def _repeats(event: VariableMade, start: Context, trace: Trace) -> bool:
    """Made a second time, and not behind an undecided test that may be a create-once guard."""
    conditions = event.ctx.conditions_since(start)
    kept = any(trace.is_used(v, How.KEPT, How.HANDED_OVER) for v in (event.value, event.owner))
    loops = (loop for loop in event.ctx.loops if loop not in start.loops)
    is_guarded = conditions or any(map(_may_be_guard, loops))
    return event.repeats and "probe" not in conditions and not (is_guarded and kept)


def _may_be_guard(loop: PythonLoop) -> bool:
    """It may run over the keys that are still missing, or count them."""
    return loop.may_be_empty and (not loop.is_counted or loop.is_to_length)


def _guard_in_autograph(event: VariableMade, visit: Visit) -> Visit | None:
    """AutoGraph threads the attributes that its loop assigns, which defeats a guard there."""
    frame = visit.ctx.frame
    if not frame or not frame.is_autograph:
        return None
    for (holder, made), store in frame.stores.items():
        is_direct = store.ctx.activation is frame.ctx.activation and holder.born < frame.born
        is_attribute = store.site.form == "attribute"
        if is_direct and is_attribute and made in (event.value, event.owner):
            calls = visit.ctx.calls_since(frame.ctx)
            return Visit(calls[0].site, store.ctx) if calls and calls[0].site else visit
    return None
