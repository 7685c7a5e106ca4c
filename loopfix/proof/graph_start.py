"""A mended variable of a TF1 script has a value before any run needs it, and is saved."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import VariableMade
from loopfix.facts.queries import is_handle
from loopfix.facts.terms import Log, Term, computed_from
from loopfix.proof.claim import Verdict, named
from loopfix.proof.graph_lists import collection_in, collections_of, is_after
from loopfix.proof.graphs import is_initializer
from loopfix.proof.readers import readers_of
from loopfix.specs.graphs import FINALIZING_SESSIONS, GLOBAL, LOCAL, PLAIN_SESSIONS

_RUNS = (".run", ".eval")


def check(log: Log, made: Term, now: VariableMade) -> Iterator[Verdict]:
    savers = [each for each in log.by_head.get("tf.train.Saver", ()) if _in_graph_of(each, now)]
    savers = [each for each in savers if not _list_given(each)] or savers
    holders = [each for each in savers if is_after(log, each, made)]
    if savers and not holders:
        yield Verdict("it is made after the saver, which does not hold it")
    restores, saves = (
        [each for each in log.by_head.get(head, ()) if each.parts["self"].thing in holders]
        for head in (".restore", ".save")
    )
    if restores and not saves:
        yield Verdict(f"the checkpoint of {named(restores[0].site)} may not hold it")
    is_finalized = not FINALIZING_SESSIONS.isdisjoint(log.by_head)
    if is_finalized and collections_of(now) & {GLOBAL, LOCAL}:
        return  # such a session starts them by itself
    built = [each for each in log.steps if is_initializer(each)]
    starters = {*restores, *(each for each in built if _covers(log, each, made, now))}
    if starters:
        yield from _in_time(log, made, starters)
    elif built or is_finalized or not PLAIN_SESSIONS.isdisjoint(log.by_head):
        yield Verdict("no initializer that is built after it is known to cover it")


def _covers(log: Log, initializer: Term, made: Term, now: VariableMade) -> bool:
    joined = collections_of(now) if _in_graph_of(initializer, now) else set()
    if given := _list_given(initializer):
        lists = (each for each in computed_from([given]) if collection_in(each) in joined)
        return any(is_after(log, each, made) for each in lists)
    wanted = LOCAL if "local" in initializer.head else GLOBAL
    return wanted in joined and is_after(log, initializer, made)


def _in_time(log: Log, made: Term, starters: set[Term]) -> Iterator[Verdict]:
    frames = (f for e in readers_of(log, made) if e.step.ctx for f in e.step.ctx.frames())
    needing = _all_made_from(log, {made, *(frame.term for frame in frames if frame.term)})
    for effect in log.effects:
        if effect in starters or not starters.isdisjoint(computed_from(effect.parts.values())):
            return
        if effect.head in _RUNS and effect in needing:
            yield Verdict(f"{named(effect.site)} needs it before an initializer has run")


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
