"""A Keras layer's `build` as a place to hoist to, for what is sized by the layer's input."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.context import Activation
from loopfix.facts.values import Class, Instance
from loopfix.repairs import attributes, layout
from loopfix.repairs.assignments import unpacked
from loopfix.repairs.choice import NoFixError
from loopfix.repairs.dependencies import Destination
from loopfix.source import nodes
from loopfix.source.scopes import Scope
from loopfix.source.tree import Tree, target_of, value_in

_CHANGES = "it is sized by the first input that the layer gets, and no longer by each"
_BUILT_BY_HAND = re.compile(r"(?<!\))\.build\(")
_SHAPE_FUNCTIONS = (".shape", ".int_shape")
_SHAPE_METHODS = ("get_shape", "as_list")


def in_build(tree: Tree, call: cst.FunctionDef, calls: Sequence[Activation]) -> Destination:
    """At the end of `build`, which is written if need be. `calls` are those of `call`."""
    layer, parameters = calls[0].receiver, nodes.parameter_names(call)
    bases = layer.cls.foreign_bases() if isinstance(layer, Instance) else []
    is_plain = bases and attributes.PLAIN_KERAS.issuperset(bases)
    if not isinstance(layer, Instance) or not is_plain or call.name.value != "call":
        raise NoFixError("")
    holder, cls = attributes.holder_of(tree, call, calls), tree.scope(call)
    build = attributes.method_of(cst.ensure_type(cls, cst.ClassDef), "build")
    defined = sum("build" in e.slots for e in layer.cls.lineage() if isinstance(e, Class))
    # A model that has no `build` of its own builds its layers when it is told to build.
    is_told = any(e.endswith("Model") for e in bases) and _BUILT_BY_HAND.search(tree.bare)
    if defined != bool(build) or len(parameters) < 2 or (is_told and not build):
        raise NoFixError("")
    own = nodes.parameter_names(build) if build else [parameters[0], "input_shape"]
    if len(own) != 2 or own[0] != parameters[0] or (build and tree.bindings(build, own[1])[1:]):
        raise NoFixError("")
    first = nodes.statements((build or call).body)[0]
    return replace(
        holder.destination(),
        scope=build or cls,
        indent=layout.indent_of(tree, first),
        place=partial(_append, tree, build) if build else partial(_write, tree, call),
        where="in `build`",
        require=partial(holder.require, ready_in=("__init__", "build")),
        stand_in=_Sizes(tree, call, own[1]).stand_in,
        changes=_CHANGES,
    )


def _append(tree: Tree, build: cst.FunctionDef, lines: str) -> list[Edit]:
    """Keras 3 takes no weight once the layer is marked as built."""
    statements = nodes.statements(build.body)
    for statement in statements:
        is_mark = nodes.dotted(target_of(statement)).endswith(".built")
        if is_mark or {"super", "build"} <= nodes.words(statement):
            return layout.insert_before(tree, statement, lines)
    return layout.insert_after(tree, statements[-1], lines)


def _write(tree: Tree, call: cst.FunctionDef, lines: str) -> list[Edit]:
    owner = nodes.parameter_names(call)[0]
    header = f"{layout.indent_of(tree, call)}def build({owner}, input_shape):\n"
    return [tree.insert(layout.head(tree, call), text) for text in (header, lines, "\n")]


class _Sizes:
    """The sizes of the first input of `call`, as `build` knows them."""

    def __init__(self, tree: Tree, call: cst.FunctionDef, shape: str) -> None:
        self.tree = tree
        self.call = call
        self.input = nodes.parameter_names(call)[1]
        self.shape = shape

    def stand_in(self, name: cst.Name, scope: Scope) -> Edit | None:
        tree = self.tree
        if scope is not self.call:
            return None
        if name.value == self.input:
            shape = self._shape_of(name)
            item = tree.parents[shape] if shape else None
            return tree.replace(shape, self.shape) if shape and self._is_width(item) else None
        size = self._unpacked(name.value)
        return tree.replace(name, f"{self.shape}[{size}]") if size else None

    def _shape_of(self, name: cst.Name) -> cst.CSTNode | None:
        """The `x.shape` of an `x` that is still the input, however that is spelt."""
        tree, parents = self.tree, self.tree.parents
        if tree.is_bound_in(self.call, name.value, (0, tree.start(tree.statement(name)))):
            return None
        node = parents[name]
        if isinstance(node, cst.Arg) and isinstance(node := parents[node], cst.Call):
            return node if nodes.dotted(node.func).endswith(_SHAPE_FUNCTIONS) else None
        if not isinstance(node, cst.Attribute) or node.attr.value not in ("shape", "get_shape"):
            return None
        while True:
            if isinstance(node, cst.Attribute) and node.attr.value in _SHAPE_METHODS:
                node = parents[node]
            outer = parents[node]
            if not isinstance(outer, cst.Attribute) or outer.attr.value not in _SHAPE_METHODS:
                return node
            node = outer

    def _is_width(self, item: cst.CSTNode | None) -> bool:
        """Whether it picks sizes other than the batch's, which `build` may not be told."""
        if not isinstance(item, cst.Subscript) or len(item.slice) != 1:
            return False
        return bool(re.fullmatch(r"-?[1-9]:?", self.tree.text(item.slice[0].slice)))

    def _unpacked(self, name: str) -> str:
        """The axis, for a name from `_, steps, width = x.shape` or `a, b = x.shape[1], ...`."""
        tree, bound = self.tree, self.tree.bindings(self.call, name)
        statement = tree.statement(bound[0]) if len(bound) == 1 else self.call
        target = target_of(statement) or statement
        targets: list[cst.CSTNode] = [*nodes.listed(target)]
        if bound[0] not in targets or "*" in tree.code(target):
            return ""
        value = dict[cst.CSTNode, cst.CSTNode](unpacked(statement)).get(bound[0])
        inputs = (e for e in nodes.names_used(value or statement) if e.value == self.input)
        shape = next(map(self._shape_of, inputs), None)
        if shape and shape is value_in(statement):
            return str(targets.index(bound[0]) or "")
        if isinstance(value, cst.Subscript) and value.value is shape and self._is_width(value):
            return tree.text(value.slice[0].slice)
        return ""
