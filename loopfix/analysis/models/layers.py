"""Keras and TF1 layers, cells, models, optimizers and initializers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopfix.analysis import api, attributes, calls, modules, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.heap import present
from loopfix.analysis.models import collections, functions, ops, scopes, variables
from loopfix.analysis.operators import truth
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    RANDOM,
    STATEFUL,
    UNKNOWN,
    Class,
    Const,
    Function,
    Handle,
    Instance,
    Seq,
    Symbol,
    Unknown,
    Value,
    leaves,
    tensors_in,
)

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model

_KERAS_BASES = ("keras.Layer", "keras.Model", "keras.Sequential", "keras.layers.")
_TF1_BASES = ("tf.nn.rnn_cell.", "tf.layers.")
_LAYER_FUNCTIONS = ("tf.layers.", "tf.contrib.layers.", "tf.contrib.slim.")
_DRIVERS = frozenset(
    ["compile", "fit", "predict", "evaluate", "train_on_batch", "predict_on_batch"]
)
_REUSE = ("reuse",)
_COMPILED = ("compiled",)  # the slot of a model's losses and metrics
_TRAINING = frozenset(["minimize", "apply_gradients", "apply", "compute_gradients"])
_STATEFUL = frozenset([STATEFUL])


def is_keras(cls: Class) -> bool:
    return any(base.startswith(_KERAS_BASES) for base in cls.foreign_bases())


def is_layer(cls: Class) -> bool:
    return is_keras(cls) or any(base.startswith(_TF1_BASES) for base in cls.foreign_bases())


def construct(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    """Make one of the library's own objects, or apply one of TF1's layer functions."""
    name = symbol.name
    if name.startswith(_LAYER_FUNCTIONS) and name.islower() and tensors_in(args.first()):
        return _apply(t, args)
    if name.startswith("keras.applications.") and name.rpartition(".")[2][0].isupper():
        return variables.make_owner(t, symbol, args, api.Maker("layer"))
    kind = _kind_of(name)
    if not kind:
        return None
    handle = Handle(kind, args.site, t.ctx, t.tick())
    handle.name, handle.parts, handle.keywords = name, tuple(args.values()), set(args.keywords)
    if name in api.WRAPPERS:
        variables.adopt(t, handle, args.started)
    elif name == "keras.Model" and (
        inputs := tensors_in(args.keywords.get("inputs", args.first()))
    ):
        variables.adopt(t, handle, min(tensor.born for tensor in inputs))
    return handle


def _kind_of(name: str) -> str:
    last = name.rpartition(".")[2]
    if ".initializers." in name or (name.endswith("_initializer") and name not in api.EFFECT_OPS):
        return "initializer"
    if name.startswith("tf.train.") and last.endswith("Optimizer"):
        return "optimizer"
    if name == "tf.GradientTape":
        return "tape"
    is_class = (
        name.startswith(("keras.layers.", "keras.losses.", *_TF1_BASES)) and last[0].isupper()
    )
    return "layer" if is_class or name in api.WRAPPERS or name == "keras.Model" else ""


def _apply(t: Tracer, args: Arguments, *more: Value) -> Value:
    for loop in t.ctx.loops:
        loop.differs |= not more  # a layer function makes variables of its own
    return tensors.make(
        t,
        "layer",
        args.site,
        [*ops.operands_of(args), *more],
        kind="nest",
        marks=_STATEFUL | {RANDOM},
    )


def build(t: Tracer, layer: Instance, args: Arguments) -> None:
    """Keras calls `build` before the first `call`, outside the function being traced."""
    if truth(present(layer.slots.get("built", NONE))) is not False:
        return
    if method := modules.class_member(t, layer.cls.lineage(), "build"):
        started = t.now
        with t.within(t.ctx._replace(lifted=t.ctx.lifted or t.mode != "graph")):
            calls.call_back(t, method, Arguments(args.site, [layer], more_positional=True), None)
        variables.adopt(t, layer, started)
    t.heap.write(layer, "built", Const(True))


def call_instance(t: Tracer, layer: Instance, args: Arguments, name: str = "call") -> Value:
    inside = t.ctx
    if not is_keras(layer.cls):  # a TF1 layer reuses its variables from its second call on
        inside = scopes.entered(
            t, inside, UNKNOWN, None, layer.slots.get(_REUSE) or layer.slots.get("built", NONE)
        )
    with t.within(inside):
        build(t, layer, args)
        method = modules.class_member(t, layer.cls.lineage(), name)
        if not method:
            return _apply(t, args, NONE)

        def run() -> Value:
            given = functions.as_arguments(t, args, False) if starts_trace else args
            return calls.call_back(
                t, method, given.after((layer,), {}), _converts(t, layer.cls, name)
            )

        starts_trace = (
            is_keras(layer.cls) and t.mode == "eager" and not t.dialect.keras_runs_eagerly
        )
        if not starts_trace:
            return run()
        is_symbolic = any(tensor.op == "Input" for tensor in tensors_in(args.first()))
        return functions.trace(t, "keras", args.site, run, certain=is_symbolic)


def _converts(t: Tracer, cls: Class, method: str) -> bool | None:
    """Whether AutoGraph converts a layer's method. For `call` that depends on the Keras version."""
    if method != "call":
        return False
    bases = [base.path for base in cls.lineage() if isinstance(base, Symbol)]
    is_keras3 = any(path.startswith("keras.") for path in bases) and not t.dialect.keras2
    by_keras = t.ctx.traced and t.ctx.traced.kind == "keras" and t.ctx.traced.certain
    return False if is_keras3 and by_keras and t.mode == "function" else t.ctx.converted or None


def _drive(t: Tracer, model: Instance | Handle, name: str, args: Arguments) -> Value:
    """`fit`, `predict` and their like trace the model."""

    def run() -> Value:
        given = Arguments(args.site, [tensors.fed(t, "batch", args.site)])
        trains = name in ("fit", "train_on_batch")
        if (
            trains
            and isinstance(model, Instance)
            and modules.class_member(t, model.cls.lineage(), "train_step")
        ):
            return call_instance(t, model, given, "train_step")
        output = calls.call_back(t, model, given, None)
        for score in leaves(model.slots.get(_COMPILED, NONE)):
            if isinstance(score, Function) and "predict" not in name:
                pair: list[Value] = [tensors.fed(t, "batch", args.site) for _ in range(2)]
                calls.call_back(t, score, Arguments(args.site, pair), None)
        return output

    if name == "compile":
        t.heap.write(model, _COMPILED, Seq("list", args.values(), t.tick()))
    elif not t.dialect.keras_runs_eagerly and not t.dialect.functions_run_eagerly:
        functions.trace(t, "keras", args.site, run)
    return Unknown(frozenset(t.ctx.loops))


def note_reuse(t: Tracer, layer: Value, args: Arguments) -> None:
    """A TF1 layer or cell is told to reuse its variables when it is constructed."""
    reuse = args.keywords.get("_reuse") or args.get("reuse")
    if isinstance(layer, Instance) and reuse and truth(reuse) is not False:
        t.heap.write(layer, _REUSE, reuse)


def call_inherited(
    t: Tracer, receiver: Instance | Class, name: str, args: Arguments
) -> Value | None:
    """A method that a project's class gets from a base outside the project."""
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    if name == "__init__" and "?" not in cls.foreign_bases():
        note_reuse(t, receiver if isinstance(receiver, Instance) else args.first(), args)
        return NONE
    if not isinstance(receiver, Instance) or not is_layer(cls):
        return None
    if name in ("__call__", "apply"):
        return call_instance(t, receiver, args)
    if name in ("add_weight", "add_variable"):
        return variables.add_weight(t, args)
    if name == "build":
        t.heap.write(receiver, "built", Const(True))
        return NONE
    if name in ("add_loss", "add_update"):
        return collections.add_to_layer(
            t, receiver, "losses" if "loss" in name else "updates", args.first(), args
        )
    return _drive(t, receiver, name, args) if name in _DRIVERS else None


def call_handle(t: Tracer, handle: Handle, name: str, args: Arguments) -> Value | None:
    handle.is_called = True
    if handle.kind == "initializer":
        return ops.call_initializer(t, handle, args) if name == "__call__" else None
    if handle.kind == "optimizer" and name in _TRAINING:
        handle.used_on = frozenset(ops.train(args)) or None
        return tensors.make(
            t, name, args.site, args.values(), kind="op", args=args, marks=_STATEFUL
        )
    if handle.kind == "layer" and name == "add":
        handle.parts += (args.first(),)
        return NONE
    if handle.kind == "layer" and name in _DRIVERS:
        return _drive(t, handle, name, args)
    if handle.kind in ("layer", "metric") and name in (
        "__call__",
        "apply",
        "update_state",
        "result",
    ):
        shape = tensors.describe(args.first())[2]
        handle.used_on = shape[-1] if shape else None
        if handle.name.endswith("BatchNormalization") and "trainable" not in handle.keywords:
            layer = handle if handle.name.startswith("keras") else None
            collections.batch_norm(t, args, args.keywords.get("training"), layer)
        return _apply(t, args, NONE, *_call_parts(t, handle, args))
    return Unknown(calls.result_marks(args.values()))


def _call_parts(t: Tracer, wrapper: Handle, args: Arguments) -> list[Value]:
    """Call the project's own layers and cells that a wrapper holds."""
    if wrapper.name == "keras.layers.Lambda" and wrapper.parts:
        return [
            calls.call_back(
                t,
                wrapper.parts[0],
                Arguments(args.site, args.positional[:1], more_keywords=True),
                None,
            )
        ]
    if wrapper.name not in api.WRAPPERS:
        return []
    results = []
    for part in (leaf for value in wrapper.parts for leaf in leaves(value)):
        is_cell = isinstance(part, Instance) and (
            is_layer(part.cls) or modules.class_member(t, part.cls.lineage(), "__call__")
        )
        is_embedding = isinstance(part, Function) and wrapper.name.startswith("tf.seq2seq.")
        if is_cell or is_embedding or (isinstance(part, Handle) and part.kind == "layer"):
            given = [_apply(t, args, NONE) for _ in args.positional[:2]]
            if wrapper.name == "keras.layers.RNN":
                given = given[:1] * 2
            results.append(calls.call_back(t, part, Arguments(args.site, given), None))
        elif isinstance(part, Instance) and wrapper.name.endswith("Decoder"):
            for hook in ("sample", "next_inputs"):
                method = attributes.get(t, part, hook, args.site)
                calls.call_back(t, method, Arguments(args.site, more_positional=True))
    return results


def _input(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return tensors.fed(t, "Input", args.site)


MODELS: dict[str, Model] = {"keras.Input": _input, "keras.layers.Input": _input}
