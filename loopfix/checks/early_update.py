"""LF111: an update that is meant for one branch is made before the choice."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain
from loopfix.core.sites import Site
from loopfix.facts.events import Assignment, Awaited, Event
from loopfix.facts.flow_events import ReadyBranch
from loopfix.facts.graph import ancestors
from loopfix.facts.marks import STATEFUL, UNSEEN
from loopfix.facts.queries import is_same, tensors_in
from loopfix.facts.values import Tensor, Value, Variable

_READS = ("identity", "convert_to_tensor", "copy", "read_value", "value")
_IDLE = (*_READS, "constant", "no_op")


def check(reporter: Reporter) -> None:
    for branch in reporter.events(ReadyBranch):
        if site := _update_behind(reporter, branch):
            _report(reporter, site, branch, "this branch only gives its result")
    for awaited in filter(_is_in_graph_branch, reporter.events(Awaited)):
        for update in _only_awaited(reporter, awaited):
            if not _needs_result(reporter, awaited, update):
                _report(reporter, update.site, awaited, "only this branch waits for it")


def _report(reporter: Reporter, update: Site, branch: Event, label: str) -> None:
    reporter.report(
        "LF111",
        "warning",
        update,
        "this update is made before the choice, so it runs whichever branch is taken",
        ctx=branch.ctx,
        related=[*chain(branch.ctx), (branch.site, label)],
        note="Only what a branch's own function builds depends on the test.",
        advice="Make the update inside the branch's function.",
    )


def _is_in_graph_branch(awaited: Awaited) -> bool:
    frame = awaited.ctx.frame
    return bool(frame and not frame.is_loop and awaited.mode == "graph" and not awaited.ctx.assumed)


def _needs_result(reporter: Reporter, awaited: Awaited, update: Tensor) -> bool:
    """A branch that computes with the new value must wait, even for an update that all get."""
    ops = [op for op in reporter.trace.ops if awaited.ctx.frame in op.ctx.frames()]
    work = [op for op in ops if op.op not in _IDLE]
    target = update.inputs[0] if update.updates == "variable" and update.inputs else None
    if not isinstance(target, Variable):
        return bool(work)
    return any(UNSEEN in op.marks or target in ancestors(op, since=update.born) for op in work)


def _only_awaited(reporter: Reporter, awaited: Awaited) -> list[Tensor]:
    """Older updates that nothing needs but one branch."""
    frame, trace = awaited.ctx.frame, reporter.trace
    assert frame
    return [
        op
        for op in tensors_in(awaited.ops)
        if op.updates in ("variable", "weights") and op.born < frame.born
        if [use.site for use in trace.uses.get(op, ())] == [awaited.site]
    ]


def _update_behind(reporter: Reporter, branch: ReadyBranch) -> Site | None:
    """The value of an update may well be wanted in one branch only, as that of a counter is."""
    tensor = branch.tensor
    calls = tensor.ctx.calls_since(branch.ctx)
    if (calls[0].caller if calls else tensor.ctx.activation) is not branch.ctx.activation:
        return None
    targets = [
        each.target
        for each in reporter.events(Assignment)
        if each.site == tensor.site or (calls and calls[0] in each.ctx.activation.chain())
    ]
    is_kept = any(
        _is_read_of(each, target, tensor.born) for each in branch.results for target in targets
    )
    is_token = targets and tensor.marks.isdisjoint([STATEFUL, UNSEEN])
    # In a TF1 graph, an assignment that nothing depends on does not run.
    runs = tensor.updates or branch.mode != "graph"
    is_meant = runs and (is_kept or is_token or tensor.updates == "weights")
    return (calls[0].site if calls else tensor.site) if is_meant else None


def _is_read_of(result: Value, variable: Value, updated: int) -> bool:
    """Whether a branch stands for leaving the variable as it is. An earlier read is a choice."""
    while isinstance(result, Tensor) and result.op in _READS and result.inputs:
        if result.born < updated:
            return False
        result = result.inputs[0]
    return is_same(result, variable)
