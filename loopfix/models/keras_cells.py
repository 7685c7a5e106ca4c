"""Keras's loop over time: `keras.layers.RNN` with the project's cells, and `K.rnn`."""

from __future__ import annotations

import re
from collections.abc import Callable

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Frame
from loopfix.facts.conversion import type_of
from loopfix.facts.events import LoopTraced, StartMisfit
from loopfix.facts.marks import KERAS_INPUT
from loopfix.facts.queries import const_of, exact_items, is_none, is_number, is_tensor
from loopfix.facts.types import DYNAMIC, STATIC, Type
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Handle,
    Instance,
    Map,
    Seq,
    Symbol,
    Tensor,
    Value,
)
from loopfix.interpreter import attributes, binding, modules
from loopfix.interpreter.operators import truth
from loopfix.models import callbacks, control_flow, frames, keras_inputs, subclasses, tensors
from loopfix.models.keras_models import parts_of
from loopfix.models.library_cells import STATE_COUNTS
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes
from loopfix.specs import makers

_RNN = "keras.layers.RNN"
# A loop, a dict of the object's own, or any call but those that every `get_config` makes.
_COMPUTED = re.compile(
    r"\bfor\b|\*\*self|\(self\.|__dict__|\b(?!(?:get_config|super|update|dict)\()\w+\("
)


def own_cells(wrapper: Handle) -> list[Instance]:
    inner = (own_cells(e) if isinstance(e, Handle) else [e] for e in parts_of(wrapper))
    cells = (each for found in inner for each in found if isinstance(each, Instance))
    return [each for each in cells if subclasses.is_layer(each.cls)]


def note_cell(t: Tracer, layer: Handle) -> None:
    cell = layer.option("cell")
    if layer.args and isinstance(cell, Instance) and cell.is_complete:
        is_bare = set(cell.cls.foreign_bases()) <= {"keras.Layer", "keras.layers.Layer"}
        members = (
            modules.class_member(t, cell.cls.lineage(), n) for n in ("state_size", "__getattr__")
        )
        if is_bare and "state_size" not in cell.slots and not any(members):
            t.emit(StartMisfit(layer.site, t.ctx, t.mode, "no size", layer.args, cell))


def note_copied(t: Tracer, wrapper: Handle) -> None:
    """`Bidirectional` makes its cells anew, from what their `get_config` gives."""
    layer = next(iter(parts_of(wrapper)), None)
    cell = layer.option("cell") if isinstance(layer, Handle) and layer.name == _RNN else None
    stack = cell.args.first() if isinstance(cell, Handle) and cell.args else cell
    if isinstance(stack, Seq):
        stack.repeated_at = None
    if not isinstance(cell, Instance) or not cell.args or len(cell.cls.lineage()) > 2:
        return
    config, start, rebuild = (
        modules.class_member(t, [cell.cls], name)
        for name in ("get_config", "__init__", "from_config")
    )
    if not isinstance(config, Function) or not isinstance(start, Function) or rebuild:
        return
    text = config.site.chunk.text(config.site.node)
    # Only a config that is written out shows what it lacks.
    is_kept = any(isinstance(cell.slots.get(each), Map) for each in nodes.words(config.site.node))
    if is_kept or _COMPUTED.search(text):
        return
    for name in start.signature.positional[1:]:
        given, default = (
            binding.argument_for(start, cell.args.after((cell,), {}), name),
            start.defaults.get(name),
        )
        # An argument that is not kept as it is may be in the config in another form.
        is_other = not default or (
            isinstance(given, Const)
            and given.value != const_of(default, given.value)
            and given in cell.slots.values()
        )
        if given and is_other and name not in text:
            event = StartMisfit(config.site.head, t.ctx, t.mode, "not copied", cell.args, wrapper)
            event.option, event.has_default = name, bool(default)
            t.emit(event)


def note_start(t: Tracer, layer: Handle, args: Arguments) -> None:
    """A library's cell takes as many tensors as its state has."""
    is_double = layer.name == "keras.layers.Bidirectional"
    inner = next(iter(parts_of(layer)), None) if is_double else layer
    cell = inner.option("cell") if isinstance(inner, Handle) and inner.name == _RNN else inner
    name = cell.name if isinstance(cell, Handle) else ""
    count = STATE_COUNTS.get(name.removesuffix("Cell"), 0) * (1 + is_double)
    start = args.keywords.get("initial_state")
    given, shape = _listed(start), type_of(args.first()).shape or ()
    is_unrolled = truth(layer.option("unroll") or NONE) and not layer.option("time_major")
    # Keras 3 builds a model without running its own layers, and the data may have a length.
    is_put_off = not t.dialect.keras2 and KERAS_INPUT in args.first().marks
    if is_unrolled and shape[1:2] == (DYNAMIC,) and not is_put_off:
        t.emit(StartMisfit(args.site, t.ctx, t.mode, "no length", args, args.first()))
    if count and given and len(given) < count and all(map(is_tensor, given)):
        t.emit(StartMisfit(args.site, t.ctx, t.mode, "count", args, start, count))


def _listed(state: Value | None) -> tuple[Value, ...] | None:
    return (state,) if state and is_tensor(state) else exact_items(state)


def call_rnn(t: Tracer, layer: Handle, args: Arguments) -> Value:
    """Keras builds the cells, and then calls them in a loop."""
    own, shape = own_cells(layer), type_of(args.first()).shape or ()

    def run(given: Arguments) -> Value:
        return Seq("tuple", [_over_cell(t, layer, each, given) for each in own], t.tick())

    for each in own:
        is_known = layer.option("cell") is each and len(shape) > 2 and is_tensor(args.first())
        subclasses.build(t, each, args.site, shape[1:] if is_known else None)
    return keras_inputs.applied(t, args, run, knows_shape=True)


def _over_cell(t: Tracer, layer: Handle, cell: Instance, args: Arguments) -> Value:
    sequence, is_alone = args.first(), layer.option("cell") is cell
    dtype, shape = type_of(sequence) if is_tensor(sequence) else Type()
    is_known = shape and len(shape) > 2 and not layer.option("time_major")
    row = (shape[0], *shape[2:]) if shape and is_known else None
    starts = _starts(t, cell, args, row[0] if row else None, is_alone=is_alone)
    if starts and truth(layer.option("stateful") or NONE) is not False:
        starts = [each.changed(op="state") for each in starts]  # an earlier batch may have set it

    def handed(frame: Frame) -> list[Value]:
        step = _step_input(t, frame, sequence)
        if is_alone:
            tensors.give_type(step, Type(dtype, row))
        frame.carried = [frames.carry(t, frame, each) for each in starts or ()]
        states = Seq("tuple", frame.carried, t.tick())
        return [step, states if starts else frames.carry(t, frame, UNKNOWN)]

    def check(frame: Frame, result: Value) -> None:
        control_flow.note_pair(t, frame, result, len(starts) if starts else None)
        pair = exact_items(result) or ()
        backs = _listed(pair[1]) if len(pair) == 2 else None
        callback = callbacks.described(attributes.get(t, cell, "call", args.site))
        if callback and len(callback.names) > 1 and starts and len(backs or ()) == len(starts):
            names = [f"{callback.names[1]}[{index}]" for index in range(len(starts))]
            came_back = Seq("tuple", backs or (), t.tick())
            event = LoopTraced(args.site, frame.ctx, t.mode, frame, frame.carried, came_back, names)
            event.callbacks["step"] = callback
            t.emit(event)

    return _over_time(t, _RNN, cell, args, layer.option("unroll"), handed, check)


def _starts(
    t: Tracer, cell: Instance, args: Arguments, batch: int | None, *, is_alone: bool
) -> list[Value] | None:
    """The tensors of the first state, if it is known how many there are."""
    options = args.keywords.keys() - {"initial_state", "mask", "training"}
    if (
        options
        or args.more_keywords
        or len(args.positional) != 1
        or not isinstance(args.first(), Tensor)
    ):
        return None
    start, dtype = args.keyword("initial_state"), subclasses.float_of(t, cell)
    maker = modules.class_member(t, cell.cls.lineage(), "get_initial_state")
    if not is_none(start):
        given = _listed(start) if is_alone else None
    elif maker:
        given = _listed(_own_start(t, cell, maker, args, batch))
    else:
        declared = attributes.get(t, cell, "state_size", args.site)
        sizes = (declared,) if is_number(declared) else exact_items(declared)
        is_bare = makers.BARE_BASES.issuperset(cell.cls.foreign_bases())
        if not sizes or not all(map(is_number, sizes)) or not is_bare:
            return None
        typed = (Type(dtype, (batch, const_of(size, STATIC))) for size in sizes)
        return [tensors.make(t, "zeros", args.site, [], each) for each in typed]
    if not given or not all(type(each) is Tensor and is_tensor(each) for each in given):
        return None
    # Only Keras 3 converts them.
    return [each if type_of(each).dtype == dtype else each.changed(dtype=None) for each in given]


def _own_start(
    t: Tracer, cell: Instance, maker: Value, args: Arguments, batch: int | None
) -> Value:
    names = maker.signature.positional[1:] if isinstance(maker, Function) else ()
    size = Const(batch) if batch and batch > 0 else UNKNOWN
    given: dict[str, Value] = {name: size if name == "batch_size" else UNKNOWN for name in names}
    return t.call_back(maker, Arguments(args.site, [cell], given))


def _step_input(t: Tracer, frame: Frame, sequence: Value | None) -> Tensor:
    step = frames.carry(t, frame, UNKNOWN)
    assert isinstance(step, Tensor)
    step.op, step.kind = "element", "tensor" if is_tensor(sequence) else step.kind
    return step


def _backend_rnn(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    starts = exact_items(args.get("initial_states")) or ()

    def handed(frame: Frame) -> list[Value]:
        step, state = _step_input(t, frame, args.get("inputs")), frames.carry(t, frame, UNKNOWN)
        if starts and all(map(is_tensor, starts)):
            state = Seq("tuple", [state.changed(kind="tensor")], t.tick(), exact=False)
        return [step, state]

    def check(frame: Frame, result: Value) -> None:
        control_flow.note_pair(t, frame, result)

    step = args.get("step_function")
    return _over_time(t, symbol.name, step, args, args.get("unroll"), handed, check)


def _over_time(
    t: Tracer,
    api: str,
    step: Value | None,
    args: Arguments,
    unroll: Value | None,
    handed: Callable[[Frame], list[Value]],
    check: Callable[[Frame, Value], None],
) -> Value:
    """It calls the step once outside the loop, to learn its output's shape."""
    converts = None if api == _RNN else False
    first: list[Value] = [tensors.fed(t, "first_step", args.site) for _ in range(2)]
    result = t.notes.operand(t.call_back(step, Arguments(args.site, first), converts))
    if truth(unroll or NONE) is not False:
        return tensors.make(t, "rnn", args.site, [result], kind="nest")

    def body(frame: Frame) -> Value:
        result = t.call_back(step, Arguments(args.site, handed(frame)), converts)
        check(frame, result)
        return result

    return frames.leave(t, frames.trace(t, api, args.site, body, args), UNKNOWN)


MODELS: dict[str, Model] = {"keras.backend.rnn": _backend_rnn}
