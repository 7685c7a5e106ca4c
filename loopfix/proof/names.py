"""In a TF1 graph, where a variable is made decides its name and its place in the collections."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import VariableMade
from loopfix.facts.queries import const_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import NAME, Log, Role, Term, computed_from
from loopfix.proof.claim import Claim, Verdict, named
from loopfix.proof.matching import Matcher
from loopfix.proof.placement import frames_left
from loopfix.specs.graphs import NEED_NO_NAMES


def check(
    matcher: Matcher, claim: Claim, old: Term, new: Term, restores: bool
) -> Iterator[Verdict]:
    """For a variable that is named after the scopes around it, its loop's among them.

    `restores` says that a checkpoint from elsewhere may be loaded.
    """
    log = matcher.before
    was, now = log.variables[old], matcher.after.variables[new]
    is_renamed = was.ctx.name_scopes != now.ctx.name_scopes
    has_left = bool(frames_left(was.ctx, now.ctx))
    is_mended = bool(claim.mended.touched_by(was.site))
    looks = restores or bool(log.reads & {Shared.NAMES, Shared.FULL_NAMES})
    is_picked = restores or bool(log.reads & {Shared.FULL_NAMES, Shared.OPS})
    rival = _rival(log, old) if has_left else None
    if claim.ran and (is_renamed or has_left):
        yield Verdict("its name would change, so older checkpoints would not load")
    elif rival:
        yield Verdict(f"it would take the name of {named(rival.site)}", is_wrong=is_picked)
    elif is_renamed and looks:
        yield Verdict("its name would change, and the program looks at names", is_wrong=is_picked)
    elif (has_left or is_mended) and is_picked:
        yield Verdict("its name depends on where it is made, and the program goes by names")
    elif (has_left or is_mended) and (finder := _finder(log, old)):
        yield Verdict(f"{named(finder.site)} may look for it by another name")
    elif _is_scoped_in_frame(now) and looks and "Attribute name" in log.by_head:
        yield Verdict("its name would begin with the loop's, and the program looks at names")


def _finder(log: Log, variable: Term) -> Term | None:
    """A call that may want whole names from elsewhere: a read of a file that is named after a
    variable, or one with no record."""
    loops = [frame.site for frame in log.variables[variable].ctx.frames()]
    given = log.variables[variable].args.get("name")
    if const_of(given) == "global_step" or getattr(given, "name", "").endswith(".GLOBAL_STEP"):
        finders = (step for step in log.steps if step.head.endswith("_global_step"))
        if finder := next(finders, None):
            return finder
    for step in log.script_calls:
        callee = step.parts.get("callee")
        prefix = "tf." if step.position >= variable.position else ("tf.train.", "tf.contrib.")
        name = callee.head.removeprefix(NAME) if callee and callee.head.startswith(NAME) else ""
        is_layer = ".layers." in name and "optimize" not in name
        is_unknown = name.startswith(prefix) and name not in NEED_NO_NAMES and not is_layer
        # Such as `sorted`, whose key is not followed.
        has_key = "key" in step.parts and Shared.NAMES in log.reads
        if has_key or (is_unknown and step.site not in loops):
            return step
    reading = (step for step in log.steps if Shared.FILES in step.reads)
    return next(filter(_is_by_name, reading if Shared.NAMES in log.reads else ()), None)


def _is_by_name(step: Term) -> bool:
    return any(each.head == "Attribute name" for each in computed_from(step.parts.values()))


def _rival(log: Log, variable: Term) -> Term | None:
    """Ops and variables draw on one set of names, in which case does not count."""
    name = const_of(log.variables[variable].args.get("name"))
    wanted = Term.literal(name).head.lower()
    is_saved = bool(log.reads & {Shared.NAMES, Shared.FILES} or Shared.FILES in log.writes)
    rivals = (
        step
        for step in log.steps
        if name and step.head.startswith("tf.") and step.site != variable.site
        if is_saved or step.role is not Role.VARIABLE
        if any(part.head.lower() == wanted for part in step.parts.values())
    )
    return next(rivals, None)


def _is_scoped_in_frame(event: VariableMade) -> bool:
    ctx, frames = event.ctx, event.ctx.frames()
    start = (frames[-1].bodies[0].called_in if frames and frames[-1].bodies else None) or ctx
    return (start.variable_scope, start.name_scopes) != (ctx.variable_scope, ctx.name_scopes)


def check_order(matcher: Matcher, claim: Claim, olds: list[Term]) -> Iterator[Verdict]:
    """A variable with no name of its own is numbered, and collections list them as made."""
    before, after = matcher.before, matcher.after
    made = [term for term, event in after.variables.items() if event.mode == "graph"]
    is_listed = Shared.NAMES in before.reads
    if not is_listed and not (claim.ran and any("name" not in each.parts for each in made)):
        return
    pairs = {matcher.partner[old]: old for old in reversed(olds) if matcher.partner[old] in made}
    partners = dict.fromkeys(matcher.partner[old] for old in olds)
    passes_maker = any(
        _makers_before(before, old) != _makers_before(after, new) for new, old in pairs.items()
    )
    if passes_maker or [new for new in partners if new in pairs] != made:
        yield Verdict("the variables would be made in another order, which decides their names")


def _makers_before(log: Log, variable: Term) -> int:
    """How many calls come before it that may make variables of their own, as layers do."""
    return sum(Shared.COLLECTIONS in each.writes for each in log.effects[: variable.position])
