"""Functional and `Sequential` models, which call the layers that they were put together from."""

from __future__ import annotations

from collections.abc import Iterable

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Batch
from loopfix.facts.conversion import kind_of, type_of
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.keras_events import LayerApplied
from loopfix.facts.marks import KERAS_INPUT
from loopfix.facts.nests import leaves_held
from loopfix.facts.queries import const_of, is_handle, leaves, tensors_in
from loopfix.facts.types import DYNAMIC, STATIC, Shape, Type
from loopfix.facts.values import UNKNOWN, Handle, Instance, Map, Seq, Tensor, Value
from loopfix.interpreter import havoc
from loopfix.models import subclasses, tensors
from loopfix.models.tracer import Tracer

_TOP = ("top",)  # the slot of a `Sequential` for what its layers make of its `Input`


def parts_of(handle: Handle) -> list[Value]:
    return leaves_held(handle.parts)


def inputs_of(model: Value) -> list[Tensor]:
    """Those of a functional model."""
    args = model.args if isinstance(model, Handle) and model.name == "keras.Model" else None
    return tensors_in(args.keywords.get("inputs", args.first())) if args else []


def outputs_of(args: Arguments) -> Value:
    return args.keywords.get("outputs") or args.second()


def holds_own_code(layer: Value) -> bool:
    if not isinstance(layer, Handle):
        return isinstance(layer, Instance)
    return layer.name in ("keras.layers.Lambda", "keras.Model") or any(
        map(holds_own_code, parts_of(layer))
    )


def applications(t: Tracer, model: Handle) -> list[LayerApplied]:
    """Those that lead from a model's `Input` to its outputs."""
    top = outputs_of(model.args) if model.args and inputs_of(model) else model.slots.get(_TOP)
    since = min((each.born for each in inputs_of(model)), default=0)
    needed, calls = ancestors(top or UNKNOWN, since=since), []
    for event in reversed(t.layers_applied):
        if any(each in needed for each in tensors_of([event.result])):
            calls.append(event)
            for each in ancestors(Seq("list", event.args.values(), 0), since=since):
                needed.add(each)
    return calls[::-1]


def layers_in(t: Tracer, model: Handle | Instance) -> list[Handle | Instance]:
    if isinstance(model, Instance):
        held = [leaf for value in model.slots.values() for leaf in leaves(value)]
    else:
        held = [*parts_of(model), *(each.layer for each in applications(t, model))]
    return [each for each in held if isinstance(each, (Handle, Instance)) and _is_layer(each)]


def layer_named(t: Tracer, model: Handle, args: Arguments) -> Value | None:
    """`get_layer`, for the project's own."""
    layers = layers_in(t, model)
    own = (each for each in layers if isinstance(each, Instance) and subclasses.NAME in each.slots)
    name = const_of(args.first())
    found = next((e for e in own if name and const_of(e.slots[subclasses.NAME]) == name), None)
    if not found:
        _lose_sight(t, layers, args)
    return found


def _lose_sight(t: Tracer, layers: Iterable[Value], args: Arguments) -> None:
    """Any of these may be called, and replace the tensors that it keeps."""
    own = [each for each in layers if isinstance(each, Instance)]
    if own and not t.recorder and not t.builds_graph:
        havoc.havoc(t, args.site, own)


def call_functional(t: Tracer, model: Handle, args: Arguments) -> list[Value]:
    """Call the project's layers again, now on data. Each gets the types that it was built with."""
    results = []
    if model.args and not tensors_in(outputs_of(model.args)):  # it is cut out of another model
        _lose_sight(t, (each.layer for each in t.layers_applied), args)
    applied = [] if t.recorder else applications(t, model)
    for event in (each for each in applied if holds_own_code(each.layer)):
        given = event.args.after((), {})
        given.positional = [_on_data(t, each, args) for each in given.positional]
        given.keywords = {key: _on_data(t, each, args) for key, each in given.keywords.items()}
        results.append(t.call_back(event.layer, given, None))
    return results


def output_type(t: Tracer, model: Handle, args: Arguments) -> Type | None:
    """Of a functional model that gives one tensor."""
    outputs = outputs_of(model.args) if model.args and inputs_of(model) else UNKNOWN
    if kind_of(outputs) != "tensor":
        return None
    return Type(None, _shape_on_data(t, outputs, args))


def _on_data(t: Tracer, value: Value, args: Arguments) -> Value:
    if isinstance(value, Seq) and tensors_of([value]):
        return value.like([_on_data(t, each, args) for each in value.items.values], t.tick())
    if isinstance(value, Map) and tensors_of([value]):
        return tensors.fed(t, "batch", args.site)
    if not isinstance(value, Tensor) or KERAS_INPUT not in value.marks:
        return value
    typed = Type(value.dtype, _shape_on_data(t, value, args))
    return tensors.fed(t, "batch", args.site, value.kind, typed)


def _shape_on_data(t: Tracer, value: Value, args: Arguments) -> Shape | None:
    batch = _batch_of(t, args)
    sources = ancestors(value, since=0)
    is_folded = any(each.op in ("reshape", "concatenate", "tile", "repeat") for each in sources)
    if is_folded and batch.size not in (None, DYNAMIC):
        batch = batch._replace(size=STATIC)  # its first axis may be a multiple of the batch
    return _fitted(type_of(value).shape, batch)


def _batch_of(t: Tracer, args: Arguments) -> Batch:
    """A step's own batch is known even where the shape of its data is not."""
    first = next(iter(tensors_of([args.first()])), None)
    if first and first.op == "batch" and t.ctx.batch:
        return t.ctx.batch
    rows = first.shape[0] if first and first.shape and first.symbolic else None
    return Batch(rows, None)


def _fitted(shape: Shape | None, batch: Batch) -> Shape | None:
    if not shape:
        return shape
    rest = (batch.length if size == DYNAMIC else size for size in shape[1:])
    return (batch.size if shape[0] == DYNAMIC else shape[0], *rest)


def stack(t: Tracer, model: Handle, added: list[Value], args: Arguments) -> None:
    """A `Sequential` that starts with an `Input` applies each layer to it at once."""
    top = model.slots.get(_TOP)
    for part in added if not t.builds_graph and not t.recorder else ():
        if isinstance(part, Tensor) and part.op == "Input":
            top = part
        elif isinstance(top, Tensor) and KERAS_INPUT in top.marks:
            top = t.call_back(part, Arguments(args.site, [top]), None) if _is_layer(part) else None
        t.heap.write(model, _TOP, top or UNKNOWN)


def _is_layer(part: Value) -> bool:
    return is_handle(part, "layer") or (
        isinstance(part, Instance) and subclasses.is_layer(part.cls)
    )


def first_input(t: Tracer, model: Handle, args: Arguments) -> Tensor:
    """What the first layer of a `Sequential` gets. Keras converts it to the dtype of the input."""
    given = subclasses.output(t, args)
    declared = next((each for each in parts_of(model)[:1] if isinstance(each, Tensor)), None)
    dtype, shape = type_of(args.first())
    if declared and (shape is None or len(shape) != len(declared.shape or ())):
        shape = _fitted(declared.shape, _batch_of(t, args))
    if declared or kind_of(args.first()) == "tensor":
        given.kind = "tensor"
        dtype = declared.dtype if declared else dtype if dtype == "float32" else None
        tensors.give_type(given, Type(dtype, shape))
    return given
