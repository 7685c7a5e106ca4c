"""Find the statements that an expression needs, and check that it means the same elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.expressions import owner_of
from loopfix.analysis.values import (
    OPAQUE,
    RANDOM,
    STATEFUL,
    UNKNOWN,
    Handle,
    Instance,
    Map,
    Marks,
    Plain,
    Seq,
    Unknown,
    Value,
    Variable,
    leaves,
    marks_of,
    settled,
)
from loopfix.core.findings import Edit
from loopfix.fixes import changes
from loopfix.fixes.choice import NoFixError
from loopfix.fixes.tree import Assignment, Scope, Stretch, Tree, binds_or_yields, target_of
from loopfix.source import nodes

UNREPEATABLE: Marks = frozenset([RANDOM, STATEFUL, OPAQUE])
_FIXED = ("shape", "dtype", "get_shape")
_ALWAYS_RUN = (cst.With, cst.IndentedBlock, cst.SimpleStatementSuite, cst.SimpleStatementLine)


@dataclass
class Destination:
    """A place that code can be moved to."""

    scope: Scope
    indent: str
    place: Callable[[str], list[Edit]]  # puts lines there
    where: str  # for the fix's description
    # The stretch of the scope that runs between the new place and the old one.
    passed: Stretch = (0, 0)
    # The definition that the code leaves; it may change what the moved code reads.
    left: cst.CSTNode | None = None
    owner: str = ""  # `self`, if the results become attributes
    attribute: Callable[[str, set[str]], str] | None = None  # names one, from a wish
    # Vets each name that stays bound where it is. Without it, the scope's own statements move too.
    vet: Callable[[cst.Name, Scope], list[str]] | None = None
    risks: Sequence[str] = ()


@dataclass
class Needed:
    """An assignment that has to move with the expression."""

    statement: Assignment
    target: cst.Name
    value: Value
    shared: bool = False  # code that stays behind reads it too


class Dependencies:
    def __init__(self, tree: Tree, destination: Destination) -> None:
        self.tree = tree
        self.destination = destination
        self.needed: dict[cst.CSTNode, Needed] = {}
        self.risks: list[str] = []
        self._stretches = [destination.passed]
        if destination.left:
            self._stretches.append(tree.span(destination.left))

    def gather(self, node: cst.CSTNode, activation: Activation) -> None:
        tree = self.tree
        if binds_or_yields(node):
            raise NoFixError("its expression binds a name or yields")
        self._check_callees(node)
        for name in nodes.names_used(node):
            scope = tree.resolve(name)
            if tree.is_within(scope, node) or name.value in ("True", "False", "None"):
                continue
            if name.value in ("super", "locals") or not isinstance(scope, Scope):
                raise NoFixError(f"it reads `{name.value}`, which exists only where it is")
            self._check_unchanged(name, scope)
            if self._may_change_unseen(name, scope, value_of(activation, name.value)):
                self.risks.append(f"it reads `{name.value}`, which other code may change first")
            if self._must_move(name, scope):
                self._bring(name, scope, activation)
            elif self.destination.vet:
                self.risks += self.destination.vet(name, scope)

    def settle(self, cargo: Sequence[cst.CSTNode]) -> None:
        """Once all is gathered: note which of the needed values other code reads too."""
        tree, moving = self.tree, [*self.needed, *cargo]
        for needed in self.needed.values():
            name = needed.target.value
            needed.shared = any(
                not any(tree.is_within(reference, node) for node in moving)
                for reference in tree.references(tree.scope(needed.statement), name)
            )
            if needed.shared and marks_of(needed.value) & UNREPEATABLE:
                self.risks.append(f"`{name}` would be computed once, for all its uses")
            elif any(isinstance(leaf, Variable) for leaf in leaves(needed.value)):
                self.risks.append(f"the variable `{name}` would move with it")
            elif needed.shared and isinstance(needed.value, Instance | Handle):
                self.risks.append(f"`{name}` would be made once, for all its uses")

    def _must_move(self, name: cst.Name, scope: Scope) -> bool:
        tree, destination = self.tree, self.destination
        if name.value == destination.owner and tree.bindings(scope, name.value) == [scope]:
            return False
        if scope is destination.scope:
            return not destination.vet and tree.is_bound_in(scope, name.value, destination.passed)
        return not tree.is_within(destination.scope, scope)

    def _check_unchanged(self, name: cst.Name, scope: Scope) -> None:
        if changed := changes.first_changed(self.tree, name, self._stretches):
            raise NoFixError(f"it reads `{changed}`, which may be changed before it is made")
        if self.tree.is_declared(scope, name.value):
            raise NoFixError(f"it reads `{name.value}`, which a function rebinds")

    def _check_callees(self, node: cst.CSTNode) -> None:
        """What the file's own functions read, when an expression calls them, it reads too."""
        tree, destination = self.tree, self.destination
        for function in changes.callees(tree, [tree.span(node)]):
            for name in nodes.names_used(function.body):
                scope = tree.resolve(name)
                is_own = tree.is_within(scope, function) and name.value != "self"
                if is_own or not isinstance(scope, Scope) or tree.is_within(node, function):
                    continue
                self._check_unchanged(name, scope)
                if scope is destination.scope and self._must_move(name, scope):
                    raise NoFixError(f"it needs `{name.value}`, which is bound on the way")

    def _may_change_unseen(self, name: cst.Name, scope: Scope, value: Value) -> bool:
        """Whether code on the way has the means to change an object that is read."""
        if not isinstance(value, Unknown) and not _is_mutable(value):
            return False
        tree = self.tree
        others = [each for each in tree.references(scope, name.value) if each is not name]
        access = tree.parents[name]
        reads_state = isinstance(access, cst.Attribute) and access.attr.value not in _FIXED
        if isinstance(value, Unknown) and reads_state:
            return any(changes.is_called_on(tree, each) for each in self._on_the_way(others))
        if not _is_mutable(value):
            return False
        is_aliased = any(changes.is_changed_by_alias(tree, each) for each in others)
        return is_aliased or any(
            changes.is_handed_out(tree, each) for each in self._on_the_way(others)
        )

    def _on_the_way(self, names: list[cst.Name]) -> list[cst.Name]:
        start = self.tree.start
        return [
            n for n in names if any(first <= start(n) < last for first, last in self._stretches)
        ]

    def _bring(self, name: cst.Name, scope: Scope, activation: Activation) -> None:
        tree = self.tree
        if tree.bindings(scope, name.value)[0] is scope:
            raise NoFixError(f"it reads the parameter `{name.value}`")
        statement = tree.sole_assignment(scope, name.value)
        if not statement or not statement.value:
            raise NoFixError(f"it reads `{name.value}`, which is not set by one plain assignment")
        if not self._always_precedes(statement, name):
            raise NoFixError(f"it reads `{name.value}`, whose value depends on the path taken")
        if statement not in self.needed:
            target = cst.ensure_type(target_of(statement), cst.Name)
            self.needed[statement] = Needed(statement, target, value_of(activation, name.value))
            self.gather(statement.value, activation)

    def _always_precedes(self, statement: cst.CSTNode, use: cst.CSTNode) -> bool:
        tree = self.tree
        if tree.scope(statement) is tree.scope(use) and tree.end(statement) > tree.start(use):
            return False
        for ancestor in tree.ancestors(statement):
            if tree.is_within(use, ancestor):
                return isinstance(ancestor, (*_ALWAYS_RUN, cst.Module))
            if isinstance(ancestor, cst.With):
                self.risks.append("a value that it needs would leave its `with` block")
            elif not isinstance(ancestor, _ALWAYS_RUN):
                return False
        return False


def value_of(activation: Activation, name: str) -> Value:
    owner = owner_of(activation.scope, name)
    return settled(owner.slots[name]) if owner else UNKNOWN


def _is_mutable(value: Value) -> bool:
    if isinstance(value, Seq):
        return value.kind == "list"
    return isinstance(value, Map) or (isinstance(value, Plain) and value.kind == "array")
