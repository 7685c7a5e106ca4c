"""LF114: a random op has one seed for all the steps of a loop, or for all batches."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain, is_sure, is_unconditional
from loopfix.facts.context import FrameMark
from loopfix.facts.graph import ancestors, walk
from loopfix.facts.marks import RANDOM, STATEFUL, UNSEEN
from loopfix.facts.queries import const_of, is_none, is_plain, is_same, leaves, marks_of
from loopfix.facts.values import NONE, Const, Tensor, Value, Variable

# One mask, crop or projection for all steps is a known technique.
_MASKS = ("dropout", "binomial", "bernoulli")
_THRESHOLDS = ("Less", "Greater", "less", "greater", "floor", "round", "sign")
_SUMS = ("Add", "Subtract", "add", "subtract", "write", "concat", "concatenate", "slice_update")
_APPLIED = ("Add", "Subtract", "Multiply", "add", "subtract", "multiply", "where")


def check(reporter: Reporter) -> None:
    ops = reporter.trace.ops
    for op in ops:
        seed = _seed_of(op)
        if seed and (turns := _repeated_for(op, seed, ops)):
            reporter.report(
                "LF114",
                "warning",
                op.site,
                f"`{op.site.head.brief}` has one seed for all {turns}, so it gives the same noise",
                ctx=op.ctx,
                related=chain(op.ctx),
                advice="Give it a `keras.random.SeedGenerator` that is made once."
                if op.call.startswith("keras")
                else "Fold the step into the seed, or use a generator made before the loop.",
            )


def _seed_of(op: Tensor) -> Value | None:
    """Of an op whose seed alone decides its numbers."""
    is_stateless = op.op.startswith("stateless_") and not op.op.endswith(("split", "fold_in"))
    is_decided = is_stateless or op.call.startswith("keras.random")
    seed = op.args.get("seed") if op.args and is_decided else None
    return None if is_none(seed) else seed


def _repeated_for(op: Tensor, seed: Value, ops: list[Tensor]) -> str:
    ctx, is_written = op.ctx, isinstance(seed, Const) and not seed.marks
    # The elements of a map may well be compared under the same noise.
    steps = [each for each in ctx.loop_frames() if "map" not in each.api]
    if steps and not ctx.loops:
        # In eager code, Python's own values may change from step to step.
        is_traced = is_sure(ctx, steps[0].mode)
        is_fixed = _is_constant(seed, steps[0].born) if is_traced else is_written
        # A draw that gets longer has new numbers at its end.
        grows = op.args and steps[0].varies in marks_of(op.args.get("shape") or NONE)
        if is_fixed and not grows and is_unconditional(ctx) and _is_noise(op, ops):
            return "steps"
    if not is_written or not is_unconditional(ctx) or ctx.assumed or not ctx.traced:
        return ""
    for loop in (each for each in ctx.loops if each.is_counted and (each.count or 0) > 1):
        is_of_older = all(each.born < loop.born for each in op.inputs)
        if is_of_older if op.op.endswith(_MASKS) else _is_applied(op, ops):
            return "passes"
    is_training = ctx.traced.is_step and const_of(ctx.training) is True and not ctx.lifted
    return "batches" if is_training and (op.op == "dropout" or _is_applied(op, ops)) else ""


def _is_applied(draw: Tensor, ops: list[Tensor]) -> bool:
    """Whether it is put on the data item by item, as no fixed projection is."""
    drawn = [draw]
    for op in ops[ops.index(draw) :]:
        others = [each for each in op.inputs if not any(is_same(each, d) for d in drawn)]
        if len(others) == len(op.inputs):
            continue
        is_data = any(STATEFUL in e.marks and not isinstance(e, Variable) for e in others)
        if is_data and op.op in _APPLIED:
            return _is_for_each_row(draw, others)
        drawn += [op] * (not is_data)
    return False


def _is_for_each_row(draw: Tensor, data: list[Tensor]) -> bool:
    """A fixed code has one shape for all batches."""
    if any(STATEFUL in each.marks for each in draw.inputs):
        return True
    return len(draw.shape or ()) > 1 and any(each.shape == draw.shape for each in data)


def _is_noise(draw: Tensor, ops: list[Tensor]) -> bool:
    """Whether it samples from what varies, is collected, or is added to what the loop carries."""
    if draw.op.endswith(_MASKS) or draw.call.startswith("tf.image."):
        return False
    frames = draw.ctx.loop_frames()
    varies = {frame.varies for frame in frames}
    if not varies.isdisjoint(draw.marks):
        return True
    drawn = [draw]  # and what is computed from it, or scales it
    for op in ops[ops.index(draw) :]:
        others = [each for each in op.inputs if not any(is_same(each, d) for d in drawn)]
        if len(others) == len(op.inputs) or op.op.startswith(_THRESHOLDS):
            continue
        sources = (source for each in others for source in ancestors(each, since=frames[-1].born))
        if op.op in _SUMS and any(each.op == "loop_var" for each in sources):
            return not _is_only_scored(op, frames[0].result)
        drawn += [op] * (varies.isdisjoint(op.marks) or op.op in ("Multiply", "multiply"))
    return any(is_same(each, noise) for each in leaves(frames[0].result) for noise in drawn)


def _is_only_scored(sample: Tensor, result: Value) -> bool:
    """An objective is often estimated from the same draws on each step, to keep it smooth."""
    kept = walk(result, lambda each: () if each.op.startswith("reduce_") else each.inputs)
    return sample not in kept and sample in ancestors(result, since=sample.born)


def _is_constant(seed: Value, since: int) -> bool:
    if is_plain(seed):
        return not any(getattr(each, "kind", "") == "data" for each in leaves(seed))
    sources = list(ancestors(seed, since=since))
    marks = marks_of(seed, *(each for each in sources if each.born > since))
    varies = any(isinstance(mark, FrameMark) and mark.kind != "inside" for mark in marks)
    is_read = any(isinstance(each, Variable) for each in sources)
    is_tensors = all(isinstance(each, Tensor) or is_plain(each) for each in leaves(seed))
    return is_tensors and not varies and not is_read and marks.isdisjoint([RANDOM, UNSEEN])
