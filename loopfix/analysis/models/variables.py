"""Calls that make variables, or objects that own some."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from loopfix.analysis import api, calls, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.events import VariableMade
from loopfix.analysis.models import scopes
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    STATEFUL,
    UNKNOWN,
    Const,
    Function,
    Handle,
    Instance,
    Partial,
    Symbol,
    Value,
    Variable,
    const_of,
    is_none,
)
from loopfix.specs import names

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model


def note(t: Tracer, event: VariableMade) -> None:
    for loop in t.ctx.loops:
        loop.differs = True
    if t.ctx.replay and not event.reused:
        t.remade.add(event.ctx.route(event.site))
    if t.ctx.frame or t.ctx.traced:
        t.emit(event)


def adopt(t: Tracer, owner: Instance | Handle, since: int) -> None:
    """The variables made since a moment are this object's."""
    for event in reversed(t.trace.events):
        if isinstance(event, VariableMade):
            if event.args.started < since:
                break
            event.owner = owner


def new_variable(t: Tracer, args: Arguments, initial: Value | None) -> Variable:
    _, dtype, shape = tensors.describe(initial or UNKNOWN)
    given = args.get("dtype")
    dtype = dtype if is_none(given) else tensors.dtype_named(given)
    shape = shape if is_none(args.get("shape")) else tensors.shape_given(args.get("shape"))
    return Variable(
        "tensor", "variable", args.site, t.ctx, t.tick(), marks=frozenset([STATEFUL]),
        dtype=dtype, shape=shape,
    )  # fmt: skip


def _make_variable(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    maker = api.MAKERS[symbol.name]
    args.for_api({"variable": "tf.Variable", "get_variable": "tf.get_variable"}.get(maker.kind, ""))
    initial = args.get(maker.value_parameter) if maker.value_parameter else None
    deferred = isinstance(initial, Function | Partial)
    if initial and deferred:
        takes_shape = maker.kind == "get_variable" and not is_none(args.get("shape"))
        with t.within(t.ctx._replace(lifted=True)):
            initial = calls.call_back(t, initial, Arguments(args.site, more_positional=takes_shape))
    elif maker.builds_tensor:
        initial = tensors.make(t, symbol.name.rpartition(".")[2], args.site, args.values())
    elif maker.kind == "backend" and not maker.value_parameter and not _is_static(args):
        return tensors.make(t, "zeros", args.site, args.values())  # as a dynamic shape gives
    tensors.use(t, [initial or NONE], args.site)
    variable = new_variable(t, args, initial)
    event = VariableMade(args.site, t.ctx, t.mode, maker, symbol, args, variable, initial, deferred)
    if maker.kind == "get_variable":
        event.reused = _is_reused(t, args)
        given = args.keywords.get("partitioner")
        event.partitioned = scopes.current(t, t.ctx).partitioned or not is_none(given)
    note(t, event)
    return variable


def _is_static(args: Arguments) -> bool:
    shape = tensors.shape_given(args.keywords.get("shape", args.first()))
    return shape is not None and None not in shape


def note_name(t: Tracer, scope_path: str | None, name: str | None) -> None:
    """A variable of this name now exists. None stands for any scope, or any name."""
    if not t.loading:
        t.heap.write(t.graph_state, ("variable", scope_path, name), Const(True))


def _is_reused(t: Tracer, args: Arguments) -> bool:
    """Whether `get_variable` may find its variable made already. Notes that it now exists."""
    scope = scopes.current(t, t.ctx)
    name = const_of(args.get("name"))
    known = [
        key[1:] for key in t.graph_state.slots if isinstance(key, tuple) and key[0] == "variable"
    ]
    exists = any(
        (None in (path, scope.path) or path == scope.path)
        and (None in (other, name) or other == name)
        for path, other in known
    )
    note_name(t, scope.path, name)
    reuse = scopes.reuse_of(scope)
    if reuse == "auto":
        return exists or t.mode != "graph"
    return reuse == "maybe" or not is_none(args.keywords.get("custom_getter"))


def make_owner(t: Tracer, symbol: Symbol, args: Arguments, maker: api.Maker) -> Value:
    handle = Handle(maker.kind, args.site, t.ctx, t.tick())
    handle.name, handle.parts, handle.keywords = (
        symbol.name,
        tuple(args.values()),
        set(args.keywords),
    )
    if _owns_variables(t, symbol, args):
        note(t, VariableMade(args.site, t.ctx, t.mode, maker, symbol, args, handle))
    if symbol.name in api.TF1_METRICS:
        return tensors.make(t, "metric", args.site, args.values(), kind="nest")
    return handle


def _owns_variables(t: Tracer, symbol: Symbol, args: Arguments) -> bool:
    if symbol.name in api.SEEDED_LAYERS:
        is_keras3 = names.may_be_keras3(symbol.path) and not t.dialect.keras2
        return is_keras3 and t.mode == "function" and const_of(args.first()) != 0
    if symbol.name.endswith(".Normalization"):
        return "mean" not in args.keywords
    switches = [args.keywords.get(name) for name in ("center", "scale", "use_scale")]
    return sum(const_of(switch) is False for switch in switches) < (
        1 if symbol.name.endswith("Attention") else 2
    ) or symbol.name.endswith("BatchNormalization")


def add_weight(t: Tracer, args: Arguments) -> Value:
    variable = new_variable(t, args, None)
    note(t, VariableMade(args.site, t.ctx, t.mode, api.Maker("layer"), None, args, variable))
    return variable


MODELS: dict[str, Model] = {
    name: partial(make_owner, maker=maker)
    if maker.kind in ("layer", "metric", "optimizer")
    else _make_variable
    for name, maker in api.MAKERS.items()
}
