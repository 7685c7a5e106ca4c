"""A mended variable of a TF1 script is on the lists that start it, save it and train it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from loopfix.facts.events import VariableMade
from loopfix.facts.queries import const_of, is_handle, is_none, leaves
from loopfix.facts.terms import Log, Term, computed_from
from loopfix.facts.values import Symbol, Tensor
from loopfix.proof import listings
from loopfix.proof.claim import Verdict, named
from loopfix.proof.graphs import is_initializer
from loopfix.proof.readers import only_shows, readers_of
from loopfix.specs.graphs import FINALIZING_SESSIONS
from loopfix.specs.names import under

_TRAINABLE = "tf.trainable_variables"
_LISTS = (_TRAINABLE, "tf.global_variables", "tf.all_variables", "tf.get_collection")
_GLOBAL = frozenset(["variables", "tf.GraphKeys.GLOBAL_VARIABLES", "tf.GraphKeys.VARIABLES"])
_LOCAL = frozenset(["local_variables", "tf.GraphKeys.LOCAL_VARIABLES"])
_PLAIN_SESSIONS = under("tf.", "Session InteractiveSession")


def check(log: Log, now: VariableMade) -> Iterator[Verdict]:
    if not _is_initialised(log, now):
        yield Verdict("no initializer that is built after it is known to cover it")
    savers = [each for each in log.by_head.get("tf.train.Saver", ()) if _in_graph_of(each, now)]
    savers = [each for each in savers if not _list_given(each)] or savers
    if savers and not any(_is_after(each, now) for each in savers):
        yield Verdict("it is made after the saver, which does not hold it")
    is_trainable = const_of(now.args.get("trainable")) is not False
    for listing in log.by_head.get(_TRAINABLE, ()) if is_trainable else ():
        readers = [each for each in readers_of(log, listing) if not only_shows(log, each.step)]
        if readers and not _lists_it(log, listing, now):
            yield Verdict(f"{named(listing.site)} comes before it is made, and would not list it")
        elif any(map(listings.pairs_by_position, readers)):
            yield Verdict(f"{named(listing.site)} would list it, and is paired off by position")


def _is_initialised(log: Log, event: VariableMade) -> bool:
    """Where the script opens a plain session, it has to start its variables by itself."""
    built = [each for each in log.steps if is_initializer(each)]
    if any(_covers(log, each, event) for each in built):
        return True
    needs_one = not _PLAIN_SESSIONS.isdisjoint(log.by_head) and ".restore" not in log.by_head
    return not (built or needs_one) or not FINALIZING_SESSIONS.isdisjoint(log.by_head)


def _covers(log: Log, initializer: Term, event: VariableMade) -> bool:
    if given := _list_given(initializer):
        lists = (each for each in computed_from([given]) if each.head in _LISTS)
        return any(_lists_it(log, each, event) for each in lists)
    wanted = _LOCAL if "local" in initializer.head else _GLOBAL
    return _is_after(initializer, event) and not wanted.isdisjoint(_keys(event))


def _keys(event: VariableMade) -> Iterable[str]:
    """The collections that it joins."""
    given = event.args.get("collections")
    if given and not is_none(given):
        return [each.name if isinstance(each, Symbol) else const_of(each) for each in leaves(given)]
    return _LOCAL if "local" in getattr(event.symbol, "name", "") else _GLOBAL


def _list_given(step: Term) -> Term | None:
    return step.parts.get("var_list") or step.parts.get(0)


def _lists_it(log: Log, listing: Term, event: VariableMade) -> bool:
    """A collection is copied as it is read."""
    made = next(term for term, each in log.variables.items() if each is event)
    return next((step for step in log.steps if step in (made, listing)), made) is made


def _is_after(step: Term, event: VariableMade) -> bool:
    return isinstance(step.value, Tensor) and step.value.born > getattr(event.value, "born", 0)


def _in_graph_of(step: Term, event: VariableMade) -> bool:
    graph = step.ctx.graph if step.ctx else None
    return graph is event.ctx.graph or not is_handle(graph, "graph")
