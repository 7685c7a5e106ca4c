"""A mended variable of a TF1 script joins the graph's lists, which must allow for it."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import VariableMade
from loopfix.facts.queries import const_of, is_none, leaves
from loopfix.facts.terms import NAME, Log, Term
from loopfix.facts.values import Symbol
from loopfix.proof import listings
from loopfix.proof.claim import Verdict, named
from loopfix.proof.graphs import is_initializer
from loopfix.proof.readers import Reader, only_shows, readers_of
from loopfix.specs.graphs import (
    GLOBAL,
    LOCAL,
    TRAINABLE,
    TRAINABLE_LISTS,
    VARIABLE_KEYS,
    VARIABLE_LISTS,
)

_BY_KEY = "tf.get_collection"


def check(log: Log, made: Term, now: VariableMade) -> Iterator[Verdict]:
    may_train = now.trainable is not False
    # Whoever calls `get_variable` knows that the graph lists the result.
    may_be_constant = not may_train and now.maker.kind != "get_variable"
    # Whoever reads a collection of the program's own has put it there, and so expects it.
    joined = (collections_of(now) & {GLOBAL}) | ({TRAINABLE} if may_train else set())
    for listing in log.steps:
        collection = collection_in(listing)
        collection = collection or (TRAINABLE if listing.head.endswith(TRAINABLE_LISTS) else None)
        if collection not in joined:
            continue
        readers, where = _users(log, listing), named(listing.site)
        is_used = readers or listing.head == ".trainable_variables"  # whose result is not followed
        if is_used and not is_after(log, listing, made):
            if collection == TRAINABLE:
                yield Verdict(f"{where} comes before it is made, and would not list it")
        elif any(e.step.head == "builtins.zip" and not listings.treats_alike(e) for e in readers):
            yield Verdict(f"{where} would list it, and is paired off by position")
        elif may_be_constant and not all(map(_takes_any_variable, readers)):
            yield Verdict(f"{where} would list it, though it may be meant as a constant")


def _takes_any_variable(reader: Reader) -> bool:
    return reader.step.head in ("tf.train.Saver", "Add") or is_initializer(reader.step)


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
