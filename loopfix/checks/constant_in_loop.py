"""LF007: a constant that stays in the body. Correct, but rebuilt on each eager iteration."""

from __future__ import annotations

from functools import partial

from loopfix.analysis.events import VariableMade
from loopfix.analysis.values import Tensor, leaves
from loopfix.checks.common import Checker, chain, grouped
from loopfix.checks.escapes import is_constant
from loopfix.fixes import hoist

_CONSTANT_OPS = frozenset(["constant", "zeros", "ones", "fill", "eye"])


def check(checker: Checker) -> None:
    if not checker.enabled("LF007"):
        return
    # An initial value is the business of the rules on variables.
    pending = [
        leaf for e in checker.events(VariableMade) if e.initial for leaf in leaves(e.initial)
    ]
    initial_values = set()
    while pending:
        if isinstance(leaf := pending.pop(), Tensor) and leaf not in initial_values:
            initial_values.add(leaf)
            pending += leaf.inputs
    candidates = [tensor for tensor in checker.trace.frame_tensors if tensor.op in _CONSTANT_OPS]
    for group in grouped(candidates, lambda tensor: tensor.site.node):
        tensor = group[0]
        in_loop = any(frame.is_loop for frame in tensor.ctx.frames())
        if in_loop and all(_is_fixed(each) and each not in initial_values for each in group):
            checker.report(
                "LF007",
                "warning",
                tensor.site,
                "this constant is built inside the loop",
                ctx=tensor.ctx,
                label="the same on every iteration",
                related=chain(tensor.ctx),
                note="This is correct, but eager code builds it again on each iteration.",
                advice="Build it before the loop.",
                fix=partial(hoist.constant, tensor),
            )


def _is_fixed(tensor: Tensor) -> bool:
    return is_constant(tensor) and not tensor.inputs and not tensor.marks & set(tensor.ctx.loops)
