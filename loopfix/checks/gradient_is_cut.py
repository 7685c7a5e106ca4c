"""LF302: every way from a target to its source leads through a loop that has no gradient."""

from __future__ import annotations

from loopfix.checks import gradient_paths as paths
from loopfix.checks.reporting import Reporter, is_traced_in
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.graph import Tensors
from loopfix.facts.repairs import MissingOption, Visit
from loopfix.facts.values import Tensor
from loopfix.specs.gradients import Cut, cut_at, is_open

_WORDING = {
    "back_prop": (
        "no gradient goes through this loop, since it has `back_prop=False`",
        "Drop `back_prop=False`.",
    ),
    "integer": (
        "no gradient goes through this loop, since it carries an integer",
        "Carry the value as a float.",
    ),
    "dataset": (
        "no gradient goes through a loop over a dataset",
        "Take the gradient for each element inside the loop, or loop over `iter(dataset)`.",
    ),
}


def check(reporter: Reporter) -> None:
    missed, meant = [], set()
    for asked in paths.asked_for(reporter):
        clear = paths.reached(asked)
        if asked.ctx.is_under("try") or not paths.is_in_sight(asked, clear):
            continue
        for cut in _cuts(asked):
            if _is_missed(asked, clear, cut):
                missed.append((asked, cut))
            elif cut.kind == "back_prop" and paths.named_sources(asked) is None:
                meant.add(cut.frame)  # the rest is trained, so another gradient may only check it
    for asked, cut in missed:
        is_traced = is_traced_in(cut.frame.ctx._replace(frame=cut.frame), cut.frame.mode)
        if is_traced and cut.frame not in meant and not reporter.has_broken(cut.frame):
            _report(reporter, asked, cut)


def _cuts(asked: GradientAsked) -> list[Cut]:
    """The first on each way. An integer may be cast to a float after its loop."""

    def passes(tensor: Tensor) -> bool:
        return is_open(tensor) or (tensor.op in ("cast", "argument", "part") and not cut_at(tensor))

    return list(filter(None, map(cut_at, paths.reached(asked, passes))))


def _is_missed(asked: GradientAsked, clear: Tensors, cut: Cut) -> bool:
    """A part of a model is often frozen on purpose, so there only the loss of all of it counts."""
    sources, behind = paths.named_sources(asked), paths.behind(cut.tensor)
    if sources is None:
        return any(map(paths.is_trained, behind)) and not any(map(_is_trained_freely, clear))
    if cut.kind == "back_prop" and any(each in clear for each in sources):
        return False
    return any(each in behind and each not in clear for each in sources)


def _is_trained_freely(tensor: Tensor) -> bool:
    return paths.is_trained(tensor) and not cut_at(tensor)


def _report(reporter: Reporter, asked: GradientAsked, cut: Cut) -> None:
    (message, advice), frame = _WORDING[cut.kind], cut.frame
    related = [(asked.site.head, "the gradient is asked for here")]
    mistake, site = None, frame.site
    if cut.kind == "back_prop" and frame.args:
        changes = "the loop keeps what its gradient needs, and all that it reads is trained"
        mistake = MissingOption(Visit(site, frame.ctx), frame.args, "back_prop", "", changes)
    finals = (each for each in cut.tensor.link if isinstance(each, Tensor) and each.frame is frame)
    related += [(each.site, "it is an integer here") for each in finals if cut.kind == "integer"]
    reporter.report(
        "LF302",
        "warning",
        site,
        message,
        ctx=frame.ctx,
        related=related,
        note="The gradient is None, so nothing that lies behind the loop is trained.",
        advice=advice,
        mistake=mistake,
    )
