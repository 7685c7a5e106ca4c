"""Keras's `Input`, and the traces that Keras makes of the code that is applied to one."""

from __future__ import annotations

from collections.abc import Callable

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import dtype_named, type_of
from loopfix.facts.events import LoopInput
from loopfix.facts.keras_events import LateRead, LayerApplied
from loopfix.facts.marks import KERAS_INPUT
from loopfix.facts.queries import const_of, is_none, leaves, marks_of
from loopfix.facts.types import DYNAMIC, Type
from loopfix.facts.values import Function, Symbol, Tensor, Value
from loopfix.models import functions, tensors, typed_calls
from loopfix.models.tracer import Tracer
from loopfix.models.types import shape_given
from loopfix.source import scopes


def new_input(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if args.keywords.keys() & {"tensor", "sparse", "ragged", "type_spec"} or args.more_keywords:
        return tensors.fed(t, "Input", args.site)
    sizes, batch = shape_given(args.get("shape")), args.get("batch_size")
    shape = None if sizes is None else (DYNAMIC if is_none(batch) else const_of(batch), *sizes)
    shape = shape or shape_given(args.keywords.get("batch_shape"))
    usual = "float32" if typed_calls.mixed_float(t) else t.keras_float
    dtype = usual if is_none(args.get("dtype")) else dtype_named(args.get("dtype"))
    marks = tensors.IS_STATEFUL | {KERAS_INPUT}
    return tensors.make(t, "Input", args.site, [], Type(dtype, shape), marks=marks)


def note_looped_over(t: Tracer, api: str, value: Value, site: Site) -> None:
    is_pythons = api == "for" and not isinstance(value, Tensor)  # a list or dict of inputs
    if KERAS_INPUT in marks_of(value) and not is_pythons:
        t.emit(LoopInput(site, t.ctx, t.mode, api, value))


def note_late_reads(t: Tracer, function: Value | None, output: Tensor) -> None:
    if not isinstance(function, Function) or not t.ctx.loops or KERAS_INPUT not in output.marks:
        return
    for name in scopes.outer_reads(function.site.node):
        scope = function.closure.owner_of(name.value)
        if scope and (value := scope.slots.get(name.value)):
            t.emit(LateRead(function.site.at(name), t.ctx, t.mode, scope, value, output))


def noted(t: Tracer, layer: Value, args: Arguments, result: Value) -> Value:
    """A functional model will call the layer again."""
    if not t.builds_graph and KERAS_INPUT in marks_of(*args.values()):
        t.layers_applied.append(LayerApplied(layer, args, result))
    return result


def applied(
    t: Tracer,
    args: Arguments,
    run: Callable[[Arguments], Value],
    *,
    knows_shape: bool = False,
    is_bare: bool = False,
) -> Value:
    """Run a layer's code as Keras does.

    `knows_shape`: Keras 3 need not run it to build a model. `is_bare`: no base class may know that.
    """
    if t.dialect.keras_runs_eagerly or t.builds_graph:
        return run(args)
    is_symbolic = KERAS_INPUT in marks_of(*args.values())
    is_put_off = knows_shape and not t.dialect.keras2
    traced = functions.new_trace(t, "keras", args.site, certain=is_symbolic and not is_put_off)
    is_exact = is_symbolic and is_bare and not knows_shape
    result = functions.trace(t, traced, lambda: run(functions.as_arguments(t, args, not is_exact)))
    for tensor in (each for each in leaves(result) if isinstance(each, Tensor) and is_symbolic):
        tensor.marks |= {KERAS_INPUT}
        if tensor.op == "argument":  # it has no value, so its open sizes stay open
            tensor.shape = type_of(tensor.link[0]).shape
    return result
