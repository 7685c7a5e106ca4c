"""The types of a recorded call's results, and what it demands of its arguments."""

from __future__ import annotations

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import type_of
from loopfix.facts.marks import PROBED
from loopfix.facts.queries import (
    blurred,
    const_of,
    exact_items,
    is_none,
    is_symbolic,
    is_tensor,
    marks_of,
    tensors_in,
)
from loopfix.facts.shared import Shared
from loopfix.facts.types import DYNAMIC, Parts, Type, is_fixed
from loopfix.facts.values import NONE, Const, Seq, Tensor, Unknown, Value
from loopfix.interpreter.heap import MOST_ITEMS
from loopfix.models import python_uses, tensor_syntax
from loopfix.models.tracer import Tracer
from loopfix.models.types import as_built, operands_of
from loopfix.specs.infer import basic, promoted
from loopfix.specs.record import Gives, Spec

_POLICY_SET = "policy set"  # the slot that is there once Keras may have another dtype than float32
_FORMAT_SET = "format set"  # and once images may have their channels first
_MIXED = {"mixed_float16": "float16", "mixed_bfloat16": "bfloat16"}


def note_policy(t: Tracer, args: Arguments) -> None:
    setting = const_of(args.first())
    if setting == "channels_first" or setting is None:
        t.heap.write(t.graph_state, _FORMAT_SET, NONE)
    is_usual = setting in ("float32", "channels_last") or type(setting) is float
    if not is_usual or (setting == "float32" and not has_default_policy(t)):
        is_first = has_default_policy(t) and not t.recorder
        mixed = _MIXED.get(setting) if is_first and isinstance(setting, str) else None
        t.heap.write(t.graph_state, _POLICY_SET, Const((mixed, t.now)))


def mixed_float(t: Tracer, layer_born: int | None = None) -> str | None:
    """What a layer computes in under mixed precision, which leaves Keras's ops as they are."""
    dtype, since = const_of(t.graph_state.slots.get(_POLICY_SET), (None, 0))
    return dtype if layer_born is None or layer_born > since else None


def has_default_policy(t: Tracer) -> bool:
    return _POLICY_SET not in t.graph_state.slots


def has_default_format(t: Tracer) -> bool:
    return _FORMAT_SET not in t.graph_state.slots


def type_of_result(t: Tracer, spec: Spec, args: Arguments) -> Type:
    if not spec.infer:
        return Type()
    dtype, shape = _in_effect(t, spec, spec.infer(operands_of(args, t.ctx)))
    if not spec.agree:
        return Type(dtype, shape)
    dtypes = {type_of(each).dtype for each in agreeing(spec, args) if is_tensor(each)}
    return Type(None if len(dtypes - {None}) > 1 else dtype, shape)


def _in_effect(t: Tracer, spec: Spec, typed: Type) -> Type:
    """The rules take Keras's settings to be the default ones."""
    is_usual = has_default_policy(t) or mixed_float(t)
    if Shared.POLICY in spec.reads and not is_usual and "float" in (typed.dtype or ""):
        typed = Type(None, typed.shape)
    return as_built(t, typed)


def agreeing(spec: Spec, args: Arguments) -> tuple[Value, ...]:
    values: list[Value] = []
    for parameter in spec.agree:
        value = args.get(parameter.lstrip("*")) or NONE
        values += (exact_items(value) or ()) if parameter[0] == "*" else [value]
    return tuple(value for value in values if not is_none(value))


def note_needs(t: Tracer, spec: Spec, args: Arguments) -> None:
    for parameter in spec.static:
        if t.ctx.traced:
            t.ctx.traced.needs_python |= marks_of(args.get(parameter) or NONE)
        if site := args.where(parameter):
            for tensor in tensors_in(args.get(parameter) or NONE):
                if python_uses.needs_value(t, "static", tensor, args.site, site):
                    return
    if spec.sized_by:
        _note_sizes(t, args.get(spec.sized_by) or NONE, args.site, args.where(spec.sized_by))
    if spec.gives is Gives.TENSOR or spec.gives is Gives.SAME_TENSOR:
        counts = spec.infer in (basic.counted, promoted.counted)
        for index, value in enumerate(args.positional if counts else args.positional[:1]):
            python_uses.note_size(t, value, args.site, args.written.get(index))
    for index, value in enumerate(args.positional[: spec.converts]):
        site = args.written.get(index)
        if not spec.folds:  # it converts a list of tensors too
            value = next(filter(is_symbolic, exact_items(value) or ()), value)
        if (
            site
            and is_tensor(value)
            and not (spec.folds and python_uses.may_fold(t, value))
            and python_uses.needs_value(t, "numpy", value, args.site, site)
        ):
            return


def _note_sizes(t: Tracer, shape: Value, call: Site, site: Site | None) -> None:
    written = [each.value for each in getattr(site and site.node, "elements", ())]
    for size, node in zip(exact_items(shape) or (), written, strict=False):
        python_uses.note_size(t, size, call, call.at(node))
    if not written:
        python_uses.note_shape(t, shape, call, site)


def parts(t: Tracer, spec: Spec, args: Arguments, tensor: Tensor) -> Seq:
    """The results of an op that has several, of which `tensor` becomes the first."""
    found = spec.parts(operands_of(args, t.ctx)) if spec.parts else Parts((Type(),), exact=False)
    if not 0 < len(found.types) < MOST_ITEMS:
        found = Parts((found.types[0] if len(set(found.types)) == 1 else Type(),), exact=False)
    results = [tensor, *(tensor.changed(born=t.tick()) for _ in found.types[1:])]
    for result, typed in zip(results, found.types, strict=True):
        result.dtype, result.shape = _in_effect(t, spec, typed)
    sequence = Seq(found.kind, results, t.tick(), found.exact)
    sequence.fields = found.fields
    return sequence


def sizes(t: Tracer, shape: Tensor) -> Seq:
    """A Python integer for each fixed dimension, and a tensor for each other."""

    def item(size: int | None) -> Value:
        if size == DYNAMIC:
            return shape.changed(born=t.tick(), dtype="int32", shape=(), sizes=(DYNAMIC,))
        if is_fixed(size):
            return tensor_syntax.static_size(size)
        return Unknown(blurred(shape.marks) | {PROBED})

    is_exact = shape.sizes is not None
    return Seq(
        "tuple", map(item, (None,) if shape.sizes is None else shape.sizes), t.tick(), is_exact
    )
