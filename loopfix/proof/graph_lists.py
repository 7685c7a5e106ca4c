"""A mended variable of a TF1 script joins the graph's lists, which must allow for it."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import VariableMade
from loopfix.facts.queries import const_of, is_none, leaves
from loopfix.facts.terms import NAME, Log, Term
from loopfix.facts.values import Symbol
from loopfix.proof import listings
from loopfix.proof.claim import Verdict, named
from loopfix.proof.readers import Reader, only_shows, readers_of
from loopfix.specs.graphs import GLOBAL, LOCAL, TRAINABLE, VARIABLE_KEYS, VARIABLE_LISTS
from loopfix.specs.names import under

_BY_KEY = "tf.get_collection"
_BY_POSITION = under("", "builtins.enumerate builtins.next builtins.iter Subscript item .pop")
_LISTS = (*VARIABLE_LISTS, _BY_KEY)


def check(log: Log, made: Term, now: VariableMade) -> Iterator[Verdict]:
    may_train = now.trainable is not False
    # Whoever reads a collection of the program's own has put it there, and so expects it.
    joined = (collections_of(now) & {GLOBAL}) | ({TRAINABLE} if may_train else set())
    for listing in (each for head in _LISTS for each in log.by_head.get(head, ())):
        collection = collection_in(listing)
        readers = _users(log, listing) if collection in joined else []
        if not is_after(log, listing, made):
            if readers and collection == TRAINABLE:
                yield Verdict(
                    f"{named(listing.site)} comes before it is made, and would not list it"
                )
        elif any(_goes_by_position(each, may_train) for each in readers):
            yield Verdict(f"{named(listing.site)} would list it, and is paired off by position")


def _goes_by_position(reader: Reader, may_train: bool) -> bool:
    """An author counts on a weight's place, but may not think of a fixed value as a variable."""
    if reader.step.head == "builtins.zip":
        return not listings.treats_alike(reader)
    return not may_train and reader.step.head in _BY_POSITION


def collections_of(event: VariableMade) -> set[str | None]:
    """Those that it surely joins."""
    given = event.args.get("collections")
    if given and not is_none(given):
        keys = [each.name if isinstance(each, Symbol) else const_of(each) for each in leaves(given)]
    else:
        keys = [LOCAL if event.is_local else GLOBAL]
    keys += [TRAINABLE] if event.trainable else []
    return {VARIABLE_KEYS.get(key, key) for key in keys} - {None}


def collection_in(step: Term) -> str | None:
    """The collection that a step copies."""
    if step.head != _BY_KEY:
        return VARIABLE_LISTS.get(step.head)
    head = step.parts.get("key", step).head
    key = head.removeprefix(NAME) if head.startswith(NAME) else head[1:].strip("'")
    return VARIABLE_KEYS.get(key, key)


def is_after(log: Log, step: Term, made: Term) -> bool:
    return next((each for each in log.steps if each in (made, step)), made) is made


def _users(log: Log, listing: Term) -> list[Reader]:
    readers = list(readers_of(log, listing))
    if listing.head == _BY_KEY:  # it gives a list with one part for all its items
        readers = [each for part in readers for each in readers_of(log, part.step)]
    return [each for each in readers if not only_shows(log, each.step)]
