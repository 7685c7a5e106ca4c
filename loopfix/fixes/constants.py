"""Read a plain constant tensor back as the texts of its value, shape and dtype."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.values import Seq, Symbol, Tensor, Value, is_none, is_plain, leaves, settled
from loopfix.fixes import layout
from loopfix.fixes.tree import Tree
from loopfix.model import Edit
from loopfix.source import nodes
from loopfix.source.outline import comments

_LITERAL_PARTS = (cst.Integer, cst.Float, cst.List, cst.Tuple, cst.Element, cst.UnaryOperation)
_FILLS = {"zeros": "0", "ones": "1"}


class Constant(NamedTuple):
    value: str
    shape: str
    dtype: str
    op: str


def tensorflow_name(activation: Activation) -> str:
    """What the code calls TensorFlow's top-level module; empty if it has no such name."""
    scope = activation.scope
    shadowed: set[object] = set()
    while True:
        for name, value in sorted(scope.slots.items(), key=lambda slot: slot[0] != "tf"):
            value = settled(value)
            if isinstance(value, Symbol) and value.name == "tf" and name not in shadowed:
                return str(name)
        shadowed.update(scope.slots)
        if not scope.parent:
            return "" if "tf" in shadowed or not activation.chunk.mentions(["tf."]) else "tf"
        scope = scope.parent


def is_literal(node: cst.CSTNode) -> bool:
    return all(isinstance(part, _LITERAL_PARTS) for part in nodes.walk(node))


def describe(
    tree: Tree, node: cst.CSTNode, tensor: Value | None, tf: str, renames: list[Edit]
) -> Constant | None:
    """The constant that `node` builds, if that can be told for every call of its function."""
    if not isinstance(tensor, Tensor) or not tensor.args or not tf or comments(tree.text(node)):
        return None
    args, op = tensor.args, tensor.op
    if op not in ("constant", "fill", *_FILLS) or tensor.site.chunk.source is not tree.source:
        return None
    if tree.find(tensor.site) is not node or len(args.written) != len(getattr(node, "args", ())):
        return None

    def written(name: str) -> cst.CSTNode | None:
        argument = args.node(name)
        return tree.find(args.site.at(argument.value)) if argument else None

    def text(part: cst.CSTNode) -> str:
        return layout.rendered(tree, *tree.outer_span(part), renames)

    shape_name = "dims" if op == "fill" else "shape"
    value, shape, dtype = written("value"), written(shape_name), written("dtype")
    literal = value is not None and is_literal(value)
    if op not in _FILLS and not (value and is_plain(args.get("value") or tensor)):
        return None
    if tensor.dtype in ("bool", "string") or (dtype and is_none(args.get("dtype"))):
        return None
    if dtype:
        dtype_text = text(dtype)
    elif op in _FILLS or (literal and tensor.dtype):
        dtype_text = f"{tf}.{tensor.dtype}"
    else:
        return None
    if shape:
        given = args.get(shape_name) or tensor
        if not isinstance(given, Seq) or any(isinstance(leaf, Tensor) for leaf in leaves(given)):
            return None
        shape_text = text(shape)
    elif literal and tensor.shape is not None:
        shape_text = str(list(tensor.shape))
    else:
        return None
    return Constant(text(value) if value else _FILLS[op], shape_text, dtype_text, op)
