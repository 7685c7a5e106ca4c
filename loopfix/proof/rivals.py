"""A misplaced variable may be a slip for one that the program has already."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import How, VariableMade
from loopfix.facts.queries import settled
from loopfix.facts.terms import Log
from loopfix.facts.values import Handle, Variable
from loopfix.proof.claim import Verdict
from loopfix.proof.readers import is_used


def check(log: Log, was: VariableMade) -> Iterator[Verdict]:
    name, call = was.site.name_given, was.ctx.activation
    if call.function and name in call.function.signature.positional:
        yield Verdict(f"it hides the argument `{name}`, which may be the one that is meant")
    outer = call.scope.parent.owner_of(name) if call.scope.parent and name else None
    hidden = settled(outer.slots[name]) if outer and name in outer.slots else None
    if isinstance(hidden, Variable) and hidden.site != was.site and _is_changed(log, hidden):
        yield Verdict(f"it hides another `{name}`, which may be the one that is meant")
    owner = was.ctx.receiver_before(was.args.started)
    if owner and name in owner.slots and was.value.term and not is_used(log, was.value.term):
        yield Verdict(f"it may be meant for `{owner.cls.name}.{name}`")
    kind = was.symbol and was.symbol.name
    for held in owner.slots.values() if owner else ():
        if isinstance(held, Handle) and held.name == kind and _is_idle(log, held, was):
            yield Verdict("its owner has such a layer and never calls it, so that may be meant")


def _is_changed(log: Log, variable: Variable) -> bool:
    return any(use.how is How.WRITTEN for use in log.uses.get(variable, ()))


def _is_idle(log: Log, layer: Handle, was: VariableMade) -> bool:
    is_called = any(use.how is How.CALLED for use in log.uses.get(layer, ()))
    return layer.site != was.site and not is_called and not was.ctx.assumed
