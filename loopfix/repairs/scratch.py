"""Tell a variable that may be one call's scratch value from one that is meant to last."""

from __future__ import annotations

from loopfix.facts.events import Assignment, VariableMade
from loopfix.facts.graph import feeding, walk
from loopfix.facts.repairs import MisplacedVariable, Misplacement
from loopfix.facts.values import UNKNOWN, Tensor
from loopfix.repairs import input_sizes
from loopfix.source.tree import locate
from loopfix.specs.graphs import FED
from loopfix.specs.weights import BLANKS


def may_be_scratch(mistake: MisplacedVariable) -> bool:
    """A weight is not, nor is a blank that each call adds to once, as an average is."""
    event, writes = mistake.events[0], mistake.writes
    is_variable = event.maker.kind in ("variable", "backend")
    if not is_variable or mistake.how > Misplacement.EACH_TRACE or not event.ctx.regions():
        return False
    if len({each.site for each in writes}) > 1 or any(_fills(each, event) for each in writes):
        return True
    if writes and getattr(event.initial, "op", "") in BLANKS:
        return False
    if mistake.how is Misplacement.DEPENDS_ON_LOOP or is_from_data(event):
        return True
    is_constant = event.trainable is False and not writes
    return is_constant or input_sizes.is_sized_by_batch(*locate(event.site))


def _fills(write: Assignment, event: VariableMade) -> bool:
    """Whether it sets a part of the variable, or lies in a loop that begins after that is made."""
    loops = [each.born for each in write.ctx.loops] + [e.born for e in write.ctx.loop_frames()]
    is_part = getattr(write.target, "op", "") == "slice" or "scatter" in write.site.head.brief
    return is_part or max(loops, default=0) > event.args.started


def is_from_data(event: VariableMade) -> bool:
    """Whether its start needs a tensor that has no value until the graph runs."""
    sources = walk(event.initial or UNKNOWN, lambda op: [] if _is_width(op) else feeding(op))
    # The rows of an inner loop are only what that loop is given.
    own = (each for each in sources if not each.frame or each.frame in event.ctx.frames())
    return any(each.op.startswith(FED) for each in own)


def _is_width(op: Tensor) -> bool:
    """`tf.shape(x)[1]` and `tf.zeros_like(x[0])` leave the batch out, as a weight does."""
    source = op.inputs[0].op if op.inputs else ""
    if op.op.endswith("_like"):
        return source in ("slice", "part")
    return source == "shape" and op.op == "slice" and not op.site.brief.endswith("[0]")
