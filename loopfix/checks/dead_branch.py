"""LF203: a dead `switch` output is used, or a `merge` does not have exactly one live input."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter
from loopfix.core.sites import Site
from loopfix.facts.events import SWITCHED, Dead, Evaluation, Merged
from loopfix.facts.graph import ancestors, walk
from loopfix.facts.marks import UNSEEN
from loopfix.facts.queries import is_tensor, marks_of, tensors_in
from loopfix.facts.values import Tensor, Value


def check(reporter: Reporter) -> None:
    for merge in reporter.events(Merged):
        live = list(filter(_is_live, merge.inputs))
        if len(set(live)) < 2 or merge.ctx.frame:
            continue
        reporter.report(
            "LF203",
            "warning",
            merge.site,
            f"{len(live)} inputs of this `merge` are live",
            ctx=merge.ctx,
            label="returns any one of them",
            note="`merge` forwards whichever input is ready first.",
            advice="Give it the two sides of one `switch`, or use `tf.cond`.",
        )
    seen: set[Dead] = set()
    for event in reporter.events(Evaluation):
        if event.how == "numpy" or event.mode != "graph" or event.ctx.is_under("try"):
            continue
        # An op that is dead is skipped. Only a value can be missed.
        for tensor in (each for each in tensors_in(event.fetches) if each.kind != "op"):
            for dead in sorted(
                (m for m in tensor.marks - seen if isinstance(m, Dead)),
                key=lambda m: m.site.place[:2],
            ):
                if not (dead.can_be_fed and event.has_feeds):
                    seen.add(dead)
                    _report(reporter, event, tensor, dead)


def _is_live(value: Value) -> bool:
    """Whether it surely has a value."""
    marks = marks_of(value)
    is_dead = any(isinstance(mark, Dead) for mark in marks)
    if any(each.ctx.is_in("control_dependencies") for each in ancestors(value, since=0)):
        return False  # an op that waits for a dead one is dead too
    if any(each.frame for each in walk(value, lambda tensor: tensor.inputs)):
        return False  # so is one of a branch that is not taken
    return is_tensor(value) and not is_dead and marks.isdisjoint([SWITCHED, UNSEEN])


def _first_use(tensor: Tensor, dead: Dead) -> Site | None:
    """The op that reads the dead output itself."""
    user = None
    while tensor.site.node is not dead.site.node:
        user = tensor.site
        source = next((each for each in tensor.inputs if dead in each.marks), None)
        if not source:
            break
        tensor = source
    return user


def _report(reporter: Reporter, event: Evaluation, tensor: Tensor, dead: Dead) -> None:
    run = (event.site.head, "it is fetched here")
    if dead.side == "merge":
        reporter.report(
            "LF203",
            "error",
            dead.site,
            "no input of this `merge` is live",
            ctx=event.ctx,
            label="never has a value",
            related=[run],
            advice="Give it the side that each `switch` takes, too.",
        )
        return
    other = "false" if dead.side == "true" else "true"
    reporter.report(
        "LF203",
        "error",
        _first_use(tensor, dead) or event.site,
        f"the {dead.side} output of a `switch` is used, but its predicate is always {other}",
        ctx=event.ctx,
        label="never has a value",
        related=[(dead.site.head, "`switch` returns (false output, true output)"), run],
        advice=f"Use the {other} output, or `merge` the two.",
    )
