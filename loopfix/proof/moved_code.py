"""Code that moves past other code may compute only with what the log follows in full.

Python has many ways to fill a container or an object later than it reads: a view, a generator, a
registering decorator, a layer's first call. So the moved code may not look into one at all.
"""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.queries import is_number
from loopfix.facts.shared import Shared
from loopfix.facts.terms import CLOSURE, LITERAL, STATE, Role, Term, computed_from
from loopfix.facts.values import Handle, Module, Symbol, Tensor
from loopfix.proof.claim import Claim, Spans, Verdict, lies_in, named, touches
from loopfix.proof.matching import Matcher
from loopfix.specs.python_system import MODULE_FINDERS

_FARTHEST = 5  # how many steps may lie between a module and the write to it


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    moves_far = claim.intent.shares != "nothing"
    edited = Spans((*claim.removed, *claim.mended))
    for step in matcher.before.steps:
        if not step.ctx or step.role.is_ordered or not lies_in(step, edited):
            continue
        # A constructor that moves may go through its own lists, but a size comes from outside.
        is_own = step.head != "builtins.len" and not touches(step.site, edited)
        is_builtin = step.head.startswith("builtins.") and not is_own
        if any(edited.touched_by(call.site) for call in step.ctx.cached_calls()):
            yield Verdict(f"a decorator decides whether {named(step.site)} runs")
        elif moves_far and is_builtin and not all(map(_is_fixed, step.parts.values())):
            yield Verdict(f"{named(step.site)} looks into what may be filled later")
        elif moves_far and any(_is_late(e, claim) for e in computed_from(step.parts.values())):
            yield Verdict(f"{named(step.site)} reads what may be set later")
        elif moves_far and _waits_in_loop(step):
            yield Verdict(f"{named(step.site)} may read what changes while its generator waits")
    for effect in _passed(matcher, claim):
        if Shared.OBJECTS in effect.writes and _reaches_module(effect, _FARTHEST):
            yield Verdict(f"{named(effect.site)} may rebind the names of a module")


def _waits_in_loop(step: Term) -> bool:
    """A generator is traced at once, but its caller runs between one pass and the next."""
    assert step.ctx
    pauses = (ctx for call in step.ctx.activation.chain() for ctx, _ in call.yields)
    return any(loop in step.ctx.loops for ctx in pauses for loop in ctx.loops)


def _passed(matcher: Matcher, claim: Claim) -> list[Term]:
    """The effects that lie between the old place of some code and its new one."""
    passed: set[int] = set()
    for old, new, _ in matcher.pairs:
        if old.position != new.position and new.ctx and lies_in(old, claim.removed):
            passed.update(range(*sorted((old.position, new.position))))
    return [effect for at, effect in enumerate(matcher.before.effects) if at in passed]


def _reaches_module(term: Term, depth: int) -> bool:
    """Whether it has a module as a whole, and so may set any name in it."""
    term = term.thing
    value, parts = term.value, term.parts
    if isinstance(value, Module) and not parts:
        return True
    if isinstance(value, Symbol) and f"{value.name}.".startswith(MODULE_FINDERS):
        return True
    is_member = term.head.startswith("Attribute ") and isinstance(parts[0].value, Module)
    if term.role is Role.OPAQUE and "callee" in parts:
        is_member = parts["callee"].head.endswith(("builtins.getattr", "builtins.hasattr"))
    if (is_member and term.head != "Attribute __dict__") or term.head in (CLOSURE, STATE):
        return False
    return depth > 0 and any(_reaches_module(part, depth - 1) for part in parts.values())


def _is_fixed(operand: Term) -> bool:
    value = operand.thing.value
    return operand.head.startswith(LITERAL) or is_number(value) or isinstance(value, Tensor)


def _is_late(term: Term, claim: Claim) -> bool:
    """An attribute of a library's layer, or of a descriptor that is not followed."""
    if term.head == "items":
        return any(part.head == "partial" for part in term.parts.values())
    base = term.parts[0].thing.value if term.head.startswith("Attribute ") else None
    return isinstance(base, Handle) and base.kind == "layer" and lies_in(term, claim.removed)
