"""What else a TF1 graph takes from its ops: seeds and names, by their number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loopfix.facts.shared import Shared
from loopfix.facts.terms import CHOICE, Log, Role, Term
from loopfix.facts.values import Tensor
from loopfix.proof.claim import Claim, Span, Verdict, lies_in, named, touches
from loopfix.proof.matching import Matcher, operands
from loopfix.proof.rewrites import is_closed

_HARMLESS = (".run", ".eval", "Attribute", "result", "observe", "part", "one of", CHOICE, "tf.")


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    """A program that failed has no numbers or names to keep."""
    before = matcher.before
    mended = [step for step in before.steps if touches(step.site, claim.mended)]
    if not claim.ran and any(is_initializer(e) or e.head == ".make_initializer" for e in mended):
        yield Verdict("the loop would run an initializer on each pass, which may not be meant")
    for step in filter(
        _may_be_folded, mended if claim.ran or claim.intent.shares != "nothing" else ()
    ):
        yield Verdict(f"{named(step.site)} may be folded into a constant, and miss a new content")
    if not claim.ran or claim.intent.keeps_write or not any(map(is_in_graph, mended)):
        return
    if Shared.OPS in before.reads:
        yield Verdict("ops would get other names, and the program finds some by name")
    yield from _only_run(matcher, claim)
    later = [*_after(before, claim.removed), *_after(matcher.after, claim.written)]
    if claim.intent.shares != "nothing" and any(map(_makes_variables, later)):
        yield Verdict("ops and variables are numbered together, so a later one may be renamed")
    is_seeded = Shared.SEED in before.writes
    may_be_seeded = is_seeded or any(Shared.SEED in each.writes for each in before.effects)
    for step in later if may_be_seeded else ():
        has_own_seed = "seed" in step.parts and is_closed(step.parts["seed"])
        draws = Shared.SEED in step.reads and not has_own_seed and not is_drawn_data(step)
        if draws or (is_seeded and step.role is Role.OPAQUE):
            call = step.site.head.brief if step.site and step.site.node else "a later call"
            yield Verdict(f"under a seed, `{call}` may give other numbers once there are fewer ops")


def _may_be_folded(step: Term) -> bool:
    """It reads from outside the graph, but TensorFlow takes it for a function of its inputs."""
    return is_in_graph(step) and (Shared.FILES in step.reads or "stateful" in step.parts)


def _only_run(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    """Python can tell ops apart, by name or identity. A graph and a session cannot."""
    moved = {
        step
        for step in matcher.before.steps
        if is_in_graph(step) and step.role is not Role.VARIABLE and lies_in(step, claim.removed)
    }
    for user in dict.fromkeys(pair.old for pair in matcher.pairs) if moved else ():
        is_python = user.role in (Role.PURE, Role.EFFECT, Role.OPAQUE) and user.site
        if is_python and not user.head.startswith(_HARMLESS) and moved & set(operands(user)):
            yield Verdict(f"{named(user.site)} would see one op in place of several")


def is_initializer(step: Term) -> bool:
    return step.head.endswith(
        ("variables_initializer", "initialize_all_variables", "initializers.global_variables")
    )


def is_in_graph(step: Term) -> bool:
    ctx = step.ctx
    is_symbolic = isinstance(step.value, Tensor) and step.value.symbolic
    return is_symbolic and not (ctx and ctx.traced and ctx.traced.kind != "estimator")


def _makes_variables(step: Term) -> bool:
    return step.role is Role.VARIABLE or (
        step.role is Role.EFFECT and Shared.COLLECTIONS in step.writes
    )


def is_drawn_data(step: Term) -> bool:
    return step.role is Role.DRAW and not isinstance(step.value, Tensor)


def _after(log: Log, spans: Sequence[Span]) -> list[Term]:
    first = next((i for i, step in enumerate(log.steps) if lies_in(step, spans)), len(log.steps))
    return [step for step in log.steps[first:] if step.site and step.site.form != "file"]
