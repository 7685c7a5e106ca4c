"""Decide which mistake, if any, the making of a variable is. That depends on the mode."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import NamedTuple

import libcst as cst

from loopfix.analysis import api
from loopfix.analysis.context import Context, Frame, FrameMark
from loopfix.analysis.events import VariableMade
from loopfix.analysis.values import (
    Const,
    Handle,
    Instance,
    Plain,
    Tensor,
    Variable,
    leaves,
    options_of,
)
from loopfix.facts.dialect import Dialect
from loopfix.fixes.route import Spot
from loopfix.fixes.variables import owner_within
from loopfix.specs import names


class Mistake(IntEnum):
    """The gravest first."""

    DEPENDS_ON_LOOP = auto()
    CROSSES_FRAME = auto()
    EACH_TRACE_IN_LOOP = auto()
    EACH_TRACE = auto()
    GUARD_IN_AUTOGRAPH = auto()
    MADE_ONCE = auto()
    EACH_ITERATION = auto()


class Case(NamedTuple):
    mistake: Mistake
    event: VariableMade
    spot: Spot  # the creation of the variable, or of the object that owns it


def classify(event: VariableMade, dialect: Dialect) -> Case | None:
    ctx, frames = event.ctx, event.ctx.frames()
    traced = ctx.traced if event.mode == "function" else None
    region = traced or (frames[-1] if frames else None)
    if not region or event.reused or ctx.conditions_since(region.ctx) & {"wrapper", "try"}:
        return None
    if event.mode == "graph":
        mistake = _in_graph(event, [f for f in frames if f.api != "tf.vectorized_map"], dialect)
        return Case(mistake, event, Spot(event.site, ctx)) if mistake else None
    if _is_never_built(event):
        return None
    owner = owner_within(event, region.born)
    spot = Spot(owner.site, owner.ctx) if owner else Spot(event.site, ctx)
    loops = [frame for frame in spot.ctx.frames() if frame.is_loop]
    if event.mode == "eager":
        repeats = loops and _repeats(event, loops[0].ctx)
        return Case(Mistake.EACH_ITERATION, event, spot) if repeats else None
    if loops or (traced and traced.certain and traced.kind != "estimator"):
        return _in_function(event, spot, loops, region.ctx)
    return None


def _is_never_built(event: VariableMade) -> bool:
    """A layer gets its weights when it is first called."""
    layer = event.value
    if not isinstance(layer, Handle) or layer.name not in api.WEIGHTED_LAYERS:
        return False
    return not (layer.is_called or layer.kept or event.owner)


def _in_function(
    event: VariableMade, spot: Spot, loops: list[Frame], start: Context
) -> Case | None:
    repeats = _repeats(event, start)
    surely_runs = not event.ctx.conditions_since(start)
    is_direct = spot.site is event.site and not event.deferred
    if is_direct and "varies" in _frame_kinds(event, loops):
        return Case(Mistake.DEPENDS_ON_LOOP, event, spot) if repeats or surely_runs else None
    if repeats:
        return Case(Mistake.EACH_TRACE_IN_LOOP if loops else Mistake.EACH_TRACE, event, spot)
    store = _guard_in_autograph(event, spot)
    return Case(Mistake.GUARD_IN_AUTOGRAPH, event, store) if store and surely_runs else None


def _in_graph(event: VariableMade, frames: list[Frame], dialect: Dialect) -> Mistake | None:
    kinds = _frame_kinds(event, frames)
    if "varies" in kinds or {"shape", "inside"} <= kinds:
        return Mistake.DEPENDS_ON_LOOP
    if "inside" in kinds:
        return Mistake.CROSSES_FRAME
    if not frames or event.ctx.lifted:
        return None
    if event.maker.kind == "optimizer" and event.symbol:
        # Keras 3 builds the initial values of an optimizer's variables on the spot.
        is_keras3 = dialect.only_tf2 and names.may_be_keras3(event.symbol.path)
        return Mistake.CROSSES_FRAME if is_keras3 and not dialect.keras2 else None
    if event.maker.kind != "variable" or event.deferred or not event.initial:
        return None
    is_value = all(isinstance(leaf, Tensor | Const | Plain) for leaf in leaves(event.initial))
    in_loop = any(frame.is_loop for frame in frames)
    return Mistake.MADE_ONCE if is_value and in_loop and _repeats(event, frames[-1].ctx) else None


def _frame_kinds(event: VariableMade, frames: list[Frame]) -> set[str]:
    """How the initial value relates to the frames, on every path."""
    per_option = [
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


def _repeats(event: VariableMade, start: Context) -> bool:
    """Made a second time, and not behind an undecided test that may be a create-once guard."""
    conditions = event.ctx.conditions_since(start)
    holders = (event.value, event.owner)
    kept = any(isinstance(each, Variable | Handle | Instance) and each.kept for each in holders)
    return event.repeats and "probe" not in conditions and not (conditions and kept)


def _guard_in_autograph(event: VariableMade, spot: Spot) -> Spot | None:
    """AutoGraph threads the attributes that its loop assigns, which defeats a guard there."""
    frame = spot.ctx.frame
    if not frame or not frame.is_autograph:
        return None
    for (holder, made), store in frame.stores.items():
        is_direct = store.ctx.activation is frame.ctx.activation and holder.born < frame.born
        is_attribute = isinstance(store.site.node, cst.Attribute)
        if is_direct and is_attribute and made in (event.value, event.owner):
            calls = spot.ctx.calls_since(frame.ctx)
            return Spot(calls[0].site, store.ctx) if calls and calls[0].site else spot
    return None
