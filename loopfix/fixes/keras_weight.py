"""Write a `tf.Variable` as `add_weight`, the only form that every Keras trains and saves."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.events import VariableMade
from loopfix.analysis.models import layers
from loopfix.analysis.values import Handle, Instance, Tensor, Value, Variable, const_of
from loopfix.fixes import constants, layout
from loopfix.fixes.move import Cargo, Destination
from loopfix.fixes.tree import NoFixError, Tree
from loopfix.model import Edit

_PASSED_ON = ("trainable", "constraint")


def dress(
    event: VariableMade,
    made: Value,
    tree: Tree,
    cargo: Cargo,
    destination: Destination,
    holder: Activation,
    risks: list[str],
) -> None:
    """Make cargo that is bound for a Keras layer's `__init__` something that the layer tracks."""
    layer = holder.receiver
    if not destination.owner or not isinstance(layer, Instance) or not layers.is_keras(layer.cls):
        return
    if isinstance(made, Handle) or (isinstance(made, Instance) and layers.is_keras(made.cls)):
        return
    is_direct = event.site.chunk.source is tree.source and tree.find(event.site) is cargo.node
    if not isinstance(made, Variable) or not is_direct or event.maker.kind != "variable":
        raise NoFixError("Keras 3 would not train it as an attribute; create it with `add_weight`")
    cargo.rewrite = lambda renames, name: _add_weight(tree, event, destination, renames, name)


def _add_weight(
    tree: Tree, event: VariableMade, destination: Destination, renames: list[Edit], name: str
) -> tuple[str, list[str]]:
    args = event.args
    parts = {
        key: tree.find(args.site.at(argument.value))
        for key in ("initial_value", "name", "dtype", *_PASSED_ON)
        if (argument := args.node(key))
    }
    tf = constants.tensorflow_name(event.ctx.activation)
    call = cst.ensure_type(tree.find(event.site), cst.Call)
    if len(parts) != len(call.args) or "initial_value" not in parts or not tf:
        raise NoFixError("it has arguments that `add_weight` does not take")
    texts = {key: layout.standalone(tree, node, renames) for key, node in parts.items()}
    given = const_of(args.get("name"))
    label = given if isinstance(given, str) and given.isidentifier() else name
    node = parts["initial_value"]
    constant = (
        None if event.deferred else constants.describe(tree, node, event.initial, tf, renames)
    )
    variable = event.value
    if constants.is_literal(node) and isinstance(variable, Tensor) and variable.shape is not None:
        dtype = texts.get("dtype", f"{tf}.{variable.dtype}")
        constant = constants.Constant(texts["initial_value"], str(list(variable.shape)), dtype, "")
    before = []
    if constant:
        shape, dtype = constant.shape, constant.dtype
        initializer = f"{tf}.constant_initializer({constant.value})"
        if constant.op in ("zeros", "ones"):
            initializer = layout.quoted(tree, constant.op)
    else:
        start = tree.fresh_name([f"initial_{name}"])
        value = texts["initial_value"]
        if event.deferred:
            is_lambda = isinstance(node, cst.Lambda)
            value = layout.standalone(tree, node.body, renames) if is_lambda else f"{value}()"  # type: ignore[attr-defined]
        if type(event.initial) is not Tensor or "dtype" in texts:
            value = (
                f"{tf}.convert_to_tensor({', '.join(filter(None, [value, texts.get('dtype')]))})"
            )
        before = [f"{start} = {value}"]
        shape, dtype = f"{start}.shape", f"{start}.dtype"
        initializer = f"lambda shape, dtype=None: {start}"
    keywords = {"name": layout.quoted(tree, label), "shape": shape, "initializer": initializer}
    if not (
        isinstance(variable, Tensor)
        and variable.dtype == "float32"
        and "dtype" not in texts
        and constant
        and dtype.endswith(".float32")
    ):
        keywords["dtype"] = dtype
    keywords |= {key: texts[key] for key in _PASSED_ON if key in texts}
    listed = ", ".join(f"{key}={text}" for key, text in keywords.items())
    return f"{destination.owner}.add_weight({listed})", before
