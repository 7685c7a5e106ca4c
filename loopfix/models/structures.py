"""The types of a nest of tensors, as a dataset's element or a signature has them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import cast

from loopfix.core.sites import Site
from loopfix.facts.conversion import dtype_named, kind_of, type_of
from loopfix.facts.queries import exact_entries, is_plain
from loopfix.facts.types import Shape, Type
from loopfix.facts.values import Handle, Map, Seq, Value
from loopfix.models import tensors
from loopfix.models.tracer import Tracer
from loopfix.models.types import shape_given

# None stands for any nest.
Structure = Type | tuple["Structure", ...] | list["Structure"] | dict[Hashable, "Structure"] | None
_DEEPEST = 4


class Dataset(Handle):
    """A dataset, or an iterator over one."""

    element: Structure = None
    length: int | None = None
    has_fixed_order = False  # it has several elements, and each iterator begins with the same
    repeats_itself = False  # of an iterator: each pass of the loop makes one that begins alike
    has_short_batch = False  # its last batch is surely smaller than the others


def parts_of(structure: Structure) -> list[Structure] | None:
    """Of a list or a tuple."""
    is_leaf = structure is None or isinstance(structure, (Type, dict))
    return None if is_leaf else list(cast(Sequence[Structure], structure))


def types_in(structure: Structure) -> list[Type]:
    if isinstance(structure, Type):
        return [structure]
    parts = structure.values() if isinstance(structure, dict) else parts_of(structure) or ()
    return [each for part in parts for each in types_in(part)]


def _walk(value: Value, leaf: Callable[[Value], Structure | None], depth: int) -> Structure:
    if typed := leaf(value):
        return typed
    if isinstance(value, Seq) and value.items.exact and not value.fields and depth:
        parts = [_walk(each, leaf, depth - 1) for each in value.items.values]
        return parts if value.kind == "list" else tuple(parts) if value.kind == "tuple" else None
    if (entries := exact_entries(value)) and depth:
        return {key: _walk(each, leaf, depth - 1) for key, each in entries.items()}
    return None


def of_data(value: Value) -> Structure:
    """As `tf.data` takes it, for which a list of numbers is one tensor."""

    def leaf(each: Value) -> Structure:
        is_rows = isinstance(each, Seq) and each.kind == "list" and is_plain(each)
        return type_of(each) if is_rows or kind_of(each) == "tensor" else None

    return without_lists(_walk(value, leaf, _DEEPEST))


def without_lists(structure: Structure) -> Structure:
    """A dataset takes a list of tensors now for a tuple, now for one tensor."""
    if type(structure) is tuple:
        return tuple(map(without_lists, parts_of(structure) or ()))
    if isinstance(structure, dict):
        return {key: without_lists(each) for key, each in structure.items()}
    return None if isinstance(structure, list) else structure


def of_signature(value: Value) -> Structure:
    """From dtypes or `TensorSpec`s."""

    def leaf(each: Value) -> Structure:
        if isinstance(each, Handle) and each.name == "tf.TensorSpec":
            dtype = each.option("dtype")
            return Type(
                dtype_named(dtype) if dtype else "float32", shape_given(each.option("shape"))
            )
        return Type(name) if (name := dtype_named(each)) else None

    return _walk(value, leaf, _DEEPEST)


def reshaped(structure: Structure, change: Callable[[Shape], Shape | None]) -> Structure:
    if isinstance(structure, Type):
        return Type(structure.dtype, None if structure.shape is None else change(structure.shape))
    if isinstance(structure, dict):
        return {key: reshaped(each, change) for key, each in structure.items()}
    if structure is None:
        return None
    return type(structure)(reshaped(each, change) for each in structure)


def fed(t: Tracer, op: str, site: Site, structure: Structure) -> Value:
    """Tensors of these types, whose values come from outside the graph."""
    if isinstance(structure, Type):
        return tensors.fed(t, op, site, "tensor", structure)
    if isinstance(structure, dict):
        mapping = Map(t.tick())
        mapping.slots = {key: fed(t, op, site, each) for key, each in structure.items()}
        return mapping
    if structure is None:
        return tensors.fed(t, op, site)
    parts = [fed(t, op, site, each) for each in structure]
    return Seq("list" if isinstance(structure, list) else "tuple", parts, t.tick())
