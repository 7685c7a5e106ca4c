"""LF103: the result of a `TensorArray.write`, a scatter or a graph-mode `assign` is dropped."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain, is_traced
from loopfix.facts.events import Discarded, Evaluation
from loopfix.facts.repairs import LostCopy, LostWrite
from loopfix.specs import graphs


def check(reporter: Reporter) -> None:
    for event in reporter.events(Discarded):
        if _may_be_meant(event):
            continue
        # Outside a frame, only a script shows for certain that it is building a graph.
        in_graph = event.mode == "graph" and (is_traced(event) or not event.ctx.assumed)
        if event.tensor.updates == "copy":
            if event.ctx.frame or event.ctx.traced or event.ctx.loops:
                _report_copy(reporter, event)
        elif event.tensor.updates == "array":
            if in_graph or is_traced(event):
                _report_write(reporter, event)
        elif in_graph and not _runs_by_itself(event) and not _can_be_found_again(reporter, event):
            _report_assignment(reporter, event)


def _may_be_meant(event: Discarded) -> bool:
    """An unknown wrapper may run the ops within it, but cannot hand on an array's next version."""
    frames, ctx = event.ctx.frames(), event.ctx
    is_sealed = event.tensor.updates in ("array", "copy") and frames and not ctx.assumed
    if is_sealed and "wrapper" not in ctx.conditions_since(frames[-1].ctx):
        return ctx.is_under("probe", "try")
    return ctx.is_under("probe", "wrapper", "try")


def _runs_by_itself(event: Discarded) -> bool:
    """In a function it does, and Keras makes one of some methods."""
    functions = (call.function for call in event.ctx.activation.chain() if call.function)
    return bool(event.ctx.traced) or any(
        each.name in graphs.SELF_RUNNING_METHODS and each.owner and each.owner.foreign_bases()
        for each in functions
    )


def _can_be_found_again(reporter: Reporter, event: Discarded) -> bool:
    """An op can be fetched by its name, and a training op outside a loop from its collection."""
    tensor = event.tensor
    if reporter.finds_ops_by_name():
        return True
    is_collected = tensor.updates == "weights" and not event.ctx.loop_frames()
    return is_collected or bool(tensor.args and "name" in tensor.args.keywords)


def _report_write(reporter: Reporter, event: Discarded) -> None:
    call = event.site.head.brief
    array = call.rpartition(".")[0]
    advice = f"Write `{array} = {call}(...)`, and carry `{array}` through the loop."
    is_direct = event.site.node is event.tensor.site.node  # else a helper returns the write
    reporter.report(
        "LF103",
        "warning",
        event.site,
        f"the result of `{call}` is dropped, so nothing is written",
        ctx=event.ctx,
        label="returns the updated array",
        related=chain(event.ctx),
        note="In a graph, a TensorArray is not changed in place.",
        advice=advice if is_direct else "Assign the result to the array's name.",
        mistake=LostWrite(event) if is_direct else None,
    )


def _report_copy(reporter: Reporter, event: Discarded) -> None:
    reporter.report(
        "LF103",
        "warning",
        event.site,
        f"the result of `{event.site.head.brief}` is dropped, so nothing changes",
        ctx=event.ctx,
        label="returns a new tensor",
        related=chain(event.ctx),
        note="A tensor is never changed in place.",
        advice="Assign the result, and go on with that.",
        mistake=LostCopy(event.site),
    )


def _report_assignment(reporter: Reporter, event: Discarded) -> None:
    call = event.site.head.brief
    remedy = f"Put what follows under `with tf.control_dependencies([{call}(...)]):`."
    runs = (each for each in reporter.events(Evaluation) if each.how == "Session.run")
    if run := next((each for each in runs if each.ctx.activation is event.ctx.activation), None):
        remedy = remedy if event.ctx.frame else f"Run it: `{run.site.head.brief}({call}(...))`."
    reporter.report(
        "LF103",
        "warning",
        event.site,
        f"the result of `{call}` is dropped, so it never runs",
        ctx=event.ctx,
        label="nothing depends on this op",
        related=chain(event.ctx),
        note="A TF1 graph runs only the ops that a fetched value depends on.",
        advice=remedy,
    )
