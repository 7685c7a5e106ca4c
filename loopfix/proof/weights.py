"""A variable that a fix brings into training must be used as something to be learned.

People also write `tf.Variable` for a bound, a blank to fill or the start of a sum.
"""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.context import Frame
from loopfix.facts.events import How, VariableMade
from loopfix.facts.graph import walk
from loopfix.facts.marks import STATEFUL, UNSEEN
from loopfix.facts.queries import const_of, is_number
from loopfix.facts.terms import LITERAL, NAME, Log, Role, Term
from loopfix.facts.values import UNKNOWN, Tensor, Variable
from loopfix.proof.claim import Verdict
from loopfix.proof.matching import operands
from loopfix.proof.readers import Reader, is_used, readers_of
from loopfix.specs.loops import LOOPS
from loopfix.specs.weights import (
    ARITHMETIC,
    BLANKS,
    BOUNDS,
    DEPTH_WORDS,
    FACTORS,
    FOR_DECAY,
    LOOKUPS,
    PRODUCTS,
    SUMS,
)


def check_uses(log: Log, old: Term, was: VariableMade) -> Iterator[Verdict]:
    if was.trainable is False or not isinstance(was.value, Variable):
        return
    for use in log.uses.get(was.value, ()):
        if use.how is How.REPLACED:
            name = use.site.brief
            yield Verdict(f"`{name}` may be only the start of a sum, which would now be trained")
    if "trainable" in was.args.bound():
        return
    if any(each.step.head in LOOPS for each in readers_of(log, old)):
        yield Verdict("it may be only the start of a loop, which would now be trained")
    elif is_used(log, old) and not _weighs_data(log, old):
        yield Verdict("it is not used as a weight, and would be trained though it may be fixed")


def _weighs_data(log: Log, variable: Term) -> bool:
    """Whether it, or what ops make of it alone, meets other data in a product or a sum,
    and never as a bound."""
    pending, own, weighs = [variable], {variable}, False
    while pending:
        for reader in (e for e in readers_of(log, pending.pop()) if e.step not in own):
            if not isinstance(op := reader.step.value, Tensor):
                continue
            is_alone = all(e.thing in own or _is_setting(e) for e in operands(reader.step))
            if is_alone or (op.op in ("slice", "reshape", "tile") and _is_first(reader)):
                own.add(reader.step)
                pending.append(reader.step)
            elif op.op in BOUNDS:
                return False
            elif op.op in ARITHMETIC or _is_kernel(reader):
                weighs = True
    return weighs


def _is_setting(operand: Term) -> bool:
    value = operand.thing.value or UNKNOWN
    is_blank = isinstance(value, Tensor) and value.op in BLANKS
    return operand.head.startswith((LITERAL, NAME)) or is_number(value) or is_blank


def _is_first(reader: Reader) -> bool:
    return reader.place == next(iter(reader.step.parts))


def _is_kernel(reader: Reader) -> bool:
    op = getattr(reader.step.value, "op", "")
    return op in PRODUCTS or (op in LOOKUPS and _is_first(reader))


def is_learned(log: Log, term: Term, event: VariableMade) -> bool:
    """Whether a random start is surely that of something to be learned."""
    is_local = "collections" in event.args.keywords or event.is_local
    is_weight = event.mode == "graph" and event.trainable is not False and not is_local
    is_weight &= "int" not in (getattr(event.value, "dtype", None) or "")
    readers = (each for each in readers_of(log, term) if each.step.head not in FOR_DECAY)
    return is_weight and all(map(_takes_weight, readers))


def _takes_weight(reader: Reader) -> bool:
    """Whether it is used as a kernel, a gain, a table or a bias. Noise is used in other ways."""
    op = reader.step.value
    if not isinstance(op, Tensor):
        return reader.step.role is Role.PURE
    frame = op.ctx.frame
    is_of_loop = any(frame and frame.varies in each.marks for each in op.inputs)
    # With a fixed matrix as the other factor, it may be noise that gets its correlation.
    meets_data = (
        UNSEEN in op.marks or is_of_loop or sum(STATEFUL in each.marks for each in op.inputs) > 1
    )
    return (
        (is_of_loop and op.op in FACTORS)
        or (meets_data and _is_kernel(reader))
        or _adds_to_layer(op)
    )


def _adds_to_layer(op: Tensor) -> bool:
    """What is added to a product with a fixed matrix may be the noise of a simulation."""
    addends = walk(op, lambda each: each.inputs if each.op in SUMS else ())
    factors = (factor for e in addends if e.op in PRODUCTS and e is not op for factor in e.inputs)
    return any(isinstance(each, Variable) and not each.is_frozen for each in factors)


def check_depth(was: VariableMade) -> Iterator[Verdict]:
    if was.trainable is not False and any(_counts_layers(e, was) for e in was.ctx.frames()):
        yield Verdict("all passes would share it, where the loop may count the layers of a stack")


def _counts_layers(frame: Frame, was: VariableMade) -> bool:
    """Only its names tell a stack of layers from one layer that is applied again and again."""
    sites = getattr(frame.condition, "site", None), frame.site
    texts = [each.chunk.text(each.node) for each in sites if each]
    if frame.is_autograph:  # its first line holds its target, and the others are its body
        texts[-1] = texts[-1].partition("\n")[0]
    names = [
        *texts,
        was.site.name_given,
        str(const_of(was.args.keyword("name"))),
        *(each.function.name for each in frame.bodies if each.function),
    ]
    return frame.is_loop and "rnn" not in frame.api.lower() and any(map(DEPTH_WORDS.search, names))
