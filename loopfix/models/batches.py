"""The batches that `fit`, `evaluate` and `predict` make of their data."""

from __future__ import annotations

from typing import NamedTuple

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Batch
from loopfix.facts.conversion import is_numpy, type_of
from loopfix.facts.queries import const_of, exact_entries, exact_items, is_none, is_plain, is_tensor
from loopfix.facts.types import DYNAMIC, STATIC, Shape, Type
from loopfix.facts.values import Const, Value
from loopfix.models import structures
from loopfix.models.structures import Dataset, Structure

_PARAMETERS = {
    "fit": "x y batch_size epochs verbose callbacks",
    "evaluate": "x y batch_size verbose sample_weight",
    "predict": "x batch_size",
    "train_on_batch": "x y sample_weight",
    "test_on_batch": "x y sample_weight",
    "predict_on_batch": "x",
}
# With these, the last batch may never be reached.
_PARTIAL = ("steps", "steps_per_epoch", "validation_split")
_USUAL_SIZE = Const(32)


class Feed(NamedTuple):
    element: Structure  # what the step is given
    batch: Batch
    is_single: bool  # the step surely runs just once


# A TF1 graph feeds placeholders, whatever the data is.
UNKNOWN_FEED = Feed(None, Batch(None, None), False)


def feed_of(method: str, args: Arguments, keras_float: str | None) -> Feed:
    args.names = tuple(_PARAMETERS[method].split())
    x, y = args.get("x"), args.get("y") if "y" in args.names else None
    is_whole = all(is_none(args.keyword(name)) for name in _PARTIAL)
    if isinstance(x, Dataset):
        types = structures.types_in(x.element)
        is_short = x.has_short_batch and all((e.shape or ())[:1] == (DYNAMIC,) for e in types)
        size = DYNAMIC if is_short and types and is_whole else None
        element = structures.reshaped(x.element, lambda shape: shape and (size, *shape[1:]))
        is_open = any(DYNAMIC in (each.shape or ())[1:] for each in structures.types_in(element))
        return Feed(element, Batch(size, DYNAMIC if is_open else None), False)
    keras_float = None if method.endswith("_on_batch") else keras_float  # which convert nothing
    arrays = _of_arrays(x, keras_float)
    if not is_none(y):
        arrays = arrays, _of_arrays(y, keras_float)
    elif type(arrays) is tuple:
        arrays = (arrays,)
    if any(not is_none(args.keyword(name)) for name in ("sample_weight", "class_weight")):
        arrays = None
    rows = next((e.shape[0] for e in structures.types_in(arrays) if e.shape), None)
    if method.endswith("_on_batch"):
        return Feed(arrays, Batch(rows, None), True)
    asked = args.get("batch_size")
    most = const_of(_USUAL_SIZE if is_none(asked) else asked)
    size = _size(rows, most) if is_whole else None
    is_once = method != "fit" or const_of(args.get("epochs") or Const(1)) == 1

    def batched(shape: Shape) -> Shape:
        return shape and (size, *shape[1:])

    is_single = is_once and size is not None and size == rows
    return Feed(structures.reshaped(arrays, batched), Batch(size, None), is_single)


def _size(rows: int | None, most: object) -> int | None:
    """A last batch that is shorter has Keras trace the step for any size."""
    if rows is None or rows == STATIC or type(most) is not int or min(rows, most) < 1:
        return None
    return rows if rows <= most else DYNAMIC if rows % most else most


def _of_arrays(data: Value | None, keras_float: str | None) -> Structure:
    if data and (is_tensor(data) or is_numpy(data)):
        dtype, shape = type_of(data)
        if dtype and "float" in dtype:  # the versions differ on which are converted
            is_converted = dtype == "float32" or (dtype == "float64" and is_plain(data))
            dtype = keras_float if is_converted else None
        return Type(dtype, shape)
    entries = exact_entries(data) or dict(enumerate(exact_items(data) or ()))
    parts = {key: _of_arrays(each, keras_float) for key, each in entries.items()}
    if not parts or None in parts.values():  # a list of numbers is one array
        return None
    if exact_entries(data):
        return parts
    return tuple(parts.values()) if len(parts) > 1 else None
