"""What else a TF1 graph takes from its ops: seeds and names by their number, and single writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loopfix.facts.queries import const_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import CHOICE, Log, Role, Term
from loopfix.facts.values import NONE, Tensor, Value
from loopfix.proof.claim import Claim, Span, Verdict, lies_in, named, touches, wrong
from loopfix.proof.matching import Matcher
from loopfix.proof.rewrites import is_closed

_ACCESSES = (".write", ".scatter", ".unstack", ".split", ".read")
_HARMLESS = (".run", ".eval", "Attribute", "result", "observe", "part", "one of", CHOICE, "tf.")
_STEPS = ("Add", "Subtract", "tf.add", "tf.subtract")


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    """For a program that ran. One that failed has no numbers or names to keep."""
    before = matcher.before
    mended = [step for step in before.steps if touches(step.site, claim.mended)]
    for write in mended if claim.intent.keeps_write else ():
        array, traced = _array_of(write.value), write.ctx and write.ctx.traced
        grows = array and array.args and const_of(array.args.get("dynamic_size") or NONE, True)
        if grows and traced and traced.is_compiled:
            yield wrong("XLA cannot make an array grow")
    if not claim.ran or not any(map(_is_in_graph, mended)):
        return
    if claim.intent.keeps_write:
        yield from _single_writes(before, mended)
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
        draws = Shared.SEED in step.reads and not has_own_seed and not _is_data(step)
        if draws or (is_seeded and step.role is Role.OPAQUE):
            call = step.site.head.brief if step.site and step.site.node else "a later call"
            yield Verdict(f"under a seed, `{call}` may give other numbers once there are fewer ops")


def _only_run(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    """Python can tell ops apart, by name or identity. A graph and a session cannot."""
    moved = {
        step
        for step in matcher.before.steps
        if _is_in_graph(step) and step.role is not Role.VARIABLE and lies_in(step, claim.removed)
    }
    for user in dict.fromkeys(pair.old for pair in matcher.pairs) if moved else ():
        is_python = user.role in (Role.PURE, Role.EFFECT, Role.OPAQUE) and user.site
        if is_python and not user.head.startswith(_HARMLESS) and moved & set(_operands(user)):
            yield Verdict(f"{named(user.site)} would see one op in place of several")


def _operands(term: Term) -> Iterator[Term]:
    for key, part in term.parts.items():
        if part.head in ("list", "tuple", "items", CHOICE):
            yield from _operands(part)
        elif key != "next":
            yield part


def _is_in_graph(step: Term) -> bool:
    ctx = step.ctx
    is_symbolic = isinstance(step.value, Tensor) and step.value.symbolic
    return is_symbolic and not (ctx and ctx.traced and ctx.traced.kind != "estimator")


def _makes_variables(step: Term) -> bool:
    return step.role is Role.VARIABLE or (
        step.role is Role.EFFECT and Shared.COLLECTIONS in step.writes
    )


def _is_data(step: Term) -> bool:
    return step.role is Role.DRAW and not isinstance(step.value, Tensor)


def _after(log: Log, spans: Sequence[Span]) -> list[Term]:
    first = next((i for i, step in enumerate(log.steps) if lies_in(step, spans)), len(log.steps))
    return [step for step in log.steps[first:] if step.site and step.site.form != "file"]


def _single_writes(log: Log, mended: list[Term]) -> Iterator[Verdict]:
    """TensorFlow 1 refuses a write to a place of an array that was written or read before."""
    accesses = [step for step in log.steps if step.head in _ACCESSES and step.role is Role.OP]
    for write in (step for step in mended if step in accesses):
        if not _moves_on(write):
            yield Verdict(
                f"{named(write.site)} may write past the end or to one place twice, which fails"
            )
        for other in accesses:
            is_after = other.head == ".read" and not (other.ctx and other.ctx.frame)
            roots = {_array_of(each.parts["self"].value) for each in (write, other)}
            if other is not write and not is_after and (len(roots) == 1 or None in roots):
                indices = [_index(write), _index(other)]
                if not all(map(is_closed, indices)) or indices[0].head == indices[1].head:
                    yield Verdict(f"{named(other.site)} may use the same place, which then fails")


def _index(access: Term) -> Term:
    return access.parts.get(0) or access.parts.get("index") or access


def _moves_on(write: Term) -> bool:
    """Whether each iteration that shares the array writes at the loop's own counter."""
    array, index = _array_of(write.value), _index(write)
    frames = write.ctx.frames() if write.ctx else []
    loops = [each for each in frames if each.is_loop and (not array or array.born < each.born)]
    following = index.parts.get("next")
    is_counter = following is not None and _before_step(following) is index
    return not loops or (is_counter and [getattr(index.value, "frame", None)] == loops)


def _before_step(term: Term) -> Term | None:
    """The `i` of `i + 1` or `i - 2`."""
    if term.head not in _STEPS:
        return None
    first, second, *_ = *term.parts.values(), term, term
    is_step = is_closed(second) and second.head != Term.literal(0).head
    return first if is_step else None


def _array_of(value: Value | None) -> Tensor | None:
    while isinstance(value, Tensor) and value.op != "TensorArray":
        value = value.inputs[0] if value.updates == "array" else value.origin
    return value if isinstance(value, Tensor) else None
