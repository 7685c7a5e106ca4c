"""Where many objects become one, nothing may have told them apart."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from loopfix.facts.context import Activation, Context, Frame, PythonLoop
from loopfix.facts.events import How, Use
from loopfix.facts.queries import const_of, is_handle, is_none, leaves
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Log, Role, Term, computed_from
from loopfix.facts.values import (
    UNKNOWN,
    Instance,
    Parameter,
    Plain,
    Symbol,
    Tensor,
    Value,
    Variable,
)
from loopfix.proof.claim import Claim, Verdict, named, wrong
from loopfix.proof.matching import Matcher, Pair
from loopfix.proof.placement import frames_left, left_behind

_ENTRIES = ("call", "__call__")
_COUNTING = {"first_n"}  # the options that give an op a state of its own
_TRAINING = (".gradient", ".jacobian", ".minimize", "tf.gradients", ".fit")


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    groups: dict[Term, dict[Term, bool]] = {}
    for old, new, is_initial in list(matcher.pairs):
        if matcher.partner.get(old) is new:
            group = groups.setdefault(new, {})
            group[old] = group.get(old, True) and is_initial
    for new, group in groups.items():
        olds = list(group)
        if len(olds) > 1:
            yield from _merged(matcher, claim, Pair(olds[0], new, all(group.values())), olds)


def _merged(matcher: Matcher, claim: Claim, pair: Pair, olds: list[Term]) -> Iterator[Verdict]:
    first, shares = pair.old, claim.intent.shares
    it = named(first.site)
    if first.role.is_ordered:
        yield Verdict(f"{it} would run only once")
    elif first.role is Role.VARIABLE:
        yield from _variables(matcher, claim, pair, olds)
    elif pair.is_initial:
        if first.role is Role.DRAW and shares != "calls":
            yield Verdict(f"{it} would be drawn once, and give the same numbers each time")
    elif first.role is Role.OBJECT:
        yield from _uses(matcher, olds, is_meant_to_last=shares == "calls")
    elif shares == "nothing" or not (isinstance(first.value, Tensor) and first.value.symbolic):
        yield wrong(f"{it} would give the same value each time")
    else:
        yield from _ops(matcher, olds)


def _ops(matcher: Matcher, olds: list[Term]) -> Iterator[Verdict]:
    """One op gives a new value on each run, as each new op did."""
    first, log = olds[0], matcher.before
    has_seed = any("seed" in each.parts for each in (first, first.parts.get("self", first)))
    if Shared.SEED in first.reads and (has_seed or Shared.SEED in log.writes):
        yield Verdict(f"{named(first.site)} has a seed, and would give other numbers")
    if first.parts.keys() & _COUNTING:
        yield Verdict(f"{named(first.site)} counts its own runs, and would no longer start afresh")
    group = set(olds)
    for run in (effect for effect in log.effects if effect.head.startswith((".", "call"))):
        if len(group.intersection(computed_from(run.parts.values()))) > 1:
            yield wrong(f"{named(first.site)} would run once where {named(run.site)} runs several")


def _variables(matcher: Matcher, claim: Claim, pair: Pair, olds: list[Term]) -> Iterator[Verdict]:
    event, shares = matcher.before.variables[pair.old], claim.intent.shares
    several = wrong("several variables would become one")
    if shares == "calls" and event.mode == "graph":
        yield Verdict("the library calls this code several times, and all would share one variable")
    elif shares == "nothing" or event.mode == "graph":
        yield several
    elif shares == "passes" and event.maker.kind not in ("variable", "backend"):
        yield Verdict("it would keep its state, where each iteration now starts afresh")
    elif shares == "calls":
        entries: dict[tuple[Value | None, Hashable], set[Hashable]] = {}
        branches: dict[Hashable, Frame | None] = {}
        for old in olds:
            assert old.ctx and pair.new.ctx
            entry = entry_of(old.ctx)
            for loop in _loops_within(old.ctx, pair.new.ctx, entry):
                has_one = loop.count == 1
                yield Verdict("each pass of a Python loop has its own") if has_one else several
            branch = old.ctx.frame if old.ctx.frame and not old.ctx.frame.is_loop else None
            if branches.setdefault((entry, _route(old, entry)), branch) is not branch:
                yield several  # one helper makes each branch
            entries.setdefault(_key(old.ctx, entry), set()).add(_route(old, entry))
        receivers = {receiver for receiver, _ in entries}
        if len(receivers - {None}) > 1 or any(len(routes) > 1 for routes in entries.values()):
            yield several
        elif len(entries) > 1:
            yield Verdict("the function has several uses, which would share one variable")
        yield from _widths(matcher, olds)
    yield from _uses(matcher, olds, is_meant_to_last=shares == "calls")
    if shares == "calls" and _may_be_separate(matcher.before, olds):
        yield Verdict("all calls would share it, where each may be meant to have its own")


def entry_of(ctx: Context) -> Activation | None:
    """The innermost function whose calls are meant to share their variables."""
    for call in ctx.activation.chain():
        is_layer = call.function and call.function.name in _ENTRIES and call.function.owner
        if is_layer or (ctx.traced and call.caller is ctx.traced.ctx.activation):
            return call
    return None


def _key(ctx: Context, entry: Activation | None) -> tuple[Value | None, Hashable]:
    """The object that is called, and all else that sets one use of a function apart."""
    if not entry or not entry.function:
        return None, None
    signature = entry.function.signature
    names = (
        name for name in (*signature.positional, *signature.keyword_only) if "training" not in name
    )
    given = [leaf for name in names for leaf in leaves(entry.scope.slots.get(name, UNKNOWN))]
    # Beside a tensor, a float is a setting and not the data.
    floats_are_data = not any(isinstance(each, Tensor) for each in given)
    # Another model, name or number asks for another trace, and may well ask for other variables.
    subjects = tuple(_label(each) for each in given if not _is_data(each, floats_are_data))
    if entry.function.owner and isinstance(entry.receiver, Instance):
        return entry.receiver, (entry.function, subjects)
    return None, (entry.function, subjects, ctx.traced and ctx.traced.wrapper)


def _is_data(value: Value, floats_too: bool) -> bool:
    if isinstance(value, Plain):
        return value.kind in ("array", "data")
    is_float = floats_too and type(const_of(value)) is float
    return is_float or type(value) in (Tensor, Parameter) or is_none(value) or value is UNKNOWN


def _label(value: Value) -> Hashable:
    return value.name if isinstance(value, Symbol) else const_of(value, value)


def _may_be_separate(log: Log, olds: list[Term]) -> bool:
    """Whether calls from several places may each mean a variable with values of its own."""
    entries = [entry for old in olds if old.ctx and (entry := entry_of(old.ctx))]
    places = {
        tuple((call.site.node, _owner(call)) for call in entry.chain() if call.site)
        for entry in entries
        if entry.function and not (entry.function.owner and entry.function.name in _ENTRIES)
    }
    is_layer = not isinstance(olds[0].value, Variable)
    is_trained = any(
        step.head in _TRAINING and not _is_traced(step.ctx) for step in (*log.effects, *log.steps)
    )
    # No object says whose it is, so each call may mean a layer or a sample of its own.
    is_in_loop = any(old.ctx and old.ctx.frames() for old in olds)
    if (is_layer or is_trained) and not is_in_loop and not any(map(_belongs_to_object, entries)):
        return True
    trains = any(effect.head in _TRAINING for effect in log.effects)
    return len(places) > 1 and (trains or is_layer)


def _is_traced(ctx: Context | None) -> bool:
    return bool(ctx and ctx.traced and ctx.traced.kind != "unseen")


def _owner(call: Activation) -> Instance | None:
    return call.receiver if isinstance(call.receiver, Instance) else None


def _has_owner(entry: Activation) -> bool:
    return any(map(_owner, entry.chain()))


def _belongs_to_object(entry: Activation) -> bool:
    """It is a method, or is defined in one. To be called from one says nothing."""
    return bool(_owner(entry) or (entry.function and _has_owner(entry.function.ctx.activation)))


def _route(term: Term, entry: Activation | None) -> Hashable:
    assert term.ctx and term.site
    depth = entry.depth if entry else 0
    calls = (call for call in term.ctx.activation.chain() if call.depth > depth)
    return term.site.node, *(call.site.node for call in calls if call.site)


def _loops_within(old: Context, new: Context, entry: Activation | None) -> list[PythonLoop]:
    loops = left_behind(old.loops, new.loops)
    depth = entry.depth if entry else 0
    return [loop for loop in loops if loop.ctx.activation.depth >= depth]


def _uses(matcher: Matcher, olds: list[Term], *, is_meant_to_last: bool) -> Iterator[Verdict]:
    details: dict[Hashable, Term] = {}
    for old in olds:
        uses = matcher.before.uses.get(old.value, []) if old.value else []
        for use in uses:
            if risk := _risk_of(use, old, matcher.partner[old], is_meant_to_last):
                yield Verdict(risk)
        called = [use for use in uses if use.how is How.CALLED and use.detail]
        for index, use in enumerate(called):
            assert use.detail
            is_saver = isinstance(old.value, Tensor)  # it remembers the files of all its calls
            earlier = details.setdefault(None if is_saver else (index, use.site.node), use.detail)
            if Matcher(matcher.before, matcher.before).match(earlier, use.detail).risk:
                yield Verdict(_told_apart(old, use))


def _risk_of(use: Use, old: Term, new: Term, is_meant_to_last: bool) -> str:
    where = named(use.site)
    if use.how is How.WRITTEN:
        return f"{where} writes to it, and it would no longer start afresh"
    if use.how is How.HANDED_OVER:
        return f"{where} may write to it, and it would no longer start afresh"
    is_probe = use.how is How.CALLED and isinstance(old.value, Variable) and use.ctx.traced
    if is_meant_to_last and is_probe and _has_owner(use.ctx.activation):
        return f"{where} may need it only for a gradient, and its owner would now train it"
    if is_meant_to_last or not old.ctx or not new.ctx:
        return ""
    if use.how is How.CALLED and old.role is Role.VARIABLE:
        return f"{where} would see one variable in place of several"
    frames = frames_left(old.ctx, new.ctx)
    outlives = frames and (not use.holder or use.holder.born < frames[0].born)
    if use.how is How.KEPT and outlives:
        return f"{where} keeps it, and would get the same object on each iteration"
    return ""


def _widths(matcher: Matcher, olds: list[Term]) -> Iterator[Verdict]:
    """Keras takes a `call`'s inputs from one place to be alike. Others must be shown to be."""
    callers, is_unknown = set[Hashable](), False
    for old in olds:
        entry = entry_of(old.ctx) if old.ctx else None
        if is_handle(old.value, "layer") and old.ctx and entry and entry.function:
            inner = (call for call in entry.chain() if call.caller and call.caller.receiver)
            place = tuple(call.site.node for call in inner if call.site)
            callers.add(place if entry.function.name == "call" else old.ctx.traced)
            uses = matcher.before.uses.get(old.value, []) if old.value else []
            is_unknown |= any(use.how is How.CALLED and not use.detail for use in uses)
            callers.update([old] * bool(old.ctx.loops))  # each pass of a Python loop is a caller
    if is_unknown and len(callers) > 1:
        yield Verdict(
            "its callers may give inputs of different widths, which one layer cannot take"
        )


def _told_apart(old: Term, use: Use) -> str:
    if isinstance(old.value, Tensor):
        return f"one saver deletes its older checkpoints, and {named(use.site)} writes several"
    return f"one object cannot serve the different arguments of {named(use.site)}"
