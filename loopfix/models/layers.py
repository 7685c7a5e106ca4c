"""The library's own layers, cells, metrics, optimizers, initializers and tapes."""

from __future__ import annotations

from functools import partial

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Frame
from loopfix.facts.conversion import dtype_named, type_of
from loopfix.facts.events import How, LoopInput, Maker
from loopfix.facts.keras_events import ModelMade
from loopfix.facts.marks import KERAS_INPUT, NO_MARKS, RANDOM
from loopfix.facts.queries import const_of, is_handle, is_none, leaves, marks_of, tensors_in
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role, Term
from loopfix.facts.types import Type
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Decorated,
    Function,
    Handle,
    HandleKind,
    Instance,
    Items,
    Partial,
    Seq,
    Symbol,
    Tensor,
    Value,
)
from loopfix.interpreter import attributes, havoc, modules
from loopfix.interpreter.operators import truth
from loopfix.models import (
    gradients,
    graph_collections,
    keras_cells,
    keras_inputs,
    keras_models,
    keras_steps,
    layer_outputs,
    library_cells,
    subclasses,
    tensors,
    updates,
    variables,
)
from loopfix.models.keras_models import parts_of
from loopfix.models.tracer import Model, Tracer
from loopfix.models.types import shape_given
from loopfix.specs import makers
from loopfix.specs.generated import names_in

_CODE = Function | Partial | Decorated | Instance
_TRAINING = frozenset(["minimize", "apply_gradients", "apply", "compute_gradients"])
_POPPED, _LAYERS = ("popped",), ("layers",)
_USES = frozenset(["__call__", "apply", "update_state", "result", "reset_state", "reset_states"])


def model_for(name: str) -> Model | None:
    """The model of a call that makes one of these objects, or that applies a TF1 layer."""
    last = name.rpartition(".")[2]
    if name in ("keras.Input", "keras.layers.Input"):
        return keras_inputs.new_input
    if _kind_of(name):
        return _construct
    if name.startswith(makers.LAYER_FUNCTIONS) and name.islower():
        return _layer_function
    if name.startswith("keras.applications.") and last[0].isupper():
        return lambda t, symbol, args: variables.make(t, symbol, args, Maker("layer"))
    return None


def _kind_of(name: str) -> HandleKind | None:
    last = name.rpartition(".")[2]
    if name in names_in("initializers"):
        return "initializer"
    if name.startswith("tf.train.") and last.endswith("Optimizer"):
        return "optimizer"
    if name == "tf.GradientTape":
        return "tape"
    prefixes = ("keras.layers.", "keras.losses.", *makers.TF1_BASES)
    is_layer = name.startswith(prefixes) and last[0].isupper()
    return "layer" if is_layer or name in makers.WRAPPERS or name == "keras.Model" else None


def _construct(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    name, kind = symbol.name, _kind_of(symbol.name) or "layer"
    handle = variables.new_handle(t, kind, symbol, args)
    t.notes.is_a(Role.PURE if kind == "initializer" else Role.OBJECT)
    if name.startswith("keras") and kind == "layer":
        t.notes.reads([Shared.POLICY])
        tensors.note_started(t)
    elif kind == "initializer" and name not in names_in("fixed_initializers"):
        t.notes.reads([Shared.SEED])
    if kind == "initializer" and ".v2." in symbol.path and t.mode == "graph":
        t.notes.doubts("TensorFlow 1.15 may not be able to call an initializer of `compat.v2`")
    if name in makers.WRAPPERS:
        variables.adopt(t, handle, args.started)
        if name == "keras.Sequential":
            _note_input(t, handle)
            keras_models.stack(t, handle, parts_of(handle), args)
        elif name == "keras.layers.RNN":
            t.opened.add(args.site.node)  # its loop is reached wherever the layer is called
            keras_cells.note_cell(t, handle)
        elif name == "keras.layers.Bidirectional":
            keras_cells.note_copied(t, handle)
        elif name.startswith("tf.seq2seq.") and isinstance(args.get("embedding"), Function):
            _embed_start(t, args)
    elif name == "keras.Model" and (
        inputs := tensors_in(args.keywords.get("inputs", args.first()))
    ):
        variables.adopt(t, handle, min(tensor.born for tensor in inputs))
        if t.recorder:  # whoever is handed the model is handed its layers
            t.heap.write(handle, _LAYERS, Seq("tuple", keras_models.layers_in(t, handle), t.tick()))
        t.emit(ModelMade(args.site, t.ctx, t.mode, handle, keras_models.outputs_of(args)))
    return handle


def _embed_start(t: Tracer, args: Arguments) -> None:
    """A decoder's helper embeds its start tokens at once, and all later ones in the loop."""
    made = t.recorder.log.variables if t.recorder else {}
    count = len(made)
    t.call_back(args.get("embedding"), Arguments(args.site, [subclasses.output(t, args)]), None)
    if any(each.maker.kind != "get_variable" for each in [*made.values()][count:]):
        t.notes.gap("the embedding is called before the loop too, and makes a second table")


def _note_input(t: Tracer, model: Handle) -> None:
    """A `Sequential` that knows the shape of its input builds its layers at once."""
    parts = parts_of(model)
    first = parts[0] if parts else None
    is_layer = isinstance(first, Handle) and first.args and not first.name.endswith("InputLayer")
    options = first.args.keywords if isinstance(first, Handle) and first.args and is_layer else None
    if options is None or any("input_" in name for name in options):
        variables.note_all_built(t, parts)


def _layer_function(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    if not tensors_in(args.first()):
        return None
    if not variables.shares_by_name(t, args):
        t.each_pass_differs()  # it makes variables of its own
    if symbol.name.startswith(("tf.layers.dense", "tf.layers.conv")):
        variables.note_named(t, args)
    t.notes.writes([Shared.COLLECTIONS])
    if "gradient_multipliers" in args.keywords:  # whose keys may be the names of variables
        t.notes.reads([Shared.FULL_NAMES])
    _hand_over_code(t, args.values(), args)
    output = layer_outputs.typed(t, symbol.name, args, subclasses.output(t, args), args)
    is_new = symbol.name.startswith("tf.layers.") and variables.makes_anew(t, args)
    graph_collections.note_layer_options(t, args, output, makes_weights=is_new)
    return output


def _hand_over_code(t: Tracer, values: list[Value], args: Arguments) -> None:
    """The library may call the project's functions and objects among its options."""
    parts = (leaf for value in values for leaf in leaves(value))
    if code := [part for part in parts if isinstance(part, _CODE)]:
        t.notes.reads([Shared.OWNERS])
        t.notes.writes([Shared.OBJECTS])
        havoc.havoc(t, args.site, code)


def call_method(t: Tracer, handle: Handle, name: str, args: Arguments) -> Value | None:
    options = [*handle.parts, *handle.slots.values()]
    for part in options if handle.kind in ("initializer", "optimizer") else ():
        t.notes.operand(part)  # it reads its options only now
    if handle.kind == "initializer":
        return _initial_value(t, handle, args) if name == "__call__" else None
    if handle.kind == "tape":
        return gradients.call_tape(t, handle, name, args)
    if handle.kind == "optimizer":
        if name not in _TRAINING and (name != "build" or t.recorder):
            return None
        variables.note_built(t, handle, args.site)
        if name == "build":
            return NONE
        update = updates.train(t, handle, name, args)
        _hand_over_code(t, handle.parts, args)
        return update
    if handle.name in makers.GENERATORS and name in ("normal", "uniform", "truncated_normal"):
        t.use(handle, How.WRITTEN, args.site)
        updates.note_action(t)
        return t.call(t.symbol(f"tensorflow.random.{name}"), args)
    if handle.kind == "layer" and name == "add":
        added = handle.slots.get(None)
        earlier = added.values if isinstance(added, Items) else ()
        t.heap.write(handle, None, Items((*earlier, args.first())))
        _note_input(t, handle)
        keras_models.stack(t, handle, [args.first()], args)
        return NONE
    if handle.kind == "layer" and (name == "pop" or _POPPED in handle.slots):
        t.heap.write(handle, _POPPED, NONE)  # its layers are no longer known
        return None
    if handle.kind == "layer" and name in subclasses.READERS:
        return subclasses.read(t, name)
    if handle.kind == "layer" and (result := keras_steps.call_method(t, handle, name, args)):
        return result
    if name == "zero_state" and (
        library_cells.is_plain_cell(handle) or library_cells.state_count(handle)
    ):
        return library_cells.zero_state(t, handle, args)
    return keras_inputs.noted(t, handle, args, _apply(t, handle, args)) if name in _USES else None


def _apply(t: Tracer, handle: Handle, args: Arguments) -> Value:
    variables.note_built(t, handle, args.site)
    if handle.name in makers.RECURRENT_LAYERS:
        cell = handle.option("cell") if handle.name == "keras.layers.RNN" else None
        is_flat = not cell or (isinstance(cell, Handle) and library_cells.is_plain_cell(cell))
        t.emit(LoopInput(args.site, t.ctx, t.mode, handle.name, args.first(), cell, is_flat))
    if handle.name in (*makers.RECURRENT_LAYERS, "keras.layers.Bidirectional"):
        keras_cells.note_start(t, handle, args)
    t.use(handle, How.CALLED, args.site, _widths(handle, args) if handle.kind == "layer" else None)
    has_seed = handle.name not in names_in("steady_layers") and not is_none(handle.option("seed"))
    if handle.kind == "metric" or has_seed or truth(handle.option("stateful") or NONE) is not False:
        t.use(handle, How.WRITTEN, args.site)
    if handle.name not in names_in("steady_layers"):
        t.notes.writes([Shared.OBJECTS])
    if t.mode == "graph":
        t.notes.writes([Shared.COLLECTIONS])
    if handle.name.endswith("BatchNormalization") and not handle.option("trainable"):
        layer = handle if handle.name.startswith("keras") else None
        graph_collections.batch_norm(t, args, args.keywords.get("training"), layer)
    training = args.keywords.get("training")
    with t.within(t.ctx if is_none(training) else t.ctx._replace(training=training)):
        inner = _call_parts(t, handle, args)
    for result in inner:
        t.notes.operand(result)
    output = layer_outputs.of_call(t, handle, args, inner)
    if handle.name == "keras.layers.Lambda":
        keras_inputs.note_late_reads(t, next(iter(parts_of(handle)), None), output)
    is_rolled = truth(handle.option("unroll") or NONE) is False
    if handle.name in makers.RECURRENT_LAYERS and is_rolled and t.dialect.only_tf1:
        output.result_of = Frame(handle.name, args.site, t.ctx, t.mode, output.born)
    if handle.args and not is_none(handle.args.keywords.get("activity_regularizer")):
        graph_collections.note_layer_options(t, handle.args.after((), {}), output, handle, args)
    if library_cells.is_plain_cell(handle):
        return library_cells.result(t, handle, args, output)
    return library_cells.with_states(t, handle, args, output) or output


def _widths(layer: Handle, args: Arguments) -> Term | None:
    """The dimensions of its inputs that a layer's weights may depend on, if all are known."""
    inputs = (leaf for value in args.values() for leaf in leaves(value))
    shapes = [type_of(each).shape for each in inputs if not isinstance(each, Const)]
    spans_batch = not all(const_of(axis) for axis in leaves(layer.option("axis") or Const(-1)))
    first = -1 if layer.name.endswith(".Dense") else int(not spans_batch)
    widths = [shape[first:] or shape if shape else (None,) for shape in shapes]
    is_known = all(size and size > 0 for each in widths for size in each)
    return Term.literal(widths) if is_known else None


def _call_parts(t: Tracer, wrapper: Handle, args: Arguments) -> list[Value]:
    """Call the project's own layers and cells that a wrapper holds."""
    parts = parts_of(wrapper)
    if wrapper.name == "keras.layers.Lambda" and parts:
        t.notes.reads([Shared.OWNERS])
        given = Arguments(args.site, args.positional[:1], more_keywords=True)
        run = partial(t.call_back, parts[0], converted=None)
        if KERAS_INPUT not in marks_of(args.first()):
            return [run(given)]
        knows_shape = not is_none(wrapper.option("output_shape"))
        return [keras_inputs.applied(t, given, run, knows_shape=knows_shape)]
    if wrapper.name == "keras.layers.RNN" and keras_cells.own_cells(wrapper):
        return [keras_cells.call_rnn(t, wrapper, args)]
    if wrapper.name == "keras.Model" and (found := keras_models.call_functional(t, wrapper, args)):
        return found
    if wrapper.name not in makers.WRAPPERS:
        _hand_over_code(t, parts, args)
        return []
    results: list[Value] = []
    is_stack = wrapper.name == "keras.Sequential"
    handed: Value = keras_models.first_input(t, wrapper, args) if is_stack else UNKNOWN
    for part in parts:
        is_cell = isinstance(part, Instance) and (
            subclasses.is_layer(part.cls) or modules.class_member(t, part.cls.lineage(), "__call__")
        )
        is_embedding = isinstance(part, Function) and wrapper.name.startswith("tf.seq2seq.")
        if is_cell or is_embedding or is_handle(part, "layer"):
            inputs: list[Value] = [subclasses.output(t, args) for _ in args.positional[:2]]
            if wrapper.name == "keras.layers.RNN":
                inputs = inputs[:1] * 2
            elif wrapper.name == "keras.layers.Bidirectional" and inputs:
                layer_outputs.hand_on(inputs[0], args.first())
            elif wrapper.name == "keras.layers.TimeDistributed" and inputs:
                shape = type_of(args.first()).shape
                # Keras 2 folds time into the batch.
                row = args.first().changed(shape=(None, *shape[2:])) if shape else UNKNOWN
                layer_outputs.hand_on(inputs[0], row if len(shape or ()) > 2 else UNKNOWN)
            elif is_stack and inputs:
                layer_outputs.hand_on(inputs[0], handed)
                if isinstance(inputs[0], Tensor) and _is_never_trained(parts[: parts.index(part)]):
                    inputs[0].op = "argument"
            handed = t.call_back(part, Arguments(args.site, inputs), None)
            results.append(handed)
        elif isinstance(part, Instance) and wrapper.name.endswith("Decoder"):
            for hook in ("sample", "next_inputs"):
                method = attributes.get(t, part, hook, args.site)
                results.append(t.call_back(method, Arguments(args.site, more_positional=True)))
        else:
            _hand_over_code(t, [part], args)
            handed = handed if isinstance(part, (Tensor, Const)) else UNKNOWN
    return [*results, handed] if is_stack else results


def _is_never_trained(parts: list[Value]) -> bool:
    layers = (each for each in parts if not isinstance(each, Tensor))
    return all(isinstance(e, Handle) and not makers.may_be_trained(e.name) for e in layers)


def _initial_value(t: Tracer, initializer: Handle, args: Arguments) -> Value:
    is_fixed = initializer.name in names_in("fixed_initializers")
    t.notes.is_a(Role.OP if is_fixed else Role.DRAW)
    t.notes.reads([] if is_fixed else [Shared.SEED])
    tensors.note_started(t)
    args.names = ("shape", "dtype")
    given = args.get("dtype") or initializer.option("dtype")
    typed = Type(
        "float32" if is_none(given) else dtype_named(given), shape_given(args.get("shape"))
    )
    marks = NO_MARKS if is_fixed else frozenset([RANDOM])
    operands = [*args.values(), *initializer.parts]
    return tensors.make(t, "initializer", args.site, operands, typed, marks=marks)
