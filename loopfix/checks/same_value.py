"""LF114: what is meant to differ on each step of a loop is the same on all of them."""

from __future__ import annotations

from loopfix.checks.contract import LoopVariable, sound_loops, variables_of
from loopfix.checks.reporting import Reporter, chain
from loopfix.facts.context import Frame
from loopfix.facts.events import Awaited, Evaluation, LoopTraced, LostUpdate
from loopfix.facts.graph import ancestors
from loopfix.facts.indices import run_of
from loopfix.facts.marks import RANDOM, UNSEEN
from loopfix.facts.queries import (
    exact_items,
    is_same,
    marks_of,
    tensors_in,
)
from loopfix.facts.values import Seq, Tensor, Value

_TRAINING = ("minimize", "apply_gradients")
_REPEATED_UPDATES = ("assign_add", "assign_sub", "scatter_add", "scatter_sub", *_TRAINING)
_TALLIES = ("Add", "Subtract", "add", "subtract", "identity", "loop_var", "concat")
_STEPS = ("Add", "Subtract", "Multiply", "add", "subtract", "multiply")


def check(reporter: Reporter) -> None:
    for awaited in reporter.events(Awaited):
        _check_awaited(reporter, awaited)
    for op in reporter.trace.ops:
        if op.op == "minimize" and op.frame and op.frame.mode == "graph":
            _check_loss(reporter, op)
    for run in reporter.events(Evaluation):
        if run.how == "Session.run":
            _check_fetches(reporter, run)
    for loop in sound_loops(reporter):
        _check_batch(reporter, loop)
    for update in reporter.events(LostUpdate):
        name = update.site.subject.brief
        reporter.report(
            "LF114",
            "warning",
            update.site,
            f"this only rebinds `{name}`, and nothing reads the new value",
            ctx=update.ctx,
            related=[*chain(update.ctx), (update.loop.site.head, "these stay as they were")],
            note="A tensor is never changed in place.",
            advice="Build a new list of the new values, or `assign` to a variable.",
        )


def _check_awaited(reporter: Reporter, awaited: Awaited) -> None:
    loops = awaited.ctx.loop_frames()
    for op in tensors_in(awaited.ops) if loops and awaited.mode == "graph" else ():
        does_work = "map" in loops[0].api or _has_recurrence(reporter, loops[0])
        is_for_order = op.op in _TRAINING and does_work
        if op.born < loops[-1].born and _adds_up(op) and not is_for_order:
            reporter.report(
                "LF114",
                "warning",
                op.site,
                "this update is built before the loop, so it does not run on each iteration",
                ctx=awaited.ctx,
                related=[*chain(awaited.ctx), (awaited.site, "the body waits for it here")],
                note="Only an op that is built in the body runs once for each iteration.",
                advice="Build the update inside the body.",
            )


def _has_recurrence(reporter: Reporter, frame: Frame) -> bool:
    """A loop that does more than count and sum may wait for one step, to see its weights."""
    loops = (each for each in reporter.events(LoopTraced) if each.frame is frame)
    return any(
        variable.builds_on_itself and getattr(variable.back, "op", "") not in _TALLIES
        for loop in loops
        for variable in variables_of(loop)
    )


def _adds_up(op: Tensor) -> bool:
    """Whether running it again does more than running it once."""
    if op.op == "group":
        return any(map(_adds_up, op.inputs))
    if op.op == "assign" and len(op.inputs) == 2:
        variable, value = op.inputs
        return value.op in _STEPS and any(is_same(variable, each) for each in value.inputs)
    return op.op in _REPEATED_UPDATES


def _check_loss(reporter: Reporter, step: Tensor) -> None:
    frame, loss = step.frame, step.args.first() if step.args else None
    if frame and frame.is_loop and isinstance(loss, Tensor) and loss.born < frame.born:
        reporter.report(
            "LF114",
            "warning",
            step.site,
            "the loss is computed before the loop, so no iteration sees the new weights",
            ctx=step.ctx,
            related=[*chain(step.ctx), (loss.site, "it is computed here")],
            note="Only an op that is built in the body runs once for each iteration.",
            advice="Compute the loss inside the body.",
        )


def _check_fetches(reporter: Reporter, run: Evaluation) -> None:
    for copies in (run.fetches, *(exact_items(run.fetches) or ())):
        if not isinstance(copies, Seq) or not copies.repeated_at or not copies.items.values:
            continue
        op, *others = copies.items.values
        is_several = bool(others) or not copies.items.exact
        if type(op) is not Tensor or not is_several or not all(is_same(op, e) for e in others):
            continue
        if RANDOM in op.marks or op.op in (*_REPEATED_UPDATES, "get_next"):
            reporter.report(
                "LF114",
                "warning",
                copies.repeated_at,
                "every item is the same op, and one `run` evaluates it once",
                ctx=run.ctx,
                related=[(op.site.head, "it is built here"), (run.site.head, "and fetched here")],
                advice="Call `run` once for each item.",
            )


def _addend(variable: LoopVariable) -> Value | None:
    """What the body adds to it, if that is the same on each iteration."""
    back, frame = variable.back, variable.loop.frame
    if not isinstance(back, Tensor) or back.op not in ("Add", "add") or len(back.must_agree) != 2:
        return None
    others = [each for each in back.must_agree if not is_same(each, variable.given)]
    marks = marks_of(*others)
    is_steady = len(others) == 1 and marks.isdisjoint([frame.varies, frame.maybe, UNSEEN])
    return others[0] if is_steady else None


def _check_batch(reporter: Reporter, loop: LoopTraced) -> None:
    """A loop that only adds up one and the same batch was meant to fetch the next each time."""
    variables = [each for each in variables_of(loop) if not run_of(each.given)]
    addends = list(map(_addend, variables))
    if loop.frame.mode != "graph" or len(variables) + 1 < len(loop.entered) or not all(addends):
        return
    if not any(run.bound for e in variables_of(loop) if (run := run_of(e.given))):
        return  # it counts no batches, but goes on until its sum is large enough
    ops = (each for each in reporter.trace.ops if each.frame is loop.frame)
    if any(each.updates in ("variable", "weights") for each in ops):
        return  # it may take several steps on one batch
    for addend in filter(None, addends):
        sources = list(ancestors(addend, since=0))
        is_drawn = any(RANDOM in e.marks and e.op != "layer" and e.frame for e in sources)
        # A batch may well be a rate of change, unless it is summed up into a score.
        is_score = not is_drawn and any(each.op.startswith("reduce_") for each in sources)
        for batch in (each for each in sources if each.op == "get_next" and is_score):
            if batch.born < loop.frame.born:
                reporter.report(
                    "LF114",
                    "warning",
                    batch.site,
                    "this is built before the loop, so every iteration gets the same batch",
                    ctx=loop.ctx,
                    related=[(loop.frame.site.head, "this loop adds it up again and again")],
                    note="Only an op that is built in the body runs once for each iteration.",
                    advice="Call `get_next()` inside the body.",
                )
