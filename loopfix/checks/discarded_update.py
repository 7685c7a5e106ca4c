"""LF103: the result of `TensorArray.write`, or of a graph-mode `assign`, is dropped."""

from __future__ import annotations

from functools import partial

from loopfix.analysis import api
from loopfix.analysis.events import Dropped
from loopfix.checks.common import Checker, chain, head_of, is_traced
from loopfix.fixes import loop_state


def check(checker: Checker) -> None:
    for event in checker.events(Dropped):
        tensor, ctx = event.tensor, event.ctx
        if any(condition.kind in ("probe", "wrapper", "try") for condition in ctx.conditions):
            continue
        call = head_of(event.site).brief
        # Outside a frame, only a script shows for certain that it is building a graph.
        in_graph = event.mode == "graph" and (is_traced(event) or not ctx.assumed)
        if (
            tensor.kind == "array"
            and tensor.op in api.ARRAY_UPDATES
            and (is_traced(event) or in_graph)
        ):
            array = call.rpartition(".")[0]
            checker.report(
                "LF103", "warning", event.site, f"the result of `{call}` is dropped, so nothing is written",
                ctx=ctx,
                label="returns the updated array",
                related=chain(ctx),
                note="In a graph, a TensorArray is not changed in place.",
                advice=f"Write `{array} = {call}(...)`, and carry `{array}` through the loop.",
                fix=partial(loop_state.rebind_write, event),
            )  # fmt: skip
        elif (
            tensor.op in api.ASSIGNMENTS
            and in_graph
            and not ctx.traced
            and _never_runs(checker, event)
        ):
            checker.report(
                "LF103", "warning", event.site, f"the result of `{call}` is dropped, so it never runs",
                ctx=ctx,
                label="nothing depends on this op",
                related=chain(ctx),
                note="A TF1 graph runs only the ops that a fetched value depends on.",
                advice=f"Put what follows under `with tf.control_dependencies([{call}(...)]):`.",
            )  # fmt: skip


def _never_runs(checker: Checker, event: Dropped) -> bool:
    """A named op may be fetched by its name."""
    return not (event.tensor.args and "name" in event.tensor.args.keywords)
