"""A mended variable of a TF1 script has a value before any run needs it, and is saved."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.context import Context
from loopfix.facts.events import VariableMade
from loopfix.facts.queries import is_handle
from loopfix.facts.shared import Shared
from loopfix.facts.terms import CONTENTS, Log, Role, Term, computed_from
from loopfix.proof import checkpoints
from loopfix.proof.claim import Verdict, named
from loopfix.proof.graph_lists import collection_in, collections_of, is_after
from loopfix.proof.graphs import is_initializer
from loopfix.proof.readers import is_used, readers_of
from loopfix.specs.graphs import FINALIZING_SESSIONS, GLOBAL, LOCAL, PLAIN_SESSIONS

_RUNS = (".run", ".eval", "keras.backend.eval", "keras.backend.get_value")
# These keep all the items of a list.
_JOINS = (CONTENTS, "list", "tuple", "items", "part", "Add", "builtins.list")
# Without these, a session that finalizes its graph starts all variables by itself.
_OWN_START = frozenset(["init_op", "scaffold", "session_creator"])


def is_in_program(log: Log, ctx: Context) -> bool:
    """Whether a script leads there, or a call that opens a session, whoever makes that call."""
    own = {call for call in ctx.activation.chain() if call.function}
    opened = (each.ctx.activation.chain() for each in _sessions(log) if each.ctx)
    return not ctx.assumed or not all(map(own.isdisjoint, opened))


def _sessions(log: Log) -> list[Term]:
    return [e for head in PLAIN_SESSIONS | FINALIZING_SESSIONS for e in log.by_head.get(head, ())]


def check(log: Log, made: Term, now: VariableMade) -> Iterator[Verdict]:
    savers = [each for each in log.by_head.get("tf.train.Saver", ()) if _in_graph_of(each, now)]
    holders = [each for each in savers if _covers(log, each, made, now)]
    if any(_is_for_all(each) for each in savers if each not in holders):
        yield Verdict("it is made after the saver, which does not hold it")
    # One for a part of a collection may hold it too.
    partial = [e for e in savers if e not in holders and _lists_after(log, e, made)]
    yield from checkpoints.check(log, holders, partial)
    if holders or is_used(log, made) or any(map(collection_in, log.steps)):
        yield from _initialized(log, made, now, checkpoints.calls_of(log, holders, ".restore"))


def _is_for_all(saver: Term) -> bool:
    given = _list_given(saver)
    return not given or any(collection_in(each) == GLOBAL for each in _whole_lists(given))


def _lists_after(log: Log, saver: Term, made: Term) -> bool:
    sources = computed_from([given] if (given := _list_given(saver)) else [])
    return any(Shared.COLLECTIONS in e.reads and is_after(log, e, made) for e in sources)


def _initialized(
    log: Log, made: Term, now: VariableMade, restores: list[Term]
) -> Iterator[Verdict]:
    sessions = [each for head in FINALIZING_SESSIONS for each in log.by_head.get(head, ())]
    is_automatic = any(_OWN_START.isdisjoint(e.parts) and _in_graph_of(e, now) for e in sessions)
    if is_automatic and collections_of(now) & {GLOBAL, LOCAL}:
        return
    built = [each for each in log.steps if is_initializer(each)]
    starters = {*restores, *(each for each in built if _covers(log, each, made, now))}
    is_run = any(head in log.by_head for head in _RUNS)
    if not starters and (built or is_run or _sessions(log)):
        yield Verdict("no initializer that is built after it is known to cover it")
    yield from _in_time(log, made, starters)


def _covers(log: Log, step: Term, made: Term, now: VariableMade) -> bool:
    """Whether an initializer or a saver is for a whole collection that holds it by then."""
    joined = collections_of(now) if _in_graph_of(step, now) else set()
    if not (given := _list_given(step)):
        wanted = LOCAL if "local" in step.head else GLOBAL
        return wanted in joined and is_after(log, step, made)
    lists = (each for each in _whole_lists(given) if collection_in(each) in joined)
    return any(is_after(log, each, made) for each in lists)


def _whole_lists(given: Term) -> Iterator[Term]:
    """The listings of which every item is in a list."""
    if given.head in _JOINS:
        for part in given.parts.values():
            yield from _whole_lists(part)
    elif "scope" not in given.parts:
        yield given


def _in_time(log: Log, made: Term, starters: set[Term]) -> Iterator[Verdict]:
    frames = (f for e in readers_of(log, made) if e.step.ctx for f in e.step.ctx.frames())
    needing = _all_made_from(log, {made, *(frame.term for frame in frames if frame.term)})
    started: list[Term] = []
    has_several = len({each.site for each in _sessions(log)}) > 1
    for effect in log.effects:
        session = _session_of(effect)
        if effect in starters or not starters.isdisjoint(computed_from(effect.parts.values())):
            started.append(effect)
        may_run = effect.head in _RUNS or (effect.role is Role.OPAQUE and session)
        if not may_run or effect not in needing:
            continue
        own = {session} if has_several else {session, None}
        if not _surely_ran([e for e in started if not session or _session_of(e) in own], effect):
            yield Verdict(f"{named(effect.site)} needs it before an initializer has run")


def _surely_ran(starts: list[Term], before: Term) -> bool:
    """Whether one lies behind no test of its own, or one lies in each arm of a test."""
    passed = {(each.site, each.arm) for each in before.ctx.conditions} if before.ctx else set()
    arms = [
        [
            (e.site, e.arm)
            for e in start.ctx.conditions
            if e.kind == "test" and (e.site, e.arm) not in passed
        ]
        for start in starts
        if start.ctx
    ]
    outermost = {each[0] for each in arms if each}
    return [] in arms or any((site, 1 - arm) in outermost for site, arm in outermost)


def _session_of(effect: Term) -> Term | None:
    """Each has values of its own. None stands for one that is not known."""
    given = [part.owner for part in effect.parts.values()]
    around = effect.ctx.sessions[-1:] if effect.ctx and effect.head in _RUNS else ()
    is_default = effect.parts.keys() <= {"self", 0, "feed_dict"}
    given += [each.term for each in around if each.term and is_default]
    return next((each for each in given if each.head in PLAIN_SESSIONS), None)


def _all_made_from(log: Log, terms: set[Term]) -> set[Term]:
    pending = list(terms)
    while pending:
        fresh = {whole for whole, _ in log.wholes.get(pending.pop(), ())} - terms
        terms |= fresh
        pending += fresh
    return terms


def _list_given(step: Term) -> Term | None:
    return step.parts.get("var_list") or step.parts.get(0)


def _in_graph_of(step: Term, event: VariableMade) -> bool:
    graph = step.ctx.graph if step.ctx else None
    return graph is event.ctx.graph or not is_handle(graph, "graph")
