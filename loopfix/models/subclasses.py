"""The project's own layers, cells and models: what they inherit, and how Keras calls them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import type_of
from loopfix.facts.marks import RANDOM, STATEFUL
from loopfix.facts.queries import is_none, is_tensor, marks_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role, Term
from loopfix.facts.types import Shape
from loopfix.facts.values import (
    NONE,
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
    Tensor,
    Value,
    Variable,
)
from loopfix.interpreter import binding, havoc, modules
from loopfix.interpreter.heap import present
from loopfix.interpreter.operators import truth
from loopfix.models import (
    graph_collections,
    keras_inputs,
    keras_parts,
    scopes,
    state,
    tensor_syntax,
    tensors,
    typed_calls,
    variables,
)
from loopfix.models.tracer import Tracer
from loopfix.specs import makers
from loopfix.specs.generated import names_in
from loopfix.specs.operands import doubted

READERS = frozenset(["get_weights", "count_params", "summary", "compute_output_shape"])
# Slots that are no attributes.
_REUSE, _INITIALIZED, _DTYPE = ("reuse",), ("initialized",), ("dtype",)
NAME = ("name",)
_INNER = ("inner",)  # the model that its base class has put together
_SHAPE_METHODS = ("compute_output_shape", "compute_output_spec")


def is_keras(cls: Class) -> bool:
    return any(base.startswith(makers.KERAS_BASES) for base in cls.foreign_bases())


def is_layer(cls: Class) -> bool:
    return is_keras(cls) or any(base.startswith(makers.TF1_BASES) for base in cls.foreign_bases())


def output(t: Tracer, args: Arguments, *more: Value) -> Tensor:
    """What a layer gives."""
    tensors.note_started(t)
    t.notes.reads([Shared.SEED])  # its first call draws its weights
    if t.mode == "graph" and ("variable", None, "bias") not in t.graph_state.slots:
        for name in sorted(makers.LAYER_VARIABLES):
            variables.note_name(t, None, name)
    data = [value for key, value in args.bound().items() if key not in ("name", "seed", "dtype")]
    marks = frozenset([STATEFUL, RANDOM])
    return tensors.make(t, "layer", args.site, [*data, *more], kind="nest", marks=marks)


def build(t: Tracer, layer: Instance, site: Site, shape: Shape | None) -> None:
    """Keras calls `build` before the first `call`, outside the function being traced."""
    if truth(present(layer.slots.get("built", NONE))) is not False:
        return
    if method := modules.class_member(t, layer.cls.lineage(), "build"):
        started, given = t.now, Arguments(site, [layer], more_positional=True)
        takes_one = isinstance(method, Function) and len(method.signature.positional) == 2
        if shape and takes_one and not t.recorder:
            sizes = map(tensor_syntax.static_size, (None, *(doubted(shape) or ())[1:]))
            given = Arguments(site, [layer, Seq("shape", sizes, t.tick())])
        with t.within(t.ctx._replace(lifted=t.ctx.lifted or t.mode != "graph")):
            t.call_back(method, given, None)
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
        is_one = name == "call" and len(args.positional) == 2 and is_tensor(args.second())
        build(t, layer, args.site, type_of(args.second()).shape if is_one else None)
        if not method and (inner := layer.slots.get(_INNER)):
            return t.call_back(inner, replace(args, positional=args.positional[1:]), None)
        if not method:
            havoc.havoc(t, args.site, [layer])
            return output(t, args)

        def run(given: Arguments) -> Value:
            given = _cast(t, layer, given) if is_keras(layer.cls) and name == "call" else given
            is_unseen = given.more_positional and len(given.positional) == 1 and not given.unplaced
            if is_keras(layer.cls) and is_unseen:  # a caller that is out of sight gives tensors
                given = replace(given, positional=[layer, tensors.fed(t, "argument", args.site)])
            if name in layer.slots:  # its own, such as the same method in a `tf.function`
                own = replace(given, positional=given.positional[1:], written={})
                return t.call_back(t.read_slot(layer, name), own, None)
            return t.call_back(method, given, converts(t, layer.cls, name))

        if not is_keras(layer.cls):
            return run(args)
        lineage = layer.cls.lineage()
        knows_shape = any(modules.class_member(t, lineage, each) for each in _SHAPE_METHODS)
        is_bare = makers.BARE_BASES.issuperset(layer.cls.foreign_bases())
        return keras_inputs.applied(t, args, run, knows_shape=knows_shape, is_bare=is_bare)


def float_of(t: Tracer, layer: Instance) -> str | None:
    """What it computes in."""
    return (
        t.keras_float if typed_calls.has_default_policy(t) and _DTYPE not in layer.slots else None
    )


def mixed_float_of(t: Tracer, layer: Instance) -> str | None:
    is_plain = not layer.slots.keys() & {_DTYPE, "autocast", "dtype_policy"} and t.dialect.is_keras3
    return typed_calls.mixed_float(t, layer.born) if is_plain else None


def _cast(t: Tracer, layer: Instance, args: Arguments) -> Arguments:
    """A layer casts its floating inputs to its own dtype."""
    own, mixed = float_of(t, layer), mixed_float_of(t, layer)

    def cast(value: Value) -> Value:
        if isinstance(value, Seq) and any(cast(e) is not e for e in value.items.values):
            return value.like(map(cast, value.items.values), t.tick())
        dtype = type_of(value).dtype if isinstance(value, (Tensor, Plain)) else None
        stays = not dtype or "float" not in dtype or dtype == own
        return value if stays or isinstance(value, Variable) else value.changed(dtype=mixed)

    given = args.after((), {})
    given.positional = list(map(cast, args.positional))
    given.keywords = {key: cast(value) for key, value in args.keywords.items()}
    return given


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


def converts(t: Tracer, cls: Class, method: str) -> bool | None:
    """Whether AutoGraph converts a layer's method. For `call` that depends on the Keras version."""
    if method != "call":
        return False
    bases = [base.path for base in cls.lineage() if isinstance(base, Symbol)]
    # Up to TensorFlow 2.15 `tf.keras` converts it, so there only a whole program counts.
    is_current = not t.ctx.assumed and not t.dialect.only_tf1 and not t.dialect.graph
    is_keras3 = not t.dialect.keras2 and any(
        path.startswith("keras.") or (is_current and path.startswith("tensorflow.keras."))
        for path in bases
    )
    is_traced = t.ctx.traced and t.ctx.traced.certain and t.mode == "function"
    return False if is_keras3 and is_traced else t.ctx.converted or None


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
    if not bases and any(getattr(each, "is_dataclass", False) for each in cls.lineage()):
        return None  # it is a generated method, and may set any field
    if name == "__init__" and all(
        base.startswith(("tf.", "keras.", "builtins.")) for base in bases
    ):
        initialize(t, receiver if isinstance(receiver, Instance) else args.first(), args)
        return NONE
    is_metric = any(base.startswith("keras.metrics.") for base in bases)
    if is_metric and name in ("add_weight", "add_variable"):
        return variables.add_weight(t, args, None)
    if not isinstance(receiver, Instance) or not is_layer(cls):
        return None
    if name in ("__call__", "apply"):
        t.notes.is_a(Role.PURE)
        return keras_inputs.noted(t, receiver, args, call(t, receiver, args))
    if name in ("add_weight", "add_variable"):
        return variables.add_weight(t, args, float_of(t, receiver))
    if name == "build":
        t.heap.write(receiver, "built", Const(True))
        variables.note_all_built(t, [receiver])
        return NONE
    if name in ("add_loss", "add_update"):
        held_in = "losses" if "loss" in name else "updates"
        state.note_effect(t, marks_of(args.first()))
        return graph_collections.add_to_layer(t, receiver, held_in, args.first(), args)
    return read(t, name) if name in READERS else None


def initialize(t: Tracer, instance: Value, args: Arguments) -> None:
    """The `__init__` of a library's base class."""
    t.notes.is_a(Role.PURE)
    if not isinstance(instance, Instance):
        return
    t.heap.write(instance, _INITIALIZED, Const(True))
    given = replace(args, positional=[each for each in args.positional if each is not instance])
    is_assembled = given.positional or given.keywords.keys() & {"layers", "inputs"}
    bases = [
        each for each in instance.cls.foreign_bases() if each in ("keras.Model", "keras.Sequential")
    ]
    if bases and is_assembled and not t.recorder:
        t.heap.write(instance, _INNER, t.call(t.symbol(bases[0]), given))
    if "name" in args.keywords and not t.recorder:
        t.heap.write(instance, NAME, args.keywords["name"])
    if args.keywords.keys() & {"dtype", "autocast"} or args.more_keywords:
        t.heap.write(instance, _DTYPE, NONE)
    reuse = args.keywords.get("_reuse") or args.get("reuse")
    if reuse and truth(reuse) is not False:
        t.heap.write(instance, _REUSE, reuse)
    if instance.term and args.more_keywords and not t.ctx.assumed:
        instance.term.parts["option dtype"] = Term("unknown")
    if instance.term:
        for key, value in [*enumerate(given.positional), *args.keywords.items()]:
            instance.term.parts[f"option {key}"] = t.notes.term(value) or instance.term


def note_config(t: Tracer, instance: Instance, args: Arguments) -> None:
    """Keras saves a layer as the arguments of its `__init__`, by their names."""
    initializer = modules.class_member(t, instance.cls.lineage(), "__init__")
    instance.args = args
    if not t.recorder:
        keras_parts.note_parts(t, instance)
    if instance.term and is_keras(instance.cls):
        names = initializer.signature.positional[1:] if isinstance(initializer, Function) else ()
        instance.term.parts["config"] = Term.literal(names)


def check_attribute(t: Tracer, instance: Instance, name: Hashable, value: Value) -> None:
    """For a proof: the ways in which a layer or module refuses a new variable."""
    if not isinstance(value, (Variable, Handle, Instance)):
        return
    bases = [base for base in instance.cls.foreign_bases() if base.startswith(("tf.", "keras."))]
    if bases and name in names_in("layer_attributes"):
        t.notes.fails(f"`{name}` is an attribute of the base class")
    elif not makers.BARE_BASES.issuperset(bases) and name in names_in("attributes_of_some_layer"):
        t.notes.doubts(f"`{name}` may be an attribute of the base class")
    if is_keras(instance.cls) and _INITIALIZED not in instance.slots and instance.is_complete:
        t.notes.fails(f"`{name}` would be set before the base class's `__init__` has run")
    if is_keras(instance.cls) and truth(instance.slots.get("built", NONE)) is not False:
        t.notes.doubts(f"`{name}` may come after its owner is built, which Keras 3 refuses")
