"""Whether a function may go on to read a name, as AutoGraph decides what to carry.

AutoGraph also counts reads in nested functions and in handlers, so it carries at least these.
"""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from loopfix.source import nodes, scopes
from loopfix.source.memo import by_node


def is_read_after(function: nodes.Callable, statement: cst.CSTNode, name: str) -> bool:
    return statement in _Liveness.of(function, name).after


def is_read_by_next_pass(function: nodes.Callable, loop: cst.CSTNode, name: str) -> bool:
    return loop in _Liveness.of(function, name).by_next_pass


def reads(node: cst.CSTNode | None, name: str) -> bool:
    if node is None or type(node) in nodes.SCOPES or name not in nodes.words(node):
        return False
    if type(node) is cst.Name:
        return True
    if isinstance(node, (cst.Attribute, cst.Arg, cst.NamedExpr)):
        return reads(node.value, name)
    if isinstance(node, cst.BaseComp) and name in scopes.loop_names(node):
        return reads(node.for_in.iter, name)
    bound = () if type(node) is cst.AugAssign else nodes.own_targets(node)
    if any(nodes.dotted(target) == name for target in bound):
        return reads(getattr(node, "value", None), name)
    return any(reads(child, name) for child in nodes.children(node))


class _Liveness:
    def __init__(self, name: str) -> None:
        self._name = name
        self.after: set[cst.CSTNode] = set()
        self.by_next_pass: set[cst.CSTNode] = set()

    @staticmethod
    @by_node
    def of(function: nodes.Callable, name: str) -> _Liveness:
        liveness = _Liveness(name)
        if isinstance(function, cst.FunctionDef):
            liveness._before(nodes.statements(function.body), False, (False, False))
        return liveness

    def _before(self, block: Sequence[cst.CSTNode], live: bool, exits: tuple[bool, bool]) -> bool:
        """`exits`: whether it is read after a `break`, and after a `continue`."""
        for statement in reversed(block):
            if live:
                self.after.add(statement)
            live = self._statement(statement, live, exits)
        return live

    def _statement(self, node: cst.CSTNode, live: bool, exits: tuple[bool, bool]) -> bool:
        name = self._name
        if isinstance(node, (cst.Break, cst.Continue)):
            return exits[isinstance(node, cst.Continue)]
        if isinstance(node, cst.If):
            other = node.orelse
            otherwise = nodes.statements(other.body) if isinstance(other, cst.Else) else [other]
            branches = [nodes.statements(node.body), list(filter(None, otherwise))]
            found = [self._before(branch, live, exits) for branch in branches]
            return reads(node.test, name) or any(found)
        if isinstance(node, (cst.For, cst.While)):
            return self._loop(node, live)
        if isinstance(node, (cst.With, cst.Try)):
            inside = self._before(nodes.statements(node.body), live, exits)
            items = node.items if isinstance(node, cst.With) else ()
            is_bound = any(self._binds(item) for item in items)
            return any(reads(item.item, name) for item in items) or (inside and not is_bound)
        if isinstance(node, cst.Match):
            return reads(node.subject, name)
        ends = isinstance(node, (cst.Return, cst.Raise)) or self._binds(node)
        return reads(node, name) or (live and not ends)

    def _loop(self, node: cst.For | cst.While, live: bool) -> bool:
        body = nodes.statements(node.body)
        is_target = any(nodes.dotted(each) == self._name for each in nodes.own_targets(node))
        in_body = self._before(body, False, (False, False)) and not is_target
        again = in_body or (isinstance(node, cst.While) and reads(node.test, self._name))
        if again:
            self.by_next_pass.add(node)
        at_head = again or (live and not is_target)
        self._before(body, at_head, (live, at_head))
        return at_head or (isinstance(node, cst.For) and reads(node.iter, self._name))

    def _binds(self, node: cst.CSTNode) -> bool:
        targets = nodes.own_targets(node) if type(node) in nodes.SCOPES else nodes.targets(node)
        return any(type(each) is cst.Name and each.value == self._name for each in targets)
