"""A trainable variable that a fix keeps must get a gradient, where the program asks for one."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.context import Context
from loopfix.facts.events import How, VariableMade
from loopfix.facts.graph import feeding, walk
from loopfix.facts.marks import UNSEEN
from loopfix.facts.queries import marks_of
from loopfix.facts.terms import Log, Term
from loopfix.facts.values import Decorated, Tensor, Value
from loopfix.proof.claim import Verdict
from loopfix.proof.readers import readers_of
from loopfix.specs.generated import names_in
from loopfix.specs.gradients import STOPS, is_open
from loopfix.specs.weights import (
    GRADIENT_LISTS,
)

_OWN_GRADIENT = ("custom_gradient", "recomputed")


def check(log: Log, was: VariableMade) -> Iterator[Verdict]:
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
    yield from check_readers(log, term)


def check_readers(log: Log, variable: Term) -> Iterator[Verdict]:
    if any(has_own_gradient(reader.step.ctx) for reader in readers_of(log, variable)):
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
    return feeding(op) if is_open(op) else []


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


def is_left_out(log: Log, was: VariableMade) -> bool:
    """Whether it is made under a tape, whose gradients are for other variables only."""
    if ".watched_variables" in log.by_head or ".gradient" not in log.by_head:
        return False
    is_source = any(use.how is How.CALLED for use in log.uses.get(was.value, ()))
    if was.maker.kind == "layer" and was.value.term and not was.owner:
        is_source = any(
            e.step.head.startswith("Attribute ") for e in readers_of(log, was.value.term)
        )
        is_source |= was.symbol is None or was.symbol.name not in names_in("weighted_layers")
    return was.trainable is not False and was.ctx.is_in("GradientTape") and not is_source
