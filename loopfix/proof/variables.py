"""A mended variable starts as it did, and is shared and trained as its author meant."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import How, VariableMade
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Log, Role, Term, computed_from
from loopfix.facts.values import Plain, Tensor
from loopfix.proof import (
    checkpoints,
    gradients,
    graph_lists,
    graph_start,
    graph_variables,
    keras_weights,
    names,
    owners,
    rivals,
    weights,
)
from loopfix.proof.claim import Claim, Verdict, named, touches
from loopfix.proof.matching import Matcher
from loopfix.proof.placement import frames_left
from loopfix.proof.readers import readers_of
from loopfix.specs.graphs import FED, STATIC_READS

_SIZES = ("shape", "dims", "multiples", "size", "num", "depth")
_PAIRING = ("builtins.zip", "builtins.dict", "builtins.enumerate")


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    before, after = matcher.before, matcher.after
    pairs = [(old, matcher.partner[old]) for old in before.variables if old in matcher.partner]
    restores = checkpoints.has_foreign_restore(before)
    for old, new in pairs:
        was, now = before.variables[old], after.variables.get(new)
        if not now:
            continue
        if is_mended := touches(was.site, claim.mended):
            yield from _start(matcher, old, was)
            yield from rivals.check(before, was)
            yield from _as_size(before, old, was)
        if now.maker.kind == "weight" != was.maker.kind:
            yield from keras_weights.check(before, claim, old, was)
            yield from keras_weights.check_options(before, was, now)
            if now.deferred and now.ctx.traced:
                yield Verdict("its layer is made within a trace, whose tensors start no weight")
        if was.mode == "graph":
            if is_mended:
                yield from graph_variables.check(matcher, was, now)
            if was.maker.kind != "get_variable":
                yield from names.check(matcher, claim, old, new, restores)
            is_new = is_mended and not graph_variables.is_found_again(after, now)
            if is_new and graph_start.is_in_program(after, now.ctx):
                yield from graph_start.check(after, new, now)
                yield from graph_lists.check(after, new, now)
        elif was.ctx.traced and was.ctx.traced.kind != (now.ctx.traced and now.ctx.traced.kind):
            yield from owners.check(matcher, claim, old, was, now)
        elif is_mended and now.ctx.traced and not now.ctx.lifted:
            yield from owners.check_guard(after, now)
        elif is_mended and was.mode == "eager" and gradients.is_left_out(before, was):
            yield Verdict("it is made under a tape, and so may be meant to be trained")
        elif claim.ran and owners.is_tracked(after, now) and not owners.is_tracked(before, was):
            yield Verdict("its new owner would list it and save it, which it did not before")
        if _stops_being_resource(claim, was, now):
            yield Verdict("there TensorFlow 1 would make a reference variable, not a resource")
    yield from names.check_order(matcher, claim, [old for old, _ in pairs])


def _stops_being_resource(claim: Claim, was: VariableMade, now: VariableMade) -> bool:
    """A function's variables are resources, and so are those of a loop that is built as one."""
    if now.mode != "graph" or now.ctx.traced or "use_resource" in was.args.keywords:
        return False
    is_function = was.ctx.traced and was.ctx.traced.kind in ("function", "dataset")
    dialect = claim.dialect
    is_v2_loop = dialect.control_flow_v2 and dialect.only_tf1 and frames_left(was.ctx, now.ctx)
    return bool(is_v2_loop or (is_function and (dialect.only_tf1 or dialect.only_tf2)))


def _start(matcher: Matcher, term: Term, was: VariableMade) -> Iterator[Verdict]:
    """A variable starts once, which will do only for a value that is the same at any time."""
    start, log = term.parts.get(was.maker.value_parameter), matcher.before
    if was.maker.kind == "layer" and was.trainable is False and Shared.SEED in term.reads:
        yield Verdict("its weights are drawn once and never trained, though they may be noise")
    if was.maker.kind == "weight":
        yield from keras_weights.check_moved(log, was)
    for part in _may_vary(start, was) if start else ():
        is_draw = part.role is Role.DRAW or part.head.startswith("np.random.")
        if is_draw and not _may_change(log, part):
            # A helper may also make variables outside the loop, which were always drawn once.
            if was.ctx.regions() and not weights.is_learned(log, term, was):
                yield Verdict(f"{named(part.site)} is drawn once, though it may be meant as noise")
        elif _may_change(log, part) or part.role in (Role.ACTION, Role.OPAQUE, Role.EFFECT):
            yield Verdict(f"it would take the value of {named(part.site, 'its input')} only once")
        elif part.role is Role.VARIABLE:
            yield Verdict(f"it would start from {named(part.site)}, and not follow that")


def _as_size(log: Log, term: Term, was: VariableMade) -> Iterator[Verdict]:
    is_whole = "int" in (getattr(was.value, "dtype", None) or "")
    for reader in readers_of(log, term) if is_whole and was.ctx.regions() else ():
        if reader.place in _SIZES:
            yield Verdict(f"{named(reader.step.site)} takes it as a size, which is then not static")


def _may_vary(start: Term, was: VariableMade) -> Iterator[Term]:
    """What a start is computed from, but for what is the same on each iteration by any reading:
    a static shape or dtype, and the sources of Python's data from before a TF1 graph's loop."""
    if was.mode != "graph" or was.ctx.traced:
        yield from computed_from([start])
        return
    pending, seen = [(start, False)], set()
    while pending:
        term, is_data = pair = pending.pop()
        is_older = term.ctx is not None and term.ctx.frame is None
        is_data = is_data or isinstance(term.value, Plain)
        if pair in seen or term.head in STATIC_READS or (is_data and is_older):
            continue
        seen.add(pair)
        yield term
        if not term.role.is_ordered:
            pending += [(part, is_data) for part in term.parts.values()]


def _may_change(log: Log, part: Term) -> bool:
    """Whether it is fed, or is found in the graph or in a file, and so may differ by run."""
    if part.role is not Role.VARIABLE and {Shared.COLLECTIONS, Shared.OPS} & set(part.reads):
        return True
    if type(part.value) is not Tensor:
        return False
    can_be_named = "name" in part.parts or not (part.ctx and part.ctx.frame)
    is_fed_by_name = can_be_named and Shared.OPS in log.reads
    is_key = any(use.how is How.CALLED for use in log.uses.get(part.value, ()))
    # Python or unseen code that is given a tensor may make a feed of it.
    takers = (each.step for each in readers_of(log, part))
    is_key |= any(e.role is Role.OPAQUE or e.head in _PAIRING for e in takers)
    return part.value.op.startswith(FED) or is_fed_by_name or is_key or Shared.FILES in part.reads
