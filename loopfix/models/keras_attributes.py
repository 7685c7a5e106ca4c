"""The attributes of Keras's own objects whose values are known."""

from __future__ import annotations

from loopfix.core.sites import Site
from loopfix.facts.queries import is_handle
from loopfix.facts.types import Type
from loopfix.facts.values import UNKNOWN, Handle, Instance, Method, Seq, Tensor, Value
from loopfix.models import library_cells, subclasses, tensors
from loopfix.models.keras_models import layers_in, parts_of
from loopfix.models.tracer import Tracer


def get(t: Tracer, base: Value, name: str, site: Site) -> Value | None:
    if isinstance(base, Handle) and (base.name, name) == ("keras.layers.RNN", "cell"):
        return cell if isinstance(cell := base.option("cell"), Instance) else None
    if t.recorder or name in getattr(base, "slots", ()):
        return None
    if name == "iterations" and t.ctx.batch and _is_optimizer(base):
        return tensors.fed(t, name, site, "tensor", Type(None, ()))
    if isinstance(base, Handle) and name == "state_size":
        return library_cells.state_size(t, base)
    return _layers_of(t, base) if isinstance(base, Handle) and name == "layers" else None


def _is_optimizer(value: Value) -> bool:
    if isinstance(value, Method) and isinstance(value.receiver, Instance):
        return value.name == "optimizer" and subclasses.is_keras(value.receiver.cls)
    return is_handle(value, "optimizer")


def _layers_of(t: Tracer, model: Handle) -> Value | None:
    if model.name == "keras.Sequential" and (layers := _stacked(t, model)):
        return layers
    own = [each for each in layers_in(t, model) if isinstance(each, Instance)]
    return Seq("list", [*own, UNKNOWN], t.tick(), exact=False) if own else None


def _stacked(t: Tracer, model: Handle) -> Seq | None:
    parts = [each for each in parts_of(model) if isinstance(each, (Handle, Instance, Tensor))]
    is_whole = len(parts) == len(parts_of(model)) and model not in t.heap.exposed
    layers = [each for each in parts if not isinstance(each, Tensor)]
    has_input = any(getattr(each, "name", "").endswith("InputLayer") for each in layers)
    return Seq("list", layers, t.tick()) if is_whole and not has_input else None
