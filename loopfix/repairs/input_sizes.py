"""Tell which sizes of its function's input an expression reads, and spell them for `build`."""

from __future__ import annotations

import re

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.repairs.assignments import unpacked, value_given
from loopfix.source import nodes
from loopfix.source.scopes import Scope
from loopfix.source.tree import Tree, target_of, value_in

_WIDTH = re.compile(r"-?[1-9]:?")  # `build` may not be told the size of the batch
_SHAPE_FUNCTIONS = ("shape", "int_shape")


def is_sized_by_batch(tree: Tree, node: cst.CSTNode, depth: int = 3) -> bool:
    """Whether an expression reads the first size of one of its function's arguments."""
    function = tree.scope(node)
    given = nodes.parameter_names(function) if isinstance(function, cst.FunctionDef) else []
    given = [each for each in given if each != "self"]
    if not given or not depth:
        return False
    argument = rf"\b(?:{'|'.join(given)})"
    shape = rf"{argument}\.(?:shape|get_shape\(\))(?:\.as_list\(\))?"
    if re.search(rf"{shape}(?:\[0\]|\s*[,)]|$)", tree.code(node)):
        return True
    for name in nodes.names_used(node):
        for bound in (e for e in tree.bindings(function, name.value) if e is not function):
            statement = tree.statement(bound)
            is_first = nodes.listed(target_of(statement) or bound)[:1] in ([], [bound])
            value = value_given(statement, name.value) or (is_first and value_in(statement))
            if value and is_sized_by_batch(tree, value, depth - 1):
                return True
    return False


class InputSizes:
    """Each method gives the text for an expression, or nothing if it is not of that kind."""

    def __init__(self, tree: Tree, call: cst.FunctionDef, shape: str) -> None:
        self.tree = tree
        self.call = call
        self.input = nodes.parameter_names(call)[1]
        self.shape = shape

    def stand_in(self, name: cst.Name, scope: Scope) -> Edit | None:
        """For the size that a name is, or is a part of."""
        tree = self.tree
        for node in (name, *tree.ancestors(name)) if scope is self.call else ():
            if node is tree.statement(name):
                break
            if text := self._size(node):
                return tree.replace(node, text)
        return None

    def _size(self, node: cst.CSTNode) -> str:
        if isinstance(node, cst.Name):
            whole, axis = self._unpacked_from(node)
            if whole and not axis:
                return self._size(whole)
        elif isinstance(node, cst.Subscript) and len(node.slice) == 1:
            whole, axis = node.value, self.tree.text(node.slice[0].slice)
        else:
            return ""
        # Keras 3 gives a tuple, so several sizes will do only as they are.
        is_usable = ":" not in axis or isinstance(self.tree.parents[node], cst.Arg)
        shape = self._shape(whole) if whole and is_usable else ""
        return f"{shape}[{axis}]" if shape and _WIDTH.fullmatch(axis) else ""

    def _shape(self, node: cst.CSTNode) -> str:
        if isinstance(node, cst.Attribute) and node.attr.value == "shape":
            return self._tensor(node.value)
        if not isinstance(node, cst.Call) or not isinstance(node.func, cst.Attribute):
            return ""
        method, owner = node.func.attr.value, node.func.value
        if method in _SHAPE_FUNCTIONS and len(node.args) == 1:
            return self._tensor(node.args[0].value)
        if method == "as_list":
            return self._shape(owner)
        return self._tensor(owner) if method == "get_shape" else ""

    def _tensor(self, node: cst.CSTNode) -> str:
        """The input, or one of a list of inputs, by its shape."""
        if not isinstance(node, cst.Name):
            return ""
        if node.value == self.input:
            before = 0, self.tree.start(self.tree.statement(node))
            return "" if self.tree.is_bound_in(self.call, node.value, before) else self.shape
        whole, place = self._unpacked_from(node)
        is_listed = isinstance(whole, cst.Name) and whole.value == self.input and place
        return f"{self.shape}[{place}]" if whole and is_listed and self._tensor(whole) else ""

    def _unpacked_from(self, name: cst.Name) -> tuple[cst.CSTNode | None, str]:
        """For the `b` of `a, b = x`: the `x` and its place. For that of `a, b = x, y`: the `y`."""
        bound = self.tree.bindings(self.call, name.value)
        if len(bound) != 1 or self.tree.start(bound[0]) > self.tree.start(name):
            return None, ""
        statement = self.tree.statement(bound[0])
        for target, value in unpacked(statement):
            if target is bound[0] and not isinstance(value, cst.Name):
                return value, ""
        targets = getattr(target_of(statement), "elements", ())
        for place, target in enumerate(targets):
            if target.value is bound[0] and isinstance(target, cst.Element):
                is_from_end = any(isinstance(e, cst.StarredElement) for e in targets[:place])
                return value_in(statement), str(place - len(targets) * is_from_end)
        return None, ""
