"""LF101: a loop's test is false for its start values, so its body never runs."""

from __future__ import annotations

from loopfix.checks.contract import inside, variables_of
from loopfix.checks.reporting import Reporter, chain, grouped
from loopfix.facts.context import Frame
from loopfix.facts.events import LoopTraced
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.queries import const_of, is_same, is_tensor
from loopfix.facts.values import Const, Tensor, Value
from loopfix.specs import loops

# Each gives zero for zero.
_KEEPING_ZERO = frozenset(
    "abs absolute square sqrt norm max sum mean reduce_max reduce_sum reduce_mean cast".split()
)


def check(reporter: Reporter) -> None:
    # Zero may be one start among others, from another caller or from a feed.
    for uses in grouped(reporter.events(LoopTraced), lambda each: each.site.node):
        frame = uses[0].frame
        starts = [start for each in tensors_of(frame.carried) for start in each.link[:1]]
        if not all(_false_part(each.frame.condition) for each in uses) or reporter.is_fed(*starts):
            continue
        is_sound = frame.api in loops.WHILE_LOOPS and not reporter.has_broken(frame)
        is_sound &= not any(_is_first_of_many(each, frame) for each in starts)
        test = _false_part(frame.condition)
        if is_sound and test and not _is_stock(uses[0], test) and not _is_given(uses[0], test):
            reporter.report(
                "LF101",
                "warning",
                test.site,
                "this is false for the start values, so the loop never runs",
                ctx=frame.ctx,
                related=chain(inside(frame)),
                advice="Start the error from a large value, such as infinity.",
            )


def _is_first_of_many(start: Value, frame: Frame) -> bool:
    """Whether a later pass of a Python loop may start it from something else."""
    passes = (loop for loop in frame.ctx.loops if loop.is_summed_up)
    return isinstance(start, Tensor) and any(start.born <= loop.born for loop in passes)


def _false_part(test: Value | None) -> Tensor | None:
    """A test for convergence, `error > tolerance`, whose error starts as zero."""
    if not isinstance(test, Tensor):
        return None
    is_reduced = test.op in ("any", "reduce_any") and test.args and is_tensor(test.args.first())
    if is_reduced or test.op in ("logical_and", "BitAnd", "And"):
        return next(filter(None, map(_false_part, test.inputs)), None)
    operands = test.must_agree or (test.args.values() if test.args else ())
    if test.op not in ("GreaterThan", "greater") or len(operands) != 2:
        return None
    tolerance = const_of(operands[1])
    is_tolerance = type(tolerance) is float and tolerance > 0
    return test if is_tolerance and _starts_at_zero(operands[0]) else None


def _is_stock(loop: LoopTraced, test: Tensor) -> bool:
    """What a loop uses up, such as a time or a balance, may well be zero from the start."""
    tested = ancestors(test, since=loop.frame.born)
    variables = [each for each in variables_of(loop) if each.given in tested]
    return len(variables) == 1 and variables[0].builds_on_itself


def _is_given(loop: LoopTraced, test: Tensor) -> bool:
    """A caller who gives both sides of a difference may well give two that are equal."""
    tested = ancestors(test, since=loop.frame.born)
    starts = [each.link[0] for each in tested if each.op == "loop_var" and each.link]
    given = list(loop.frame.ctx.activation.given)
    for start in starts:
        same = next((each for each in given if is_same(each, start)), None)
        if not same:
            return False
        given.remove(same)
    return len(starts) > 1


def _starts_at_zero(value: Value) -> bool:
    if not isinstance(value, Tensor):
        return False
    if value.op == "loop_var":
        return _is_zero(value.link[0])
    if value.op in ("Subtract", "subtract") and len(value.inputs) == 2:
        starts = [each.link[0] for each in value.inputs if each.op == "loop_var"]
        return len(starts) == 2 and (is_same(starts[0], starts[1]) or all(map(_is_zero, starts)))
    is_alone = len(value.inputs) == 1 and (not value.args or is_tensor(value.args.first()))
    return value.op in _KEEPING_ZERO and is_alone and _starts_at_zero(value.inputs[0])


def _is_zero(start: Value) -> bool:
    if isinstance(start, Tensor) and start.op in ("constant", "convert_to_tensor") and start.args:
        return _is_zero(start.args.first())
    is_written = isinstance(start, Const) and start.value == 0
    return is_written or (isinstance(start, Tensor) and start.op in ("zeros", "zeros_like"))
