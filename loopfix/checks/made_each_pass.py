"""LF001: an eager training loop makes a variable, an optimizer or a metric anew on each pass."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, is_short_test
from loopfix.facts.events import How
from loopfix.facts.flow_events import UpdatedOnce
from loopfix.facts.marks import OPAQUE, STATEFUL
from loopfix.facts.queries import const_of, marks_of
from loopfix.facts.repairs import MisplacedVariable, Misplacement, Visit
from loopfix.facts.values import Const
from loopfix.specs.makers import OPTIMIZERS_WITH_MEMORY

_LOSSES = {
    "variable": "so each pass starts from its first value again",
    "optimizer": "so it forgets the gradients that it has seen",
    "metric": "so it counts only the last one",
}


def check(reporter: Reporter) -> None:
    for each in reporter.events(UpdatedOnce):
        made, loop = each.made, each.loop
        uses = reporter.trace.uses.get(made.value, ())
        is_updated = any(use.how is How.WRITTEN and use.site == each.site for use in uses)
        is_kept = reporter.trace.is_used(made.value, How.KEPT, How.HANDED_OVER)
        repeats = loop.count != 1 and not is_short_test(loop)
        if is_updated and not is_kept and repeats and _is_meant_to_last(each):
            name, visit = made.site.name_given, Visit(made.site, made.ctx)
            reporter.report(
                "LF001",
                "warning",
                made.site,
                f"`{name}` is made anew on each pass, {_LOSSES[made.maker.kind]}",
                ctx=made.ctx,
                label="a new one each time",
                related=[(loop.site.head, "in this loop"), (each.site.head, "its one update")],
                advice=f"Create `{name}` before the loop.",
                mistake=MisplacedVariable(Misplacement.EACH_PASS, [made], visit),
            )


def _is_meant_to_last(each: UpdatedOnce) -> bool:
    made, loop = each.made, each.loop
    if made.maker.kind == "optimizer" and made.symbol:
        has_momentum = const_of(made.args.keyword("momentum") or Const(0))
        has_memory = made.symbol.name in OPTIMIZERS_WITH_MEMORY or has_momentum
        return bool(has_memory) and each.trains_older
    if marks_of(*made.args.values()) & {loop, STATEFUL, OPAQUE}:
        return False
    if made.maker.kind == "metric":  # the last of several epochs may well be the one that counts
        return not loop.is_counted and made.symbol is not None and ".metrics." in made.symbol.name
    return made.maker.kind == "variable"
