"""The lists through which a module or a model hands out its parts."""

from __future__ import annotations

from loopfix.facts.queries import leaves
from loopfix.facts.values import UNKNOWN, Instance, Seq
from loopfix.interpreter import modules
from loopfix.models.tracer import Tracer

_DEPTH = 3


def note_parts(t: Tracer, whole: Instance) -> None:
    """Whoever goes through `submodules` or `layers` may reach the project's objects, and others."""
    bases = whole.cls.foreign_bases()
    name = "layers" if "keras.Model" in bases else "submodules" if "tf.Module" in bases else ""
    if not name or name in whole.slots or modules.class_member(t, whole.cls.lineage(), name):
        return
    if parts := _parts_of(whole, _DEPTH if name == "submodules" else 1):
        t.heap.write(whole, name, Seq("tuple", [*parts, UNKNOWN], t.tick(), exact=False))


def _parts_of(whole: Instance, depth: int) -> list[Instance]:
    held = (leaf for value in whole.slots.values() for leaf in leaves(value) if depth)
    parts = [each for each in held if isinstance(each, Instance) and each.cls.foreign_bases()]
    inner = (each for part in parts for each in _parts_of(part, depth - 1))
    return list(dict.fromkeys([*parts, *inner]))
