"""The functions that a loop or a branch is given: how many arguments they take, and their names."""

from __future__ import annotations

from collections.abc import Sequence

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.events import Callback, CallbackGiven, Misfit, Misuse
from loopfix.facts.queries import exact_items, is_same, leaves
from loopfix.facts.values import Function, Partial, Seq, Tensor, Value
from loopfix.interpreter import binding
from loopfix.models.tracer import Tracer
from loopfix.source import scopes

# These put their operands together. Any other op may be given a sequence on purpose.
_COMBINING = frozenset("add subtract multiply divide matmul dot maximum minimum where".split())


def described(callee: Value | None) -> Callback | None:
    taken, keywords = 0, set[str]()
    while isinstance(callee, Partial):
        taken += len(callee.positional)
        keywords |= set(callee.keywords)
        callee = callee.callee
    if not isinstance(callee, Function):
        return None
    least, most = binding.positional_range(callee, keywords)
    header, names = callee.site.at(callee.site.node.params), callee.signature.positional[taken:]
    read = scopes.mentions(callee.site.node).keys()
    unread = tuple(name for name in names if name not in read and name[0] != "_")
    most = None if most is None else most - taken
    return Callback(max(least - taken, 0), most, header, names, unread)


def note_given(
    t: Tracer,
    api: str,
    args: Arguments,
    parameter: str,
    value: Value | None,
    count: int | None,
    handed: Sequence[Value] = (),
) -> None:
    """`count`: how many arguments it will get, unless the loop's variables decide that.

    `handed`: what those are taken from.
    """
    if value:
        site = args.where(parameter) or args.site
        event = CallbackGiven(site, t.ctx, t.mode, api, parameter, value, count, described(value))
        event.args, event.lengths = args, [len(exact_items(each) or ()) for each in handed]
        t.emit(event)


def note_misfit(t: Tracer, use: Misuse, value: Value, site: Site, count: int) -> None:
    """Of all that can fail so, only what a loop hands over is the loop's business."""
    first = next(iter(leaves(value)), None)
    if isinstance(first, Tensor) and first.result_of and first.result_of.returned is value:
        t.emit(Misfit(site, t.ctx, t.mode, use, value, first.result_of, count))
    frame = first.frame if isinstance(first, Tensor) else None
    if not frame or frame.is_autograph or frame not in t.ctx.frames():
        return
    handed = (each for body in frame.bodies for each in body.given)
    if any(each is value or is_same(each, value) for each in handed):
        t.emit(Misfit(site, t.ctx, t.mode, use, value, frame, count))


def note_states_used(t: Tracer, op: str, operands: list[Value], site: Site) -> None:
    """An op converts a cell's tuple of one state to a tensor with one axis too many."""
    if not t.frame or t.frame.api != "keras.layers.RNN" or len(t.frame.carried) != 1:
        return
    if op in ("concat", "concatenate"):
        operands = [part for each in operands for part in exact_items(each) or ()]
    elif op not in _COMBINING:
        return
    for operand in (each for each in operands if isinstance(each, Seq)):
        note_misfit(t, "arithmetic", operand, site, 0)
