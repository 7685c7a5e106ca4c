"""A variable that gets an owner joins the lists of that owner, and of all that holds it."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import VariableMade
from loopfix.facts.terms import Log, Term, computed_from
from loopfix.proof import gradients, weights
from loopfix.proof.claim import Verdict, named
from loopfix.proof.readers import ITERATIONS, Reader, only_shows, readers_of
from loopfix.specs.weights import GRADIENT_LISTS

_LISTS = [
    f"Attribute {which}{what}"
    for which in ("", "trainable_", "non_trainable_")
    for what in ("variables", "weights")
] + [".get_weights", ".watched_variables"]
_GRADIENTS = (".gradient", ".jacobian", ".minimize", ".compute_gradients")
# What treats all items alike, so that their order does not matter.
_ALIKE = (*ITERATIONS, "builtins.print", ".apply", ".apply_gradients", *_GRADIENTS)


def check(log: Log, old: Term, was: VariableMade) -> Iterator[Verdict]:
    for listing in _listings(log):
        if was.trainable is False and " trainable_" in listing.head:
            continue
        for reader in readers_of(log, listing):
            where = named(listing.site)
            if only_shows(log, reader.step):
                continue
            if _is_made_with(listing, was):
                yield Verdict(f"it may be trained through {where}, and would not start afresh")
            elif not was.trainable or " non_trainable_" in listing.head:
                yield Verdict(f"{where} would list it among the weights")
            elif was.maker.kind == "layer" and listing.position <= _first_made(log, was):
                yield Verdict(
                    f"{where} comes before its first call, and would not list its weights"
                )
            elif reader.step.head in ITERATIONS and listing.position <= _first_made(log, was):
                yield Verdict(f"{where} comes before it was made, and would now go over it too")
            elif not treats_alike(reader):
                yield Verdict(f"{where} would list it, and its items may be taken by position")
            elif reader.step.head in _GRADIENTS and not _is_in_loss(log, was):
                yield Verdict(f"{where} would have it trained, though the loss does not use it")
    yield from weights.check_uses(log, old, was)
    yield from gradients.check(log, was)


def first_used(log: Log) -> Term | None:
    """A list of some object's variables with which the program does more than show it."""
    used = (
        e for e in _listings(log) if not all(only_shows(log, r.step) for r in readers_of(log, e))
    )
    return next(used, None)


def _listings(log: Log) -> list[Term]:
    return [e for head in _LISTS for e in log.by_head.get(head, ()) if not _is_of_library(e)]


def _is_of_library(listing: Term) -> bool:
    """Such as `tf.trainable_variables`, which asks a graph and no object."""
    return any(part.head.startswith("name ") for part in listing.parts.values())


def _is_made_with(listing: Term, was: VariableMade) -> bool:
    """Whether the list is that of an object which the traced function makes."""
    traced = was.ctx.traced
    receivers = (part.thing for part in listing.parts.values())
    return any(
        traced and each.role.has_identity and each.ctx and each.ctx.traced is traced
        for each in receivers
    )


def treats_alike(reader: Reader) -> bool:
    """A list of variables may be zipped with nothing but their gradients."""
    if reader.step.head != "builtins.zip":
        return reader.step.head in _ALIKE
    others = (part for place, part in reader.step.parts.items() if place != reader.place)
    return all(
        any(e.head in (*_GRADIENTS, *GRADIENT_LISTS) for e in computed_from([other]))
        for other in others
    )


def _first_made(log: Log, was: VariableMade) -> int:
    return next(term.position for term, event in log.variables.items() if event.site == was.site)


def _is_in_loss(log: Log, was: VariableMade) -> bool:
    made = (event.ctx for event in log.variables.values() if event.site == was.site)
    is_integer = "int" in (getattr(was.value, "dtype", None) or "")  # which has no gradient
    return not is_integer and any(ctx.is_in("GradientTape") for ctx in made)
