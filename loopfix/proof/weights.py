"""A variable that a fix brings into training must be used as something to be learned.

People also write `tf.Variable` for a bound, a blank to fill or the start of a sum.
"""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.events import How, VariableMade
from loopfix.facts.graph import walk
from loopfix.facts.terms import Log, Role, Term
from loopfix.facts.values import Tensor, Variable
from loopfix.proof.claim import Verdict
from loopfix.proof.readers import Reader, is_used, readers_of
from loopfix.specs.loops import LOOPS
from loopfix.specs.weights import ARITHMETIC, FACTORS, GRADIENT_LISTS, NO_GRADIENT, PRODUCTS, SUMS


def check_uses(log: Log, old: Term, was: VariableMade) -> Iterator[Verdict]:
    if was.trainable is False or not isinstance(was.value, Variable):
        return
    for use in log.uses.get(was.value, ()):
        if use.how is How.REPLACED and use.holder is was.ctx.activation.scope:
            name = use.site.brief
            yield Verdict(f"`{name}` may be only the start of a sum, which would now be trained")
    if "trainable" in was.args.bound():
        return
    if any(each.step.head in LOOPS for each in readers_of(log, old)):
        yield Verdict("it may be only the start of a loop, which would now be trained")
    elif is_used(log, old) and not _weighs_data(log, old):
        yield Verdict("it is not used as a weight, and would be trained though it may be fixed")


def _weighs_data(log: Log, variable: Term) -> bool:
    """Whether it, or what ops make of it alone, meets another tensor in a product or a sum."""
    pending, own = [variable], {variable}
    while pending:
        for step in {reader.step for reader in readers_of(log, pending.pop())} - own:
            if not isinstance(op := step.value, Tensor):
                continue
            if len(op.inputs) <= 1 or op.op in ("slice", "reshape", "tile"):
                own.add(step)
                pending.append(step)
            if op.op in ARITHMETIC or op.op.startswith(PRODUCTS):
                return True
    return False


def check_gradient(log: Log, was: VariableMade) -> Iterator[Verdict]:
    """A cut-off or a target that lacks `trainable=False` is listed, and gets no gradient."""
    is_asked = any(head in log.by_head for head in GRADIENT_LISTS)
    term = was.value.term
    is_listed = is_asked and was.trainable is not False
    if is_listed and term and any(readers_of(log, term)) and not _may_get_gradient(log, term):
        yield Verdict("it is trainable but gets a gradient of None, and may be meant as fixed")


def _may_get_gradient(log: Log, variable: Term) -> bool:
    """Whether anything but ops gets a float that is computed from it, by ops that pass one on."""
    pending, seen = [variable], {variable}
    while pending:
        term = pending.pop()
        if term.head.startswith(NO_GRADIENT) or _is_discrete(term):
            continue
        users = {reader.step for reader in readers_of(log, term)}
        is_op = term is variable or term.role is Role.OP
        if not is_op and (users or term.role is not Role.PURE):
            return True
        pending += users - seen
        seen |= users
    return False


def _is_discrete(term: Term) -> bool:
    """No gradient goes through an integer, a bool or a string."""
    dtype = getattr(term.value, "dtype", None) or "float32"
    return "float" not in dtype and "complex" not in dtype


def is_learned(log: Log, term: Term, event: VariableMade) -> bool:
    """Whether a random start is surely that of something to be learned."""
    is_local = "collections" in event.args.keywords or event.is_local
    is_weight = event.mode == "graph" and event.trainable is not False and not is_local
    return is_weight and all(map(_takes_weight, readers_of(log, term)))


def _takes_weight(reader: Reader) -> bool:
    """Whether it is used as a kernel, a gain, a table or a bias. Noise is used in other ways."""
    op = reader.step.value
    if not isinstance(op, Tensor):
        return reader.step.role is Role.PURE
    frame = op.ctx.frame
    scales_data = op.op in FACTORS and any(frame and frame.varies in e.marks for e in op.inputs)
    return scales_data or op.op.startswith(PRODUCTS) or _adds_to_layer(op)


def _adds_to_layer(op: Tensor) -> bool:
    """What is added to a product with a fixed matrix may be the noise of a simulation."""
    addends = walk(op, lambda each: each.inputs if each.op in SUMS else ())
    factors = (factor for e in addends if e.op.startswith(PRODUCTS) for factor in e.inputs)
    return any(isinstance(each, Variable) and not each.is_frozen for each in factors)
