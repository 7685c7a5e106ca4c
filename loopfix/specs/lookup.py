"""Find a call's record and signature by its canonical name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import zip_longest
from typing import Literal

from loopfix.specs import generated, traits
from loopfix.specs.record import Spec

# The files of records, by the first part of the names in them.
_AREAS = {
    "tf": ("tf_math", "tf_arrays", "tf_nn", "tf_media", "tf_random", "tf_state", "tf_support"),
    "keras": ("keras_calls", "keras_ops"),
    "np": ("numpy_calls",),
}
_OTHER_AREAS = ("python_values", "python_system")


@cache
def spec_of(name: str) -> Spec | None:
    return _table(_AREAS.get(name.partition(".")[0], _OTHER_AREAS)).get(name)


def gives_float(call: str) -> bool:
    """Whether the result of an op or a layer is floating or complex, whatever it is given."""
    spec = spec_of(call)
    return spec.floats if spec else bool(traits.FLOATING_LAYERS.fullmatch(call))


def records() -> Iterator[tuple[str, Spec]]:
    for areas in (*_AREAS.values(), _OTHER_AREAS):
        yield from _records_in(areas)


@cache
def parameters_of(name: str, version: Literal[1, 2] | None) -> tuple[str, ...]:
    """The parameters that can be given by position, in order, in TensorFlow 1's or 2's namespace.

    With no version, as many as the two agree on. For Keras, version 1 is Keras 2, and version 2
    is what Keras 2 and 3 agree on. A call may take more arguments by position than are named here.
    """
    each = [text.split() for text in generated.signatures().get(name, "").split("|")]
    if not version and name in traits.TF2_ORDER:
        version = 2
    if version and len(each) == 2:
        each = [each[version - 1]]
    return tuple(parameter for parameter in agreed(each) if parameter != "*")


def agreed(signatures: Iterable[Sequence[str]]) -> list[str]:
    """The leading parameters that mean the same in all, then "*" if anything else can follow.

    A signature that has ended has no say, as a call with more arguments cannot be meant for it.
    """
    found: list[str] = []
    for column in zip_longest(*signatures):
        name, *others = {each for each in column if each}
        if others or name == "*":
            return [*found, "*"]
        found.append(name)
    return found


@cache
def _table(areas: tuple[str, ...]) -> dict[str, Spec]:
    return dict(_records_in(areas))


def _records_in(areas: tuple[str, ...]) -> Iterator[tuple[str, Spec]]:
    for area in areas:
        for spec, holders, names in import_module(f"loopfix.specs.{area}").ROWS:
            for holder in holders.split():
                for name in names.split():
                    yield f"{holder}.{name}", traits.added(f"{holder}.{name}", spec)
