"""What ran only if some test held, or some loop had a pass, must be harmless to run regardless."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from itertools import takewhile

from loopfix.core.sites import Site
from loopfix.facts.context import Condition, Context, Frame, PythonLoop
from loopfix.facts.terms import LITERAL, Log, Role, Term
from loopfix.facts.values import Handle, Instance, Tensor
from loopfix.proof.claim import Verdict, named
from loopfix.proof.matching import Matcher, Pair
from loopfix.proof.placement import frames_left, left_behind
from loopfix.proof.rewrites import is_closed

_CONTAINERS = ("list", "tuple", "items", "dict", "slice", "shape")
# A guard often stands for these: Python fails to divide by them, or to take an item of them.
_EMPTY = (Term.literal(0).head, Term.literal(0.0).head, "items")
_NEGATIVE = re.compile(rf"{LITERAL}-\d+")
_SIZED = ("zeros", "ones", "fill", "full", "eye", "range", "tile", "normal", "uniform")


def check(matcher: Matcher, pair: Pair) -> Iterator[Verdict]:
    term, old, new = pair.old, pair.old.ctx, pair.new.ctx
    if not old or not new or (term.head != pair.new.head and term.role is not Role.VARIABLE):
        return
    conditions = left_behind(old.conditions, new.conditions)
    if term.role is Role.VARIABLE and old.traced and not new.traced:
        # Whether a function is ever called does not decide how many variables it is meant to have.
        conditions = [each for each in conditions if each not in old.traced.ctx.conditions]
    tests = [each.site for each in conditions if each.site.form != "periodic"]
    eager_loops = [frame.site for frame in frames_left(old, new) if frame.mode == "eager"]
    loops = [loop.site for loop in left_behind(old.loops, new.loops) if loop.may_be_empty]
    guards = [*tests, *(each.site for each in conditions), *loops, *eager_loops]
    if not guards:
        return
    event, it = matcher.before.variables.get(term), named(term.site)
    # A loop may have no pass just because the op does not suit its operands.
    takes_any_tensor = not tests and (term.role is Role.VARIABLE or not (eager_loops or loops))
    # An eager variable that nothing keeps is only a value.
    if event and event.mode != "eager":
        yield Verdict(f"it would be made whatever {named(guards[0])} decides")
    elif caught := [each.site for each in conditions if each.kind in ("try", "expected")]:
        yield Verdict(f"{it} would leave the `try` at line {caught[0].place.line}")
    elif not (
        _has_fit_operands(term, takes_any_tensor=takes_any_tensor)
        or _was_built_already(matcher.before, term, guards)
    ):
        yield Verdict(f"{it} would run, and might fail, where {named(guards[0])} skips it")


def cannot_fail(step: Term) -> bool:
    """Whether it makes a constant, or a variable from one."""
    return step.role in (Role.OP, Role.VARIABLE) and _has_fit_operands(step)


def _was_built_already(log: Log, term: Term, guards: list[Site]) -> bool:
    """Whether the same op took the same operands earlier, whatever the guards decide."""
    assert term.ctx
    still_around = {each for each in _deciders(term.ctx) if each.site not in guards}
    return term.role is Role.OP and any(
        step.head == term.head
        and _operands(step) == _operands(term)
        and step.ctx
        and _deciders(step.ctx) <= still_around
        for step in takewhile(lambda step: step is not term, log.steps)
    )


def _operands(term: Term) -> dict[Hashable, Term | str]:
    arrays = {("array", cell): old for cell, old in term.reads.items() if isinstance(cell, int)}
    parts = [*term.parts.items(), *arrays.items()]
    return {key: part.head if part.head.startswith(LITERAL) else part for key, part in parts}


def _deciders(ctx: Context) -> set[Condition | PythonLoop | Frame]:
    return {*ctx.conditions, *ctx.loops, *ctx.frames()}


def _has_fit_operands(term: Term, *, takes_any_tensor: bool = False, depth: int = 8) -> bool:
    is_python = term.role is Role.PURE and term.head != "part"

    def is_fit(operand: Term) -> bool:
        if is_python and operand.head in _EMPTY and not operand.parts and "np." not in term.head:
            return False
        if _NEGATIVE.fullmatch(operand.head) and term.head.endswith(_SIZED):
            return False
        if operand.head in _CONTAINERS and not operand.site:
            return all(map(is_fit, operand.parts.values()))
        source = operand.thing
        if takes_any_tensor and isinstance(source.value, (Tensor, Handle, Instance)):
            return True
        is_computed = bool(source.site and source.parts) and not source.role.is_ordered
        return is_closed(source) or (
            is_computed and depth > 0 and _has_fit_operands(source, depth=depth - 1)
        )

    return all(map(is_fit, term.parts.values()))
