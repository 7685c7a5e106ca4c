"""LF302: in an eager training loop, every way from the loss to a variable goes through NumPy."""

from __future__ import annotations

from loopfix.checks import gradient_paths as paths
from loopfix.checks.reporting import Reporter
from loopfix.facts.gradient_events import Detached, GradientAsked, TapeUsed
from loopfix.facts.graph import Tensors
from loopfix.facts.queries import marks_of
from loopfix.facts.values import Tensor, Variable


def check(reporter: Reporter) -> None:
    watches = any(each.method == "watch" for each in reporter.events(TapeUsed))
    for asked in paths.asked_for(reporter):
        cuts = [mark for mark in marks_of(asked.target) if isinstance(mark, Detached)]
        if not cuts or not asked.ctx.loops or asked.ctx.is_under("try"):
            continue
        sources, clear = paths.named_sources(asked), paths.reached(asked)
        if watches and not (sources and all(isinstance(each, Variable) for each in sources)):
            continue
        is_sure = paths.is_in_sight(asked, clear) and not _may_open_later(asked, clear)
        if not is_sure or any(map(_may_hold_weights, clear)):
            continue
        cuts = [cut for cut in cuts if _hides(cut, sources)]
        if cuts:
            reporter.report(
                "LF302",
                "warning",
                max(cuts, key=lambda cut: cut.tensor.born).site,
                "no gradient goes through NumPy, and the loss has no other way to a variable",
                ctx=asked.ctx,
                label="the tape loses track here",
                related=[(asked.site.head, "the gradient is asked for here")],
                note="The gradient is None, so nothing is trained.",
                advice="Compute with TensorFlow's ops from the variables to the loss.",
            )


def _hides(cut: Detached, sources: list[Tensor] | None) -> bool:
    behind = paths.behind(cut.tensor)
    return (
        any(each in behind for each in sources) if sources else any(map(paths.is_trained, behind))
    )


def _may_hold_weights(tensor: Tensor) -> bool:
    """An assignment gives the variable itself, and an eager array is written in place."""
    is_stored = tensor.updates == "variable" or tensor.kind == "array"
    return is_stored or isinstance(tensor, Variable) or tensor.op == "layer"


def _may_open_later(asked: GradientAsked, clear: Tensors) -> bool:
    """Of a long inner loop only the first pass is traced, and a later one may open a way."""
    inner = (loop for each in clear for loop in each.ctx.loops if loop not in asked.ctx.loops)
    return any(loop.is_summed_up for loop in inner)
