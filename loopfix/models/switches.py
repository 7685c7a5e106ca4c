"""`switch` and `merge`: which of their tensors never get a value."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.events import SWITCHED, Dead, Merged
from loopfix.facts.marks import NO_MARKS, Marks
from loopfix.facts.queries import const_of, exact_items, marks_of
from loopfix.facts.values import Seq, Symbol, Tensor, Value
from loopfix.models import tensors
from loopfix.models.tracer import Model, Tracer
from loopfix.specs import loops


def _switch(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    predicate = args.get("pred")
    can_be_fed = isinstance(predicate, Tensor)
    if isinstance(predicate, Tensor) and predicate.op == "constant" and predicate.args:
        predicate = predicate.args.get("value")
    taken = const_of(predicate)
    outputs = []
    for side in (False, True):
        marks: Marks = frozenset([SWITCHED])
        if isinstance(taken, bool):
            dead = Dead(args.site, "true" if side else "false", can_be_fed)
            marks = NO_MARKS if side == taken else frozenset([dead])
        outputs.append(tensors.make(t, "switch", args.site, args.values(), marks=marks))
    return Seq("tuple", outputs, t.tick())


def _merge(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    inputs = exact_items(args.get("inputs")) or ()
    t.emit(Merged(args.site, t.ctx, t.mode, inputs))
    merged = tensors.make(t, "merge", args.site, args.values())
    merged.marks = frozenset(mark for mark in merged.marks if not isinstance(mark, Dead))
    if inputs and all(any(isinstance(mark, Dead) for mark in value.marks) for value in inputs):
        can_be_fed = any(m.can_be_fed for m in marks_of(*inputs) if isinstance(m, Dead))
        merged.marks |= {Dead(args.site, "merge", can_be_fed)}
    return Seq("tuple", [merged, tensors.part_of(merged)], t.tick())


MODELS: dict[str, Model] = {
    **dict.fromkeys(loops.SWITCHES, _switch),
    **dict.fromkeys(loops.MERGES, _merge),
}
