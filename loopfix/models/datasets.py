"""Datasets: the types of their elements, and the functions that they trace."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Frame
from loopfix.facts.conversion import dtype_named
from loopfix.facts.queries import const_of, exact_items, leaves, unwrapped
from loopfix.facts.shared import Shared
from loopfix.facts.types import DYNAMIC, STATIC, Type
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Decorated,
    Function,
    HandleKind,
    Partial,
    Seq,
    Symbol,
    Value,
    Variable,
)
from loopfix.interpreter import havoc
from loopfix.interpreter.operators import truth
from loopfix.models import callbacks, control_flow, frames, functions, structures, tensors
from loopfix.models.structures import Dataset, Structure
from loopfix.models.tracer import Model, Tracer
from loopfix.specs import loops

_CALLABLE = Function | Partial | Decorated
_FEWEST_ROWS = 300  # that training data of an unknown length is taken to have
_ORDER_KEEPERS = ("batch", "padded_batch", "repeat", "take", "prefetch", "cache")


def new(t: Tracer, args: Arguments, element: Structure, kind: HandleKind = "dataset") -> Dataset:
    t.notes.reads([Shared.SEED])  # it may shuffle
    dataset = Dataset(kind, args.site, t.ctx, t.tick())
    dataset.element = element
    return dataset


def _traced(t: Tracer, callee: Value, args: Arguments, element: Structure) -> Structure:
    """Trace a function on an element, and give the structure of its result."""
    callback, results = callbacks.described(callee), []
    parts = structures.parts_of(element) or [element]
    if element is None or (callback and not callback.accepts(len(parts))):
        parts = [None] * (callback.least if callback else 1)

    def run() -> Value:
        given = Arguments(args.site, [structures.fed(t, "element", args.site, e) for e in parts])
        result = t.call_back(callee, given, None if t.dialect.graph else True)
        results.append(structures.of_data(result))
        return result

    if loops.DATASET_DEBUG_MODE in t.graph_state.slots:  # the function runs for each element
        havoc.opaque_call(t, args.site, callee, {})
    else:
        functions.trace(t, functions.new_trace(t, "dataset", args.site), run)
    return results[0] if results else None


def mapped(t: Tracer, args: Arguments, element: Structure = None) -> Structure:
    given: list[Value] = [value for value in args.values() if isinstance(value, _CALLABLE)]
    first, *others = given or [args.first()]
    result = _traced(t, first, args, element)
    for function in others:  # only the first surely gets the elements as they are
        _traced(t, function, args, None)
    return result


def _accumulated(t: Tracer, dataset: Dataset, name: str, args: Arguments) -> Value:
    """`reduce` and `scan`, which carry a state from one element to the next."""
    args.names = ("initial_state", f"{name}_func")
    api, function = f"tf.data.Dataset.{name}", args.get(f"{name}_func")
    callbacks.note_given(t, api, args, f"{name}_func", function, 2)

    def body(frame: Frame) -> Value:
        start = args.get("initial_state") or UNKNOWN
        is_tensor = isinstance(start, Seq) and start.kind == "list"
        frame.over, frame.carried = (
            "dataset",
            [frames.carry(t, frame, UNKNOWN if is_tensor else start)],
        )
        frames.relax(frame.carried[0], None)
        state = frames.repacked(t, frame.carried[0])
        given = Arguments(args.site, [state, frames.element(t, frame, dataset)])
        result = t.call_back(function, given, None if t.dialect.graph else True)
        if name == "scan":
            control_flow.note_pair(t, frame, result)
        state = result if name == "reduce" else (exact_items(result) or [UNKNOWN])[0]
        control_flow.note_step(t, frame, function, 0, UNKNOWN if _has_list(state) else state)
        return result

    def run() -> Value:
        frame = frames.trace(t, api, args.site, body, args)
        return frames.leave(t, frame, next(iter(frame.carried), UNKNOWN))

    if loops.DATASET_DEBUG_MODE in t.graph_state.slots:
        return havoc.opaque_call(t, args.site, UNKNOWN, args.bound())
    return functions.trace(t, functions.new_trace(t, "dataset", args.site), run)


def _has_list(value: Value) -> bool:
    return isinstance(value, Seq) and (
        value.kind == "list" or any(map(_has_list, value.items.values))
    )


def _source(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    tensors.use(t, args.values(), args.site)
    tensors.note_started(t)
    element = _first_element(symbol.name.rpartition(".")[2], args)
    if symbol.name.endswith("from_generator"):
        havoc.havoc(t, args.site, args.values())
    dataset = new(t, args, element)
    if symbol.name.endswith("from_tensor_slices"):
        dataset.has_fixed_order = not any(isinstance(e, Variable) for e in leaves(args.first()))
        wholes = structures.types_in(structures.of_data(args.first()))
        dataset.length = next(
            (e.shape[0] for e in wholes if e.shape and e.shape[0] != STATIC), None
        )
    return dataset


def _counted(dataset: Dataset, source: Dataset, name: str, args: Arguments) -> Dataset:
    dataset.has_fixed_order = source.has_fixed_order and name in _ORDER_KEEPERS
    if "batch" in name:  # one batch may hold all the data
        size = const_of(args.first())
        dataset.has_fixed_order &= type(size) is int and size < (source.length or _FEWEST_ROWS)
    if name in ("map", "shuffle", "prefetch", "cache"):
        dataset.length = source.length
        dataset.has_short_batch = source.has_short_batch and name != "map"  # which may pad it
    elif name == "batch" and truth(args.get("drop_remainder") or NONE) is False:
        rows, size = source.length or 0, const_of(args.get("batch_size"))
        dataset.has_short_batch = type(size) is int and 0 < size < rows and rows % size > 0
    return dataset


def _first_element(source: str, args: Arguments) -> Structure:
    if source == "from_tensors":
        return structures.of_data(args.first())
    if source == "from_tensor_slices":
        return structures.reshaped(structures.of_data(args.first()), lambda shape: shape[1:])
    if source == "range":
        asked = args.keyword("output_type")
        return Type(dtype_named(asked) if asked else "int64", ())
    if source == "zip":
        parts = exact_items(args.first()) if len(args.positional) == 1 else args.positional
        return tuple(getattr(each, "element", None) for each in parts or ()) or None
    signature = args.keywords.get("output_signature", UNKNOWN)
    return structures.without_lists(structures.of_signature(signature))


def _after_step(element: Structure, name: str, args: Arguments) -> Structure:
    if name == "batch":
        args.names = ("batch_size", "drop_remainder")
        drops, count = truth(args.get("drop_remainder") or NONE), const_of(args.get("batch_size"))
        size = DYNAMIC if drops is False else count if drops and type(count) is int else None
        return structures.reshaped(element, lambda shape: (size, *shape))
    if name == "unbatch":
        return structures.reshaped(element, lambda shape: shape[1:])
    if name == "enumerate":
        return Type("int64", ()), element
    return element if name in loops.DATASET_KEEPERS else None


def call_method(t: Tracer, dataset: Dataset, name: str, args: Arguments) -> Value | None:
    if name in ("reduce", "scan"):
        result = _accumulated(t, dataset, name, args)
        return result if name == "reduce" else new(t, args, None)
    if name in loops.DATASET_MAPS:
        element = mapped(t, args, dataset.element)
        element = element if name == "map" else _after_step(dataset.element, name, args)
        return _counted(new(t, args, element), dataset, name, args)
    if name in loops.DATASET_STEPS:
        if any(map(unwrapped, args.values())):
            havoc.havoc(t, args.site, args.values())
        return _counted(new(t, args, _after_step(dataset.element, name, args)), dataset, name, args)
    is_iterator = name.startswith("make_") and name.endswith("_iterator")
    return new(t, args, dataset.element, "iterator") if is_iterator else None


def distributed(t: Tracer, args: Arguments) -> Value:
    """Its elements hold a value for each replica. AutoGraph makes a graph loop over it too."""
    havoc.havoc(t, args.site, args.values())
    return new(t, args, None)


def _transform(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    mapped(t, args)
    return UNKNOWN


def _debug_mode(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.heap.write(t.graph_state, symbol.name, NONE)
    return NONE


def _iterator(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return new(t, args, getattr(args.first(), "element", None), "iterator")


MODELS: dict[str, Model] = {
    loops.DATASET_DEBUG_MODE: _debug_mode,
    "tf.data.Iterator.from_structure": lambda t, _, args: new(t, args, None, "iterator"),
    "tf.data.make_one_shot_iterator": _iterator,
    "tf.data.make_initializable_iterator": _iterator,
    **dict.fromkeys(loops.DATASET_SOURCES, _source),
    **dict.fromkeys(loops.DATASET_TRANSFORMS, _transform),
}
