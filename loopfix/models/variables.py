"""Calls that make variables, or objects that own some."""

from __future__ import annotations

from collections.abc import Iterable

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.call_events import FirstUsed
from loopfix.facts.conversion import dtype_named, type_of
from loopfix.facts.events import Maker, NameTaken, VariableMade
from loopfix.facts.queries import const_of, is_handle, is_none, is_tensor, leaves
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.types import is_fully_fixed
from loopfix.facts.values import (
    ABSENT,
    NONE,
    UNKNOWN,
    Const,
    Function,
    Handle,
    HandleKind,
    Instance,
    Partial,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Value,
    Variable,
)
from loopfix.interpreter.operators import truth
from loopfix.models import lost_updates, scopes, state, tensors
from loopfix.models.tracer import Tracer
from loopfix.models.types import shape_given
from loopfix.specs import makers, names
from loopfix.specs.generated import names_in

_BUILT, _MADE = "built", "made"
_OWNERS: dict[str, HandleKind] = {"layer": "layer", "metric": "metric", "optimizer": "optimizer"}


def make(t: Tracer, symbol: Symbol, args: Arguments, maker: Maker) -> Value:
    if maker.kind in _OWNERS:
        return _make_owner(t, symbol, args, maker)
    initial = args.get(maker.value_parameter) if maker.value_parameter else None
    scope = scopes.current(t, t.ctx) if maker.kind == "get_variable" else None
    if scope and is_none(initial) and is_tensor(scope.initializer):
        initial = scope.initializer
    deferred = isinstance(initial, (Function, Partial))
    if initial and deferred:
        takes_shape = maker.kind != "variable" and not is_none(args.get("shape"))
        with t.within(t.ctx._replace(lifted=True)):
            initial = t.call_back(initial, Arguments(args.site, more_positional=takes_shape))
        t.notes.operand(initial, maker.value_parameter)
    elif maker.builds_tensor:
        initial = tensors.make(t, symbol.name.rpartition(".")[2], args.site, args.values())
    elif maker.kind == "backend" and not maker.value_parameter and not _is_static(args):
        return tensors.make(t, "zeros", args.site, args.values())  # as a dynamic shape gives
    tensors.use(t, [initial or NONE], args.site)
    state.release(t, args.site)
    is_default = scope and not scope.sets_dtype and not t.ctx.assumed
    variable = _new_variable(t, args, initial, "float32" if is_default else None)
    variable.call = symbol.name
    if scope and "dtype" in scope.getter_reads and not args.get("dtype"):
        variable.dtype = None
    if maker.kind in ("keras_variable", "backend") and is_none(args.get("dtype")):
        variable.dtype = t.keras_float if variable.dtype == "float32" else None
    event = VariableMade(args.site, t.ctx, t.mode, maker, symbol, args, variable, initial, deferred)
    if scope:
        reuse = scope.state.slots["reuse"]
        # A value with no term would be taken for this call's result.
        t.notes.operand(Const("not known") if reuse is UNKNOWN else reuse, "reuse")
        event.reused = _is_reused(t, args)
        note_named(t, args)
        event.partitioned = scope.partitioned or not is_none(args.keywords.get("partitioner"))
    # Without lifting it is a scratch value of one call, which a traced function may make.
    if truth(args.keywords.get("experimental_enable_variable_lifting", Const(True))):
        _note(t, event)
    return variable


def _note(t: Tracer, event: VariableMade) -> None:
    is_metric = event.symbol and event.symbol.name in makers.TF1_METRICS
    is_shared = event.maker.kind == "get_variable" and shares_by_name(t, event.args)
    for loop in t.ctx.loops:
        loop.adds_variables |= not is_shared
    if not is_metric and not is_shared:
        t.each_pass_differs()
    event.reused |= t.ctx.is_in(scopes.CREATOR)  # it may hand back any variable
    if t.ctx.replay and not event.reused:
        if _is_built_on_use(event):
            t.unbuilt[event.value] = event.ctx.route(event.site)
        else:
            t.remade.add(event.ctx.route(event.site))
    if t.ctx.frame or t.ctx.traced or getattr(event.initial, "result_of", None):
        t.emit(event)
    elif t.ctx.loops and t.mode == "eager" and not t.recorder:
        lost_updates.note(t, event)
    if t.recorder:
        t.notes.is_a(Role.VARIABLE)
        tensors.note_started(t)
        t.notes.reads(_settings_read(event))
        t.notes.derive(event.value, "", t.notes.term())
        if not t.loading:
            t.recorder.log.variables[t.recorder.term()] = event


def _is_built_on_use(event: VariableMade) -> bool:
    if not event.symbol or event.symbol.name in names_in("seeded_layers"):
        return False
    return event.symbol.name in names_in("weighted_layers") or ".legacy." in event.symbol.path


def shares_by_name(t: Tracer, args: Arguments) -> bool:
    """Whether a call that makes variables finds the same ones again when it is repeated."""
    scope, name = scopes.current(t, t.ctx), args.get("name") or args.get("scope")
    reuse = args.keywords.get("reuse") or scope.state.slots["reuse"]
    reuses = const_of(reuse) is True or getattr(reuse, "name", "") == "tf.AUTO_REUSE"
    return reuses and scope.path is not None and (is_none(name) or isinstance(name, Const))


def note_built(t: Tracer, owner: Handle, site: Site) -> None:
    if owner in t.unbuilt:
        t.remade.add(t.unbuilt.pop(owner))
    if (_BUILT, owner) not in t.graph_state.slots and not t.recorder:
        traced = t.ctx.traced
        if traced and owner.born < traced.born and owner not in t.heap.exposed:
            t.emit(FirstUsed(site, t.ctx, t.mode, owner))
        t.heap.write(t.graph_state, (_BUILT, owner), NONE)
        note_all_built(t, owner.parts if owner.kind == "optimizer" else ())  # one that it wraps


def note_all_built(t: Tracer, values: Iterable[Value], depth: int = 4) -> None:
    """Keras may have built these layers, and all that they hold."""
    for layer in (leaf for value in values for leaf in leaves(value) if depth and not t.recorder):
        if isinstance(layer, Handle):
            t.heap.write(t.graph_state, (_BUILT, layer), NONE)
        if isinstance(layer, (Handle, Instance)):
            note_all_built(t, getattr(layer, "parts", None) or layer.slots.values(), depth - 1)


def _settings_read(event: VariableMade) -> list[Shared]:
    kind, given = event.maker.kind, event.args.get("initializer")
    is_fixed = isinstance(given, Handle) and given.name in names_in("fixed_initializers")
    if kind == "variable" or is_fixed or event.deferred or const_of(given) in ("zeros", "ones"):
        return []
    if kind == "get_variable":
        return [] if isinstance(given, (Tensor, Plain, Seq)) else [Shared.SEED]
    return [Shared.POLICY, Shared.SEED] if kind in ("layer", "weight") else [Shared.POLICY]


def adopt(t: Tracer, owner: Instance | Handle, since: int) -> None:
    """The variables made since a moment are this object's."""
    for event in reversed(t.trace.events):
        if isinstance(event, VariableMade):
            if event.args.started < since:
                break
            event.owner = owner if event.ctx.traced is t.ctx.traced else event.owner


def _new_variable(
    t: Tracer, args: Arguments, initial: Value | None, default: str | None
) -> Variable:
    """`default` is the dtype of one that starts from an initializer."""
    dtype, shape = type_of(initial or UNKNOWN)
    if is_none(initial) or is_handle(initial, "initializer") or isinstance(const_of(initial), str):
        dtype, shape = (default, None) if args.get("shape") else (dtype, shape)
    variable = Variable("tensor", "variable", args.site, t.ctx, t.tick(), None, t.mode == "graph")
    variable.marks = tensors.IS_STATEFUL
    variable.is_frozen = const_of(args.get("trainable")) is False
    variable.dtype = dtype if is_none(args.get("dtype")) else dtype_named(args.get("dtype"))
    variable.shape = shape if is_none(args.get("shape")) else shape_given(args.get("shape"))
    if truth(args.keyword("validate_shape") or Const(True)) is not True:
        variable.shape = None
    return variable


def _is_static(args: Arguments) -> bool:
    return is_fully_fixed(shape_given(args.get("shape")))


def note_name(t: Tracer, scope_path: str | None, name: str | None) -> None:
    """A variable of this name now exists. None stands for any scope, or any name."""
    if not t.loading:
        t.heap.write(t.graph_state, ("variable", scope_path, name), Const(True))


def makes_anew(t: Tracer, args: Arguments) -> bool:
    """Whether a call surely reuses no variable."""
    is_told = truth(args.keyword("reuse") or NONE) is not False
    is_told |= not scopes.only_passes_on(args.keywords.get("custom_getter"))
    return scopes.reuse_of(scopes.current(t, t.ctx)) == "no" and not is_told and not t.ctx.assumed


def note_named(t: Tracer, args: Arguments) -> None:
    """A call that makes variables by name fails if it is repeated in one graph and scope."""
    scope, name, ctx = scopes.current(t, t.ctx), const_of(args.get("name")), t.ctx
    is_new = makes_anew(t, args)
    is_known = isinstance(name, str) and scope.path is not None and not scope.is_numbered
    if not ctx.loops or t.mode != "graph" or not is_new or not is_known or t.recorder:
        return
    slot = _MADE, ctx.graph if is_handle(ctx.graph, "graph") else None, scope.path, name
    earlier = t.graph_state.slots.get(slot)
    for loop in ctx.loops:
        loop.builds_ops = loop.names_variables = True
        is_sure = not loop.first_pass and not ctx.conditions_since(loop.ctx)
        if is_sure and isinstance(earlier, Const) and earlier.value > loop.born:
            t.trace.events.append(NameTaken(args.site, ctx, t.mode, name, loop))
    t.heap.write(t.graph_state, slot, Const(t.now))


def forget_names(t: Tracer) -> None:
    """Unseen code may have begun a new graph."""
    t.may_reset_graph()
    for slot in list(t.graph_state.slots) if t.ctx.loops else ():
        if isinstance(slot, tuple) and slot[0] == _MADE:
            t.heap.write(t.graph_state, slot, ABSENT)


def _is_reused(t: Tracer, args: Arguments) -> bool:
    """Whether `get_variable` may find its variable made already. Notes that it now exists."""
    scope = scopes.current(t, t.ctx)
    where, name = scope.path, const_of(args.get("name"))
    if isinstance(name, str) and "/" in name:
        inner, _, name = name.rpartition("/")
        where = None if where is None else f"{where}/{inner}"
    known = [
        key[1:] for key in t.graph_state.slots if isinstance(key, tuple) and key[0] == "variable"
    ]
    exists = any(
        (None in (path, where) or path == where) and (None in (other, name) or other == name)
        for path, other in known
    )
    note_name(t, where, name)
    reuse = scopes.reuse_of(scope)
    if reuse == "auto":
        return exists or t.mode != "graph"
    return reuse == "maybe" or not scopes.only_passes_on(args.keywords.get("custom_getter"))


def new_handle(t: Tracer, kind: HandleKind, symbol: Symbol, args: Arguments) -> Handle:
    handle = Handle(kind, args.site, t.ctx, t.tick())
    handle.name, handle.args = symbol.name, args
    return handle


def _make_owner(t: Tracer, symbol: Symbol, args: Arguments, maker: Maker) -> Value:
    handle = new_handle(t, _OWNERS[maker.kind], symbol, args)
    t.notes.is_a(Role.OBJECT)
    if _owns_variables(t, symbol, args):
        _note(t, VariableMade(args.site, t.ctx, t.mode, maker, symbol, args, handle))
    if not _owns_variables(t, symbol, args) or "weights" in args.keywords:
        note_all_built(t, [handle])
    if symbol.name in makers.TF1_METRICS:
        t.notes.writes([Shared.COLLECTIONS])
        return tensors.make(t, "metric", args.site, args.values(), kind="nest")
    return handle


def _owns_variables(t: Tracer, symbol: Symbol, args: Arguments) -> bool:
    """For certain, whatever the options that are not known turn out to be."""

    def is_on(option: str) -> bool:
        return bool(truth(args.get(option) or Const(True)))

    name = symbol.name
    if name in names_in("seeded_layers"):
        is_keras3 = names.may_be_keras3(symbol.path) and not t.dialect.keras2
        has_rate = not ("Dropout" in name or "Noise" in name) or truth(args.first())
        # A proof follows the layer out of the function.
        return is_keras3 and (t.mode == "function" or t.depth > 0) and bool(has_rate)
    if name.endswith(".Normalization"):
        return is_none(args.get("mean"))
    if name.endswith(("LayerNormalization", "GroupNormalization")):
        return is_on("center") or is_on("scale")
    return not name.endswith("AdditiveAttention") or is_on("use_scale")


def add_weight(t: Tracer, args: Arguments, dtype: str | None) -> Value:
    variable = _new_variable(t, args, None, dtype if len(args.positional) < 3 else None)
    variable.call = "add_weight"
    event = VariableMade(args.site, t.ctx, t.mode, Maker("weight"), None, args, variable)
    initializer = args.keywords.get("initializer")
    if isinstance(initializer, (Function, Partial)):
        with t.within(t.ctx._replace(lifted=True)):
            made = t.call_back(initializer, Arguments(args.site, more_positional=True))
        t.notes.operand(made, "initializer")
        event.deferred = True
    _note(t, event)
    return variable
