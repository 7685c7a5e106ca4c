"""The project's own layers, cells and models: what they inherit, and how Keras calls them."""

from __future__ import annotations

from collections.abc import Hashable

from loopfix.facts.arguments import Arguments
from loopfix.facts.queries import is_none, leaves, tensors_in
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role, Term
from loopfix.facts.values import (
    NONE,
    RANDOM,
    STATEFUL,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Function,
    Handle,
    Instance,
    Parameter,
    Plain,
    Seq,
    Symbol,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter import binding, havoc, modules
from loopfix.interpreter.heap import present
from loopfix.interpreter.operators import truth
from loopfix.models import functions, graph_collections, scopes, tensors, variables
from loopfix.models.tracer import Tracer
from loopfix.specs import makers
from loopfix.specs.generated import names_in

DRIVERS = frozenset(["compile", "fit", "predict", "evaluate", "train_on_batch", "predict_on_batch"])
READERS = frozenset(["get_weights", "count_params", "summary", "compute_output_shape"])
# Slots that are no attributes.
_REUSE, _COMPILED, _INITIALIZED = ("reuse",), ("compiled",), ("initialized",)


def is_keras(cls: Class) -> bool:
    return any(base.startswith(makers.KERAS_BASES) for base in cls.foreign_bases())


def is_layer(cls: Class) -> bool:
    return is_keras(cls) or any(base.startswith(makers.TF1_BASES) for base in cls.foreign_bases())


def output(t: Tracer, args: Arguments, *more: Value) -> Value:
    """What a layer gives."""
    tensors.note_started(t)
    t.notes.reads([Shared.SEED])  # its first call draws its weights
    if t.mode == "graph" and ("variable", None, "bias") not in t.graph_state.slots:
        for name in sorted(makers.LAYER_VARIABLES):
            variables.note_name(t, None, name)
    data = [value for key, value in args.bound().items() if key not in ("name", "seed", "dtype")]
    marks = frozenset([STATEFUL, RANDOM])
    return tensors.make(t, "layer", args.site, [*data, *more], kind="nest", marks=marks)


def _build(t: Tracer, layer: Instance, args: Arguments) -> None:
    """Keras calls `build` before the first `call`, outside the function being traced."""
    if truth(present(layer.slots.get("built", NONE))) is not False:
        return
    if method := modules.class_member(t, layer.cls.lineage(), "build"):
        started = t.now
        with t.within(t.ctx._replace(lifted=t.ctx.lifted or t.mode != "graph")):
            t.call_back(method, Arguments(args.site, [layer], more_positional=True), None)
        variables.adopt(t, layer, started)
    t.heap.write(layer, "built", Const(True))


def call(t: Tracer, layer: Instance, args: Arguments, name: str = "call") -> Value:
    inside = t.ctx
    if not is_keras(layer.cls):  # a TF1 layer reuses its variables from its second call on
        reuse = layer.slots.get(_REUSE) or layer.slots.get("built", NONE)
        inside = scopes.entered(t, inside, UNKNOWN, None, reuse)
    method = modules.class_member(t, layer.cls.lineage(), name)
    args, training = _with_training(t, method, args.after((layer,), {}))
    with t.within(inside._replace(training=training)):
        _build(t, layer, args)
        if not method:
            havoc.havoc(t, args.site, [layer])
            return output(t, args)

        def run() -> Value:
            given = functions.as_arguments(t, args, False) if starts_trace else args
            return t.call_back(method, given, _converts(t, layer.cls, name))

        is_traced = is_keras(layer.cls) and not t.dialect.keras_runs_eagerly
        starts_trace = is_traced and t.mode == "eager"
        if not starts_trace:
            return run()
        inputs = args.positional[1] if len(args.positional) > 1 else UNKNOWN
        is_symbolic = any(tensor.op == "Input" for tensor in tensors_in(inputs))
        traced = functions.new_trace(t, "keras", args.site, certain=is_symbolic)
        return functions.trace(t, traced, run)


def _with_training(
    t: Tracer, method: Value | None, args: Arguments
) -> tuple[Arguments, Value | None]:
    """Keras hands `training` from each layer down to those that it calls."""
    while isinstance(method, Decorated):
        method = method.callee
    if not isinstance(method, Function):
        return args, t.ctx.training
    given = binding.argument_for(method, args, "training")
    training = given or (Parameter() if args.more_keywords else t.ctx.training)
    signature = method.signature
    takes_it = "training" in (*signature.positional, *signature.keyword_only)
    if not takes_it and not signature.double_star:
        args.keywords.pop("training", None)
    elif not given and "training" not in signature.positional[: len(args.positional)]:
        default = method.defaults.get("training")
        training = training or (None if is_none(default) else default)
        args.keywords.update({"training": training} if training else {})
    return args, training


def _converts(t: Tracer, cls: Class, method: str) -> bool | None:
    """Whether AutoGraph converts a layer's method. For `call` that depends on the Keras version."""
    if method != "call":
        return False
    bases = [base.path for base in cls.lineage() if isinstance(base, Symbol)]
    is_keras3 = any(path.startswith("keras.") for path in bases) and not t.dialect.keras2
    by_keras = t.ctx.traced and t.ctx.traced.kind == "keras" and t.ctx.traced.certain
    return False if is_keras3 and by_keras and t.mode == "function" else t.ctx.converted or None


def drive(t: Tracer, model: Instance | Handle, name: str, args: Arguments) -> Value:
    """`fit`, `predict` and their like trace the model."""
    trains = name in ("fit", "train_on_batch")

    def run() -> Value:
        given = Arguments(args.site, [tensors.fed(t, "batch", args.site)])
        lineage = model.cls.lineage() if isinstance(model, Instance) else []
        if (
            trains
            and isinstance(model, Instance)
            and modules.class_member(t, lineage, "train_step")
        ):
            return call(t, model, given, "train_step")
        with t.within(t.ctx._replace(training=Const(trains))):
            result = t.call_back(model, given, None)
        for score in leaves(model.slots.get(_COMPILED, NONE)):
            if isinstance(score, Function) and "predict" not in name:
                pair: list[Value] = [tensors.fed(t, "batch", args.site) for _ in range(2)]
                t.notes.observe(t.call_back(score, Arguments(args.site, pair), None))
        return result

    if name == "compile":
        t.heap.write(model, _COMPILED, Seq("list", args.values(), t.tick()))
        return NONE
    t.notes.reads([Shared.SEED])
    t.notes.writes([Shared.OBJECTS])
    if t.dialect.keras_runs_eagerly or functions.may_run_eagerly(t):
        havoc.havoc(t, args.site, [model])
    else:
        functions.trace(t, functions.new_trace(t, "keras", args.site), run)
    havoc.havoc(t, args.site, args.values())
    return Unknown(frozenset(t.ctx.loops))


def read(t: Tracer, name: str) -> Value:
    t.notes.reads([Shared.OBJECTS])
    if name != "summary":
        t.notes.is_a(Role.PURE)
    data = Plain("data", frozenset([STATEFUL, *t.ctx.loops]))
    t.notes.is_fresh(data)
    return data


def call_inherited(
    t: Tracer, receiver: Instance | Class, name: str, args: Arguments
) -> Value | None:
    """A method that a project's class gets from a base outside the project."""
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    bases = cls.foreign_bases()
    if name == "__init__" and all(
        base.startswith(("tf.", "keras.", "builtins.")) for base in bases
    ):
        initialize(t, receiver if isinstance(receiver, Instance) else args.first(), args)
        return NONE
    if not isinstance(receiver, Instance) or not is_layer(cls):
        return None
    if name in ("__call__", "apply"):
        t.notes.is_a(Role.PURE)
        return call(t, receiver, args)
    if name in ("add_weight", "add_variable"):
        return variables.add_weight(t, args)
    if name == "build":
        t.heap.write(receiver, "built", Const(True))
        return NONE
    if name in ("add_loss", "add_update"):
        held_in = "losses" if "loss" in name else "updates"
        return graph_collections.add_to_layer(t, receiver, held_in, args.first(), args)
    if name in READERS:
        return read(t, name)
    return drive(t, receiver, name, args) if name in DRIVERS else None


def initialize(t: Tracer, instance: Value, args: Arguments) -> None:
    """The `__init__` of a library's base class."""
    t.notes.is_a(Role.PURE)
    if not isinstance(instance, Instance):
        return
    t.heap.write(instance, _INITIALIZED, Const(True))
    reuse = args.keywords.get("_reuse") or args.get("reuse")
    if reuse and truth(reuse) is not False:
        t.heap.write(instance, _REUSE, reuse)
    if instance.term:
        given = [value for value in args.positional if value is not instance]
        for key, value in [*enumerate(given), *args.keywords.items()]:
            instance.term.parts[f"option {key}"] = t.notes.term(value) or instance.term


def note_config(t: Tracer, instance: Instance, args: Arguments) -> None:
    """Keras saves a layer as the arguments of its `__init__`, by their names."""
    initializer = modules.class_member(t, instance.cls.lineage(), "__init__")
    if instance.term and is_keras(instance.cls):
        names = initializer.signature.positional[1:] if isinstance(initializer, Function) else ()
        instance.term.parts["config"] = Term.literal(names)


def check_attribute(t: Tracer, instance: Instance, name: Hashable, value: Value) -> None:
    """For a proof: the ways in which a layer or module refuses a new variable."""
    if not isinstance(value, Variable | Handle | Instance):
        return
    bases = [base for base in instance.cls.foreign_bases() if base.startswith(("tf.", "keras."))]
    if bases and name in names_in("layer_attributes"):
        t.notes.fails(f"`{name}` is an attribute of the base class")
    elif not makers.BARE_BASES.issuperset(bases) and name in names_in("attributes_of_some_layer"):
        t.notes.doubts(f"`{name}` may be an attribute of the base class")
    if is_keras(instance.cls) and _INITIALIZED not in instance.slots and instance.is_complete:
        t.notes.fails(f"`{name}` would be set before the base class's `__init__` has run")
