"""Find the statements that have to move with an expression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.repairs.choice import NoFixError
from loopfix.source import nodes
from loopfix.source.scopes import Scope
from loopfix.source.tree import Assignment, Stretch, Tree, binds_or_yields, target_of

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
    left: cst.CSTNode | None = None  # the definition that the code leaves
    owner: str = ""  # `self`, if the results become attributes
    attribute: Callable[[str, set[str]], str] | None = None  # names one, from a wish
    # Refuses a name that has no value there yet. Without it, the scope's own statements move too.
    require: Callable[[cst.Name, Scope], None] | None = None
    # Spells a name that has no value there in another way, if it can.
    stand_in: Callable[[cst.Name, Scope], Edit | None] | None = None
    changes: str = ""  # what putting lines there changes in any case


@dataclass
class Needed:
    """An assignment that has to move with the expression."""

    statement: Assignment
    target: cst.Name
    shared: bool = False  # code that stays behind reads it too


class Needs(NamedTuple):
    statements: list[Needed]
    stand_ins: list[Edit]  # for the moved text alone


def needed_by(tree: Tree, cargo: Sequence[cst.CSTNode], destination: Destination) -> Needs:
    found: dict[cst.CSTNode, Needed] = {}
    stand_ins: list[Edit] = []

    def gather(node: cst.CSTNode) -> None:
        if binds_or_yields(node):
            raise NoFixError("its expression binds a name or yields")
        for name in nodes.names_used(node):
            scope = tree.resolve(name)
            if tree.is_within(scope, node) or name.value in ("True", "False", "None"):
                continue
            if name.value in ("super", "locals") or not isinstance(scope, Scope):
                raise NoFixError(f"it reads `{name.value}`, which exists only where it is")
            if destination.stand_in and (edit := destination.stand_in(name, scope)):
                stand_ins.append(edit)
            elif _must_move(tree, name, scope, destination):
                statement, value = _assignment_of(tree, name, scope)
                if statement not in found:
                    target = cst.ensure_type(target_of(statement), cst.Name)
                    found[statement] = Needed(statement, target)
                    gather(value)
            elif destination.require:
                destination.require(name, scope)

    for node in cargo:
        gather(node)
    moving = [*found, *cargo]
    for needed in found.values():
        needed.shared = any(
            not any(tree.is_within(reference, node) for node in moving)
            for reference in tree.references(tree.scope(needed.statement), needed.target.value)
        )
    return Needs(list(found.values()), stand_ins)


def _must_move(tree: Tree, name: cst.Name, scope: Scope, destination: Destination) -> bool:
    if name.value == destination.owner and tree.bindings(scope, name.value) == [scope]:
        return False
    if scope is destination.scope:
        return not destination.require and tree.is_bound_in(scope, name.value, destination.passed)
    return not tree.is_within(destination.scope, scope)


def _assignment_of(tree: Tree, name: cst.Name, scope: Scope) -> tuple[Assignment, cst.CSTNode]:
    if scope in tree.bindings(scope, name.value):
        raise NoFixError(f"it reads the parameter `{name.value}`")
    statement = tree.sole_assignment(scope, name.value)
    if not statement or not statement.value:
        raise NoFixError(f"it reads `{name.value}`, which is not set by one plain assignment")
    if not _always_precedes(tree, statement, name):
        raise NoFixError(f"it reads `{name.value}`, whose value depends on the path taken")
    return statement, statement.value


def _always_precedes(tree: Tree, statement: cst.CSTNode, use: cst.CSTNode) -> bool:
    if tree.scope(statement) is tree.scope(use) and tree.end(statement) > tree.start(use):
        return False
    for ancestor in tree.ancestors(statement):
        if tree.is_within(use, ancestor):
            return isinstance(ancestor, (*_ALWAYS_RUN, cst.Module))
        if not isinstance(ancestor, _ALWAYS_RUN):
            return False
    return False
