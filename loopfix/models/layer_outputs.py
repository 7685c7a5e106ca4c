"""The dtype and shape of what the library's layers, wrappers and losses give."""

from __future__ import annotations

import re

from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import dtype_named, kind_of, type_of
from loopfix.facts.queries import const_of, is_none, is_tensor
from loopfix.facts.types import Type
from loopfix.facts.values import Handle, Symbol, Tensor, Value
from loopfix.models import keras_models, subclasses, tensors, typed_calls
from loopfix.models.tracer import Tracer
from loopfix.models.types import operand_of, operands_of
from loopfix.specs import layer_types, lookup


def of_call(t: Tracer, handle: Handle, args: Arguments, inner: list[Value]) -> Tensor:
    """What a call of the object gives. `inner` is what the parts that it holds gave."""
    output = typed(
        t, handle.name, handle.args, subclasses.output(t, args, *inner), args, handle.born
    )
    is_reset = any(isinstance(name, str) and name != "trainable" for name in handle.slots)
    if is_reset:  # an option has been set anew
        output.dtype = output.shape = None
    if handle.name.startswith("keras.losses.") and not handle.option("reduction") and not is_reset:
        output.kind, output.dtype, output.shape = "tensor", _loss_dtype(t, handle, args), ()
    elif handle.name == "keras.Sequential" and inner:
        hand_on(output, inner[-1])
    elif known := keras_models.output_type(t, handle, args) or _of_wrapper(handle, args, inner):
        output.kind = "tensor"
        tensors.give_type(output, known)
        if handle.name == "keras.Model" and handle.args:
            _keep_floating(output, keras_models.outputs_of(handle.args))
    return output


def typed(
    t: Tracer, name: str, options: Arguments | None, output: Tensor, args: Arguments, born: int = 0
) -> Tensor:
    """Give a layer's result its type, where that is known."""
    output.call = name
    asks_more = any(key.startswith("return_") for key in args.keywords) or args.more_keywords
    if options and not asks_more and layer_types.gives_one_tensor(name, operands_of(options)):
        dtype, shape = layer_types.output_of(name, operands_of(options), operand_of(args.first()))
        if not _keeps_type(options.get("activation")):
            dtype = shape = None
        rows = type_of(args.first()).shape if t.ctx.batch and is_tensor(args.first()) else None
        if shape and rows and shape[0] is None:  # no layer changes the batch
            shape = (rows[0], *shape[1:])
        if not typed_calls.has_default_format(t) and re.search(r"\dD", name):
            shape = None
        is_default = t.keras_float and typed_calls.has_default_policy(t)
        dtype = dtype if is_default else None
        if born and lookup.gives_float(name) and (mixed := typed_calls.mixed_float(t, born)):
            dtype = dtype_named(options.get("dtype")) if options.get("dtype") else mixed
        output.kind = "tensor"
        tensors.give_type(output, Type(dtype, shape))
    return output


def hand_on(given: Value, source: Value) -> None:
    if isinstance(given, Tensor) and kind_of(source) == "tensor":
        given.kind = "tensor"
        tensors.give_type(given, type_of(source))
        _keep_floating(given, source)


def _keeps_type(activation: Value | None) -> bool:
    """One that is not known may well change the width, as a gate or a maxout does."""
    if isinstance(activation, (Handle, Symbol)):
        return layer_types.keeps_type(activation.name)
    name = const_of(activation)
    return is_none(activation) or layer_types.keeps_type(f"keras.activations.{name}")


def _loss_dtype(t: Tracer, loss: Handle, args: Arguments) -> str | None:
    """Keras 3 computes in the loss's own dtype, and Keras 2 in that of the predictions."""
    is_default = typed_calls.has_default_policy(t) and not loss.option("dtype")
    predicted = type_of(args.keywords.get("y_pred") or args.second()).dtype
    is_keras3 = t.dialect.is_keras3
    return t.keras_float if is_default and (is_keras3 or predicted == "float32") else None


def _of_wrapper(wrapper: Handle, args: Arguments, inner: list[Value]) -> Type | None:
    """The type of what a wrapper gives, where that is one tensor."""
    shape = type_of(args.first()).shape or ()
    dtype, row = type_of(inner[0]) if inner and is_tensor(inner[0]) else Type()
    if not row or len(shape) < 3:
        return None
    if wrapper.name == "keras.layers.TimeDistributed":
        return Type(dtype, (*shape[:2], *row[1:]))
    is_joined = wrapper.name == "keras.layers.Bidirectional" and not wrapper.option("merge_mode")
    return Type(dtype, (*row[:-1], None)) if is_joined else None


def _keep_floating(result: Tensor, last: Value) -> None:
    """A model whose last layer gives floats does too."""
    if isinstance(last, Tensor) and last.op == "layer" and lookup.gives_float(last.call):
        result.call = last.call
