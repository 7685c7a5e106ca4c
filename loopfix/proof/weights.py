"""A variable that a fix brings into training must be used as something to be learned.

People also write `tf.Variable` for a bound, a blank to fill or the start of a sum.
"""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.context import Context, Frame
from loopfix.facts.events import How, VariableMade
from loopfix.facts.graph import feeding, walk
from loopfix.facts.marks import STATEFUL, UNSEEN
from loopfix.facts.queries import const_of, is_number, marks_of
from loopfix.facts.terms import LITERAL, NAME, Log, Role, Term
from loopfix.facts.values import UNKNOWN, Decorated, Tensor, Value, Variable
from loopfix.proof.claim import Verdict
from loopfix.proof.matching import operands
from loopfix.proof.readers import Reader, is_used, readers_of
from loopfix.specs.gradients import STOPS
from loopfix.specs.loops import LOOPS
from loopfix.specs.weights import (
    ARITHMETIC,
    BLANKS,
    BOUNDS,
    DEPTH_WORDS,
    FACTORS,
    GRADIENT_LISTS,
    LOOKUPS,
    PRODUCTS,
    SUMS,
)

_OWN_GRADIENT = ("custom_gradient", "recomputed")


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


def check_gradient(log: Log, was: VariableMade) -> Iterator[Verdict]:
    """A cut-off or a target that lacks `trainable=False` is listed, and gets no gradient."""
    is_asked = any(head in log.by_head for head in GRADIENT_LISTS)
    term = was.value.term
    if not term or was.trainable is False or not any(readers_of(log, term)):
        return
    is_in_script = is_asked and not was.ctx.assumed  # Keras takes its gradients out of sight
    is_trained = is_asked or ".fit" in log.by_head
    is_cut = is_trained and not _may_get_gradient(log, term, is_in_script=is_in_script)
    if is_cut or (was.mode == "graph" and _misses_each_loss(log, was.value)):
        yield Verdict("it is trainable but may get a gradient of None, and be meant as fixed")
    if any(has_own_gradient(reader.step.ctx) for reader in readers_of(log, term)):
        yield Verdict("a function with a gradient of its own may refuse the variable")


def _misses_each_loss(log: Log, variable: Value) -> bool:
    """The ops of a graph show which result of a loop it reaches, as the log's terms do not."""
    calls = (each for head in GRADIENT_LISTS for each in log.by_head.get(head, ()))
    given = [
        each.value.args for each in calls if isinstance(each.value, Tensor) and each.value.args
    ]
    losses = [each.first() for each in given if type(each.get("xs")) is not Tensor]
    found = [walk(loss, _passing) for loss in losses if type(loss) is Tensor]
    is_whole = len(found) == len(losses) and UNSEEN not in marks_of(*losses)
    return bool(found) and is_whole and not any(variable in each for each in found)


def _passing(op: Tensor) -> list[Tensor]:
    options = op.result_of and op.result_of.args
    is_cut = op.op in STOPS or (options and const_of(options.get("back_prop"), True) is False)
    return [] if is_cut else feeding(op)


def has_own_gradient(ctx: Context | None) -> bool:
    calls = ctx.activation.chain() if ctx else ()
    wrappers = (call.function.decorated for call in calls if call.function)
    return any(isinstance(each, Decorated) and each.kind in _OWN_GRADIENT for each in wrappers)


def _may_get_gradient(log: Log, variable: Term, *, is_in_script: bool) -> bool:
    """Whether ops that pass a gradient on lead from it to a loss, or else to unseen callers."""
    pending, seen = [variable], {variable}
    while pending:
        term = pending.pop()
        if term.head in GRADIENT_LISTS or (term.role.is_ordered and not is_in_script):
            return True
        is_run = term.head in (".run", ".eval")
        if not is_run and getattr(term.value, "op", "") not in STOPS and not _is_discrete(term):
            users = _users(log, term, is_loss=term is not variable)
            pending += users - seen
            seen |= users
    return False


def _users(log: Log, term: Term, *, is_loss: bool) -> set[Term]:
    """What a loop's function gives, the loop does."""
    users = {e.step for e in readers_of(log, term) if is_loss or e.step.head not in GRADIENT_LISTS}
    frame = term.ctx.frame if term.ctx and term.head == "result" else None
    return users | {frame.term} if frame and frame.term else users


def _is_discrete(term: Term) -> bool:
    """No gradient goes through an integer, a bool or a string."""
    dtype = getattr(term.value, "dtype", None) or "float32"
    is_whole_loop = term.role.is_ordered  # whose term has only its first result for a value
    return "float" not in dtype and "complex" not in dtype and not is_whole_loop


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
    # With a fixed matrix as the other factor, it may be noise that gets its correlation.
    meets_data = UNSEEN in op.marks or sum(STATEFUL in each.marks for each in op.inputs) > 1
    return scales_data or (meets_data and _is_kernel(reader)) or _adds_to_layer(op)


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


def is_left_out(log: Log, was: VariableMade) -> bool:
    """Whether it is made under a tape, whose gradients are for other variables only."""
    is_source = any(use.how is How.CALLED for use in log.uses.get(was.value, ()))
    return was.trainable is not False and was.ctx.is_in("GradientTape") and not is_source
