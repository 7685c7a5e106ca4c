"""LF301: a gradient is asked for across a loop's edge, or a second time through a TF1 loop."""

from __future__ import annotations

from loopfix.checks import gradient_paths as paths
from loopfix.checks.reporting import Reporter, chain, is_sure, is_unconditional
from loopfix.facts.context import Frame
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.graph import tensors_of
from loopfix.facts.queries import is_same
from loopfix.facts.values import Tensor
from loopfix.specs.gradients import is_open


def check(reporter: Reporter) -> None:
    through_loops: list[tuple[GradientAsked, Frame]] = []
    for asked in paths.asked_for(reporter):
        if (loops := asked.ctx.loop_frames()) and is_sure(asked.ctx, asked.mode):
            _check_edge(reporter, asked, loops[0])
        if asked.mode == "graph" and not reporter.trace.dialect.control_flow_v2:
            _check_second(reporter, asked, through_loops)
            frames = paths.differentiated(asked, for_all=True) if asked.result else []
            through_loops += [
                (asked, frame) for frame in frames if frame.api != "tf.vectorized_map"
            ]


def _check_edge(reporter: Reporter, asked: GradientAsked, loop: Frame) -> None:
    def is_entry(tensor: Tensor) -> bool:
        return tensor.frame is loop and tensor.op in ("loop_var", "element")

    within = paths.reached(asked, lambda tensor: is_open(tensor) and not is_entry(tensor))
    across, sources = paths.reached(asked), paths.named_sources(asked) or []
    if not paths.is_in_sight(asked, within) or any(each in within for each in sources):
        return
    is_outside = all(each.born < loop.born for each in tensors_of([asked.target]))
    if is_outside and sources and all(each.frame is loop for each in sources):
        message = "the target was computed before the loop, so it does not depend on this source"
    elif any(each in across for each in sources):
        message = "the way from the target to this source leads out of the loop"
    else:
        return
    reporter.report(
        "LF301",
        "warning",
        asked.site,
        message,
        ctx=asked.ctx,
        label="gives None, or fails",
        related=chain(asked.ctx),
        note="A gradient that is taken inside a loop sees only the ops of one iteration.",
        advice="Compute the target inside the body, from the tensor that the gradient is for.",
    )


def _check_second(
    reporter: Reporter, asked: GradientAsked, earlier: list[tuple[GradientAsked, Frame]]
) -> None:
    may_fail = earlier and is_unconditional(asked.ctx)
    found = paths.reached(asked, paths.is_surely_open) if may_fail else None
    for first, frame in earlier:
        # Other sources may lie on this side of the first gradient.
        sources = paths.named_sources(asked)
        if found and first.result and first.result in found:
            results = (each for each in paths.behind(first.result) if each.result_of is frame)
            before = [source for each in results for source in paths.behind(each)]
            trains_it = asked.sources is None and any(map(paths.is_trained, before))
            if trains_it or any(is_same(a, b) for a in sources or () for b in before):
                reporter.report(
                    "LF301",
                    "error",
                    asked.site,
                    "this needs a second derivative through a loop, which a TF1 graph lacks",
                    ctx=asked.ctx,
                    related=[
                        (frame.site.head, "the loop"),
                        (first.site.head, "the first gradient"),
                    ],
                    advice="Unroll it, as `static_rnn` does, or call `enable_control_flow_v2()`.",
                )
