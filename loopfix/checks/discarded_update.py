"""LF103: the result of `TensorArray.write`, or of a graph-mode `assign`, is dropped."""

from __future__ import annotations

from functools import partial

from loopfix.analysis import api
from loopfix.analysis.events import Dropped
from loopfix.checks.common import Checker, chain, head_of, is_traced
from loopfix.fixes import loop_state


def check(checker: Checker) -> None:
    for event in checker.events(Dropped):
        if event.ctx.is_under("probe", "wrapper", "try"):
            continue
        # Outside a frame, only a script shows for certain that it is building a graph.
        in_graph = event.mode == "graph" and (is_traced(event) or not event.ctx.assumed)
        if event.tensor.op in api.ARRAY_UPDATES:
            if in_graph or is_traced(event):
                _report_write(checker, event)
        elif in_graph and not event.ctx.traced and not _can_be_fetched_by_name(event):
            _report_assignment(checker, event)


def _can_be_fetched_by_name(event: Dropped) -> bool:
    return bool(event.tensor.args and "name" in event.tensor.args.keywords)


def _report_write(checker: Checker, event: Dropped) -> None:
    call = head_of(event.site).brief
    array = call.rpartition(".")[0]
    checker.report(
        "LF103",
        "warning",
        event.site,
        f"the result of `{call}` is dropped, so nothing is written",
        ctx=event.ctx,
        label="returns the updated array",
        related=chain(event.ctx),
        note="In a graph, a TensorArray is not changed in place.",
        advice=f"Write `{array} = {call}(...)`, and carry `{array}` through the loop.",
        fix=partial(loop_state.rebind_write, event),
    )


def _report_assignment(checker: Checker, event: Dropped) -> None:
    call = head_of(event.site).brief
    remedy = f"Put what follows under `with tf.control_dependencies([{call}(...)]):`."
    checker.report(
        "LF103",
        "warning",
        event.site,
        f"the result of `{call}` is dropped, so it never runs",
        ctx=event.ctx,
        label="nothing depends on this op",
        related=chain(event.ctx),
        note="A TF1 graph runs only the ops that a fetched value depends on.",
        advice=remedy if event.ctx.frame else f"Run it: `sess.run({call}(...))`.",
    )
