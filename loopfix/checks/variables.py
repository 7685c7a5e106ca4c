"""LF001 to LF004: a variable made in a frame, or in a traced function.

They are one decision, since the same line is a different mistake in each mode.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import libcst as cst

from loopfix.analysis import names
from loopfix.analysis.context import Context, Frame, FrameMark
from loopfix.analysis.events import VariableMade
from loopfix.analysis.values import Handle, Instance, Tensor, Unknown, Variable, leaves, options_of
from loopfix.checks.common import Checker, chain, grouped, noun
from loopfix.fixes import create_once
from loopfix.fixes import variables as repairs
from loopfix.fixes.route import Spot
from loopfix.model import Fix
from loopfix.source import nodes
from loopfix.source.chunk import Site


class Case(NamedTuple):
    # "crossing", "dependent", "once" (in a graph), "traced", "guarded" or "eager"
    kind: str
    event: VariableMade
    spot: Spot  # the creation of the variable, or of the object that owns it


# Further ways to the same variable are shown while the report stays this short.
_MOST_STEPS = 10
_GRAVITY = ["dependent", "crossing", "traced", "guarded", "once", "eager"]


def check(checker: Checker) -> None:
    cases = [case for event in checker.events(VariableMade) if (case := _classify(checker, event))]
    for group in grouped(cases, lambda case: case.spot.site.node):
        kind = min((case.kind for case in group), key=_GRAVITY.index)
        _report(checker, [case for case in group if case.kind == kind])


def _frame_kinds(event: VariableMade, frames: list[Frame]) -> set[str]:
    """How the initial value relates to the frames, on every path."""
    if not event.initial:
        return set()
    per_option = [
        {
            mark.kind
            for leaf in leaves(option, certain=True)
            if type(leaf) is Tensor
            for mark in leaf.marks
            if isinstance(mark, FrameMark) and mark.frame in frames
        }
        for option in options_of(event.initial)
    ]
    return set.intersection(*per_option)


def _classify(checker: Checker, event: VariableMade) -> Case | None:
    ctx, frames = event.ctx, event.ctx.frames()
    region = (
        ctx.traced if ctx.traced and event.mode == "function" else frames[-1] if frames else None
    )
    if not region or event.reused or "wrapper" in ctx.conditions_since(region.ctx):
        return None
    if "try" in ctx.conditions_since(region.ctx):
        return None
    if event.mode == "graph":
        kind = _in_graph(checker, event, [f for f in frames if f.api != "tf.vectorized_map"])
        return Case(kind, event, Spot(event.site, ctx)) if kind else None
    owner = repairs.owner_within(event, region.born)
    spot = Spot(owner.site, owner.ctx) if owner else Spot(event.site, ctx)
    loops = [frame for frame in spot.ctx.frames() if frame.is_loop]
    repeats = event.repeats and not _may_be_guarded(event, region.ctx)
    if event.mode == "eager":
        return Case("eager", event, spot) if loops and repeats else None
    if not ctx.traced and not loops:
        return None
    traced = ctx.traced
    if not loops and not (traced and traced.kind != "estimator" and traced.certain):
        return None
    if not owner and not event.deferred and "varies" in _frame_kinds(event, loops):
        return (
            Case("dependent", event, spot)
            if repeats or not ctx.conditions_since(region.ctx)
            else None
        )
    if repeats:
        return Case("traced", event, spot)
    store = _guard_in_autograph(spot, event)
    return Case("guarded", event, store) if store and not ctx.conditions_since(region.ctx) else None


def _in_graph(checker: Checker, event: VariableMade, frames: list[Frame]) -> str:
    if not frames:
        return ""
    kinds = _frame_kinds(event, frames)
    if "varies" in kinds or ("shape" in kinds and "inside" in kinds):
        return "dependent"
    if "inside" in kinds:
        return "crossing"
    if event.ctx.lifted:
        return ""
    if event.maker.kind == "optimizer" and event.symbol and checker.trace.dialect.only_tf2:
        is_keras3 = names.may_be_keras3(event.symbol.path) and not checker.trace.dialect.keras2
        return "traced" if is_keras3 else ""
    is_value = event.initial is not None and all(
        isinstance(leaf, Tensor)
        or not isinstance(leaf, Unknown | Handle | Instance)
        and not hasattr(leaf, "path")
        for leaf in leaves(event.initial)
    )
    looks_repeated = event.repeats and not _may_be_guarded(event, frames[-1].ctx)
    in_loop = any(frame.is_loop for frame in frames)
    is_direct = event.maker.kind == "variable" and not event.deferred
    return "once" if is_direct and is_value and in_loop and looks_repeated else ""


def _may_be_guarded(event: VariableMade, start: Context) -> bool:
    """Made under a test that the trace could not decide, and kept for the next time."""
    conditions = event.ctx.conditions_since(start)
    holders = (event.value, event.owner)
    kept = any(isinstance(each, Variable | Handle | Instance) and each.kept for each in holders)
    return "probe" in conditions or (bool(conditions) and kept)


def _guard_in_autograph(spot: Spot, event: VariableMade) -> Spot | None:
    """AutoGraph threads the attributes that its loop assigns, which defeats a guard there."""
    frame = spot.ctx.frame
    if not frame or not frame.is_autograph:
        return None
    for (holder, made), store in frame.stores.items():
        is_direct = store.ctx.activation is frame.ctx.activation and holder.born < frame.born
        if (
            made in (event.value, event.owner)
            and is_direct
            and isinstance(store.site.node, cst.Attribute)
        ):
            calls = spot.ctx.calls_since(frame.ctx)
            return Spot(calls[0].site, store.ctx) if calls and calls[0].site else spot
    return None


def _subject(case: Case) -> str:
    """What to call the variable: its name in the code, if it is assigned to one."""
    site = case.spot.site
    for node in nodes.walk(site.chunk.tree):
        if (
            isinstance(node, cst.Assign)
            and node.value is site.node
            and nodes.dotted(node.targets[0].target)
        ):
            return f"`{nodes.dotted(node.targets[0].target)}`"
    called = nodes.dotted(getattr(site.node, "func", None))
    return f"this `{called}`" if called else "this variable"


def _report(checker: Checker, cases: list[Case]) -> None:
    case = cases[0]
    events = [each.event for each in cases]
    event, (site, ctx) = case.event, case.spot
    subject = _subject(case)
    chains = sorted((chain(each.spot.ctx) for each in cases), key=len)
    related = chains[0]
    for other in chains[1:]:
        if len({*related, *other}) <= _MOST_STEPS:
            related += other
    if site.node is not event.site.node:
        related.append((event.site, "the variable is made here"))
    report = partial(checker.report, ctx=ctx, related=related)
    in_loop = any(frame.is_loop for frame in ctx.frames())
    where = noun(ctx.frames()[-1]) if ctx.frame and not in_loop else "loop"
    strategy = checker.options.strategy
    fix: Callable[[], Fix]
    if case.kind == "dependent":
        report(
            checker.enabled("LF003", "LF001"), "error", _value_site(event, related),
            f"the initial value of {subject} depends on the loop",
            label="computed from the loop's tensors",
            note="A variable is initialised once, outside the loop, where this value does not exist.",
            advice=f"Keep {subject} as a plain tensor. To carry it between iterations, pass it in "
            "`loop_vars` and return its new value; `tf.tensor_scatter_nd_update` sets single items.",
        )  # fmt: skip
    elif case.kind == "crossing":
        report(
            checker.enabled("LF002", "LF001"), "error", _value_site(event, related),
            f"the initial value of {subject} is made inside the {where}",
            label=f"made in the {where}'s frame",
            note=f"TensorFlow initialises variables outside the {where}, where this tensor does not exist.",
            advice=f"Create {subject} before the {where}, or build its initial value inside a `lambda`.",
            fix=partial(repairs.in_graph, events, strategy, runs_today=False),
        )  # fmt: skip
    elif case.kind == "once":
        report(
            "LF001", "warning", site, f"{subject} is made once, not on each iteration",
            label="runs while the graph is built",
            note="It is initialised once, and keeps its value from one iteration to the next.",
            advice=f"Create {subject} before the loop, or use a plain tensor if it should start afresh.",
            fix=partial(repairs.in_graph, events, strategy, runs_today=True),
        )  # fmt: skip
    elif case.kind == "eager":
        assumed = checker.trace.dialect.assumed and checker.options.mode == "auto"
        report(
            "LF001", "warning", site,
            f"{subject} is made anew on each iteration" + ", and would fail if traced" * assumed,
            label="a new one each time",
            note="Nothing that it learns is kept, and `tf.function` refuses such code.",
            advice=f"Create {subject} before the loop, or use a plain tensor for a scratch value.",
            fix=partial(repairs.in_eager_code, events),
        )  # fmt: skip
    elif case.kind == "guarded":
        report(
            "LF001", "error", site, f"{subject} is first made inside an AutoGraph loop",
            label="the guard does not help here",
            note="AutoGraph makes a loop variable of each attribute that the loop assigns.",
            advice="Move the guard above the loop.",
            fix=partial(create_once.fix, event, case.spot),
        )  # fmt: skip
    else:
        in_graph = event.mode == "graph"
        fix = (
            partial(repairs.in_graph, events, "hoist", runs_today=False)
            if in_graph
            else partial(repairs.in_function, events)
        )
        report(
            checker.enabled("LF002", "LF001") if in_graph else "LF001" if in_loop else "LF004", "error", site,
            f"{subject} is made " + ("inside the loop" if in_loop else "on every trace of the function"),
            label="made in the loop's frame" if in_graph else "made each time the function is traced",
            note="Its variables cannot be initialised from inside a loop." if in_graph
            else "A traced function may create variables on its first call only.",
            advice=f"Create {subject} once, outside the traced code: in `__init__` or `build` for a "
            "layer or module. For a value that starts afresh on each call, use a plain tensor.",
            fix=fix,
        )  # fmt: skip


def _value_site(event: VariableMade, related: list[tuple[Site, str]]) -> Site:
    """The initial value as it is written. The call, and what built the value, become related."""
    argument = event.args.node(event.maker.value_parameter)
    if not argument:
        return event.site
    site = event.site.at(argument.value)
    if site.place.line != event.site.place.line:
        related.append(
            (event.site.at(getattr(event.site.node, "func", event.site.node)), "the variable")
        )
    initial = event.initial
    if (
        isinstance(initial, Tensor)
        and initial.frame
        and initial.args
        and initial.site.node is not site.node
    ):
        related.append((initial.site, "the value is built here"))
    return site
