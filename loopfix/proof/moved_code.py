"""Code that moves past other code may compute only with what the log follows in full.

Python has many ways to fill a container or an object later than it reads: a view, a generator, a
registering decorator, a layer's first call. So the moved code may not look into one at all.
"""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.queries import is_number
from loopfix.facts.terms import LITERAL, Term, computed_from
from loopfix.facts.values import Handle, Tensor
from loopfix.proof.claim import Claim, Spans, Verdict, lies_in, named, touches
from loopfix.proof.matching import Matcher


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


def _is_fixed(operand: Term) -> bool:
    value = operand.thing.value
    return operand.head.startswith(LITERAL) or is_number(value) or isinstance(value, Tensor)


def _is_late(term: Term, claim: Claim) -> bool:
    """An attribute of a library's layer, or of a descriptor that is not followed."""
    if term.head == "items":
        return any(part.head == "partial" for part in term.parts.values())
    base = term.parts[0].thing.value if term.head.startswith("Attribute ") else None
    return isinstance(base, Handle) and base.kind == "layer" and lies_in(term, claim.removed)
