"""What the library's own RNN cells give: an output and a state."""

from __future__ import annotations

from collections.abc import Callable

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import dtype_named, type_of
from loopfix.facts.events import StartMisfit
from loopfix.facts.queries import const_of, exact_items, is_tensor
from loopfix.facts.terms import Role
from loopfix.facts.types import Type, is_fixed
from loopfix.facts.values import Const, Handle, Plain, Seq, Tensor, TensorKind, Value
from loopfix.models import records, tensors
from loopfix.models.tracer import Tracer
from loopfix.specs.makers import TF1_STACK
from loopfix.specs.names import under

_PAIRED = ("tf.nn.rnn_cell.LSTMCell", "tf.nn.rnn_cell.BasicLSTMCell")
_SINGLE = ("tf.nn.rnn_cell.GRUCell", "tf.nn.rnn_cell.BasicRNNCell")
_PASSING = under("tf.nn.rnn_cell.", "DropoutWrapper ResidualWrapper DeviceWrapper")
_OF_KERAS = under("keras.layers.", "LSTMCell GRUCell SimpleRNNCell")
STATE_COUNTS = {"keras.layers.LSTM": 2, "keras.layers.GRU": 1, "keras.layers.SimpleRNN": 1}


def is_plain_cell(cell: Handle) -> bool:
    """Whether its output and each part of its state are as wide as its first argument says."""
    args = cell.args
    if not args or len(args.positional) > 1 or args.more_keywords:
        return False
    is_known = cell.name in (*_PAIRED, *_SINGLE, *_OF_KERAS)
    return is_known and not args.keywords.keys() & {"num_proj", "state_is_tuple"}


def _inner_cells(cell: Handle) -> tuple[Value, ...] | None:
    """Those of a TF1 stack, or the one of a wrapper that leaves the state as it is."""
    args = cell.args
    if not args or args.more_keywords or "state_is_tuple" in args.keywords:
        return None
    if cell.name == TF1_STACK:
        return exact_items(args.first()) if len(args.values()) == 1 else None
    return (args.keywords.get("cell", args.first()),) if cell.name in _PASSING else None


def state_count(cell: Value) -> int | None:
    """How many tensors the state of one of TF1's cells has."""
    if not isinstance(cell, Handle):
        return None
    if is_plain_cell(cell):
        return None if cell.name in _OF_KERAS else 1 + (cell.name in _PAIRED)
    counts = [state_count(each) or 0 for each in _inner_cells(cell) or ()]
    return sum(counts) if counts and all(counts) else None


def zero_state(t: Tracer, cell: Handle, args: Arguments) -> Value:
    t.notes.is_a(Role.OP)
    args.names = ("batch_size", "dtype")
    dtype, batch = dtype_named(args.get("dtype")), const_of(args.get("batch_size"))

    def zeros(width: int | None) -> Tensor:
        typed = Type(dtype, (batch if type(batch) is int else None, width))
        return tensors.make(t, "zeros", args.site, args.values(), typed)

    return _state(t, cell, args.site, zeros)


def result(t: Tracer, cell: Handle, args: Arguments, whole: Tensor) -> Value:
    """`whole` stands for all that the call gives."""
    dtype, shape = type_of(args.first())
    batch = shape[0] if shape and is_fixed(shape[0]) and shape[0] != 1 else None
    is_of_keras = cell.name in _OF_KERAS
    typed = Type(None if is_of_keras else dtype, (batch, _units(cell)) if shape else None)

    def part(kind: TensorKind = "tensor") -> Tensor:
        known = typed if kind == "tensor" else Type()
        return tensors.make(t, "layer", args.site, [whole], known, kind=kind)

    given = args.get("states") if "states" in args.keywords else args.second()
    count = STATE_COUNTS.get(cell.name.removesuffix("Cell"), 0)
    if count == 2 or (count and isinstance(given, Seq)):
        state: Value = Seq("list", [part() for _ in range(count)], t.tick())
    else:
        state = part("nest") if is_of_keras else _state(t, cell, args.site, lambda _: part())
    if (parts := exact_items(given)) and len(parts) < count:
        t.emit(StartMisfit(args.site, t.ctx, t.mode, "count", args, given, count))
    return Seq("tuple", [part(), state], t.tick())


def over_time(t: Tracer, cell: Value, sequence: Value, whole: Tensor) -> Value:
    """The outputs and the last state that `dynamic_rnn` gives. `whole` stands for both."""
    dtype, shape = type_of(sequence) if is_tensor(sequence) else Type()

    def part(width: int | None, *leading: int | None) -> Tensor:
        typed = Type(dtype, (*leading, width) if shape else None)
        return tensors.part_of(whole).changed(kind="tensor", dtype=typed.dtype, shape=typed.shape)

    last = cell
    while isinstance(last, Handle) and (inner := _inner_cells(last)):
        last = inner[-1]
    width = _units(last) if isinstance(last, Handle) else None
    outputs = part(width, None, None)
    state = _state(t, cell, whole.site, lambda units: part(units, None))
    return Seq("tuple", [outputs, state], t.tick())


def state_size(t: Tracer, cell: Handle) -> Value | None:
    if cell.name not in _OF_KERAS or not is_plain_cell(cell):
        return None
    size = Plain("number") if _units(cell) is None else Const(_units(cell))
    return Seq("list", [size, size], t.tick()) if "LSTM" in cell.name else size


def with_states(t: Tracer, layer: Handle, args: Arguments, whole: Tensor) -> Value | None:
    """What an `LSTM` or its like gives with `return_state`."""
    count = STATE_COUNTS.get(layer.name)
    if not count or const_of(layer.option("return_state")) is not True:
        return None
    shape = type_of(args.first()).shape if not layer.option("time_major") else None
    state = Type(None, (shape[0], _units(layer)) if shape else None)
    types = [Type(), *[state] * count]
    parts = [tensors.make(t, "layer", args.site, [whole], each) for each in types]
    return Seq("list", parts, t.tick())


def _units(cell: Handle) -> int | None:
    assert cell.args
    named = map(cell.args.keywords.get, ("units", "num_units"))
    units = const_of(next(filter(None, [*cell.args.positional, *named]), None))
    return units if type(units) is int else None


def _state(t: Tracer, cell: Value, site: Site, part: Callable[[int | None], Value]) -> Value:
    """Nested as the cell nests it. `part` makes one tensor of a width."""
    assert isinstance(cell, Handle)
    if inner := _inner_cells(cell):
        states = [_state(t, each, site, part) for each in inner]
        return Seq("tuple", states, t.tick()) if cell.name == TF1_STACK else states[0]
    units = _units(cell)
    if cell.name not in _PAIRED:
        return part(units)
    return records.new_tuple(t, ["c", "h"], Arguments(site, [part(units), part(units)]))
