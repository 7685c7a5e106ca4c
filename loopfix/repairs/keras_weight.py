"""Write a `tf.Variable` as `add_weight`, the only form that every Keras trains and saves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.events import VariableMade
from loopfix.facts.queries import const_of
from loopfix.facts.values import Handle, Instance, Tensor, Value, Variable
from loopfix.repairs import constants, layout, style
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.constants import Constant
from loopfix.repairs.dependencies import Destination
from loopfix.repairs.meanings import is_at, is_keras, needed_tensorflow_name, written
from loopfix.repairs.move import Cargo, Rewritten
from loopfix.source.outline import comments
from loopfix.source.tree import Tree

_PASSED_ON = ("trainable", "constraint")
_WEIGHT_NAME = re.compile(r"[\w.-]+")  # Keras 3 refuses a slash


def as_tracked(
    events: Sequence[VariableMade],
    made: Value,
    tree: Tree,
    cargo: Cargo,
    destination: Destination,
    layer: Instance,
) -> Cargo:
    """Make cargo that is bound for a Keras layer's `__init__` something that the layer tracks."""
    is_tracked = isinstance(made, Handle) or (isinstance(made, Instance) and is_keras(made.cls))
    if (
        is_tracked
        or events[0].maker.kind in ("keras_variable", "weight")
        or not is_keras(layer.cls)
    ):
        return cargo
    event = events[0]
    is_direct = is_at(tree, event.site, cargo.node)
    if not isinstance(made, Variable) or not is_direct or event.maker.kind != "variable":
        raise NoFixError("Keras 3 would not train it as an attribute; create it with `add_weight`")
    return cargo._replace(rewrite=partial(_add_weight, tree, events, destination))


def _add_weight(
    tree: Tree,
    events: Sequence[VariableMade],
    destination: Destination,
    renames: list[Edit],
    name: str,
) -> Rewritten:
    event, attribute = events[0], name.rpartition(".")[2]
    call = tree.find(event.site)
    parts = {
        key: node
        for key in ("initial_value", "name", "dtype", *_PASSED_ON)
        if (node := written(tree, event.args, key))
    }
    is_whole = isinstance(call, cst.Call) and len(parts) == len(call.args)
    if not is_whole or "initial_value" not in parts:
        raise NoFixError("it has arguments that `add_weight` does not take")
    tf = needed_tensorflow_name(event.ctx)
    texts = {key: layout.standalone(tree, node, renames) for key, node in parts.items()}
    if constant := _constant(tree, events, parts["initial_value"], texts, tf, renames):
        before, shape, dtype = [], constant.shape, constant.dtype
        initializer = f"{tf}.constant_initializer({constant.value})"
        if constant.op in ("zeros", "ones"):
            initializer = style.quoted(tree, constant.op)
    else:
        start = tree.fresh_name([f"initial_{attribute.lstrip('_')}"])
        value = _as_tensor(tree, events, parts["initial_value"], texts, tf, renames)
        old = layout.indent_at(tree, tree.start(parts["initial_value"]))
        before = [layout.reindented(f"{old}{start} = {value}", old, destination.indent).lstrip()]
        shape, dtype = f"{start}.shape", f"{start}.dtype"
        initializer = f"lambda shape, dtype=None: {start}"
    given = const_of(event.args.get("name"))
    label = given if isinstance(given, str) and _WEIGHT_NAME.fullmatch(given) else attribute
    # Without a dtype the weight would take the layer's, which its caller chooses.
    keywords = {"name": style.quoted(tree, label), "shape": shape, "dtype": dtype}
    keywords |= {"initializer": initializer, **{k: texts[k] for k in _PASSED_ON if k in texts}}
    items = [f"{key}={text}" for key, text in keywords.items()]
    opener = f"{destination.owner}.add_weight("
    value = style.bracketed(tree, opener, items, ")", destination.indent, f"{name} = ")
    kept = comments("\n".join([*before, value]))
    return Rewritten(value, [*(c for c in comments(tree.text(call)) if c not in kept), *before])


def _constant(
    tree: Tree,
    events: Sequence[VariableMade],
    node: cst.CSTNode,
    texts: dict[str, str],
    tf: str,
    renames: list[Edit],
) -> Constant | None:
    variable = events[0].value
    if constants.is_literal(node) and isinstance(variable, Tensor) and variable.shape is not None:
        if "dtype" not in texts and variable.dtype:
            return Constant(
                texts["initial_value"], str(list(variable.shape)), f"{tf}.{variable.dtype}"
            )
        if "." in texts.get("dtype", ""):
            return Constant(texts["initial_value"], str(list(variable.shape)), texts["dtype"])
    if events[0].deferred:
        return None
    return constants.describe(tree, node, [event.initial for event in events], tf, renames)


def _as_tensor(
    tree: Tree,
    events: Sequence[VariableMade],
    node: cst.CSTNode,
    texts: dict[str, str],
    tf: str,
    renames: list[Edit],
) -> str:
    """The initial value as an expression that has a `shape` and a `dtype`."""
    value = texts["initial_value"]
    if isinstance(node, cst.Lambda):
        value = layout.standalone(tree, node.body, renames)
    elif events[0].deferred:
        value = f"{layout.inlined(tree, node, renames)}()"
    if "dtype" in texts:
        return f"{tf}.convert_to_tensor({value}, {texts['dtype']})"
    is_tensor = all(type(event.initial) is Tensor for event in events)
    return value if is_tensor else f"{tf}.convert_to_tensor({value})"
