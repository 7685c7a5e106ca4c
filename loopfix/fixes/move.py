"""Move expressions, with the statements that they need, to an earlier place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import libcst as cst

from loopfix.analysis.context import Activation
from loopfix.analysis.expressions import owner_of
from loopfix.analysis.values import (
    OPAQUE,
    RANDOM,
    STATEFUL,
    UNKNOWN,
    Marks,
    Value,
    marks_of,
    settled,
)
from loopfix.fixes import layout
from loopfix.fixes.tree import NoFixError, Scope, Tree, target_of
from loopfix.model import Edit
from loopfix.source import nodes

UNREPEATABLE: Marks = frozenset([RANDOM, STATEFUL, OPAQUE])
_ALWAYS_RUN = (cst.With, cst.IndentedBlock, cst.SimpleStatementSuite, cst.SimpleStatementLine)


@dataclass
class Destination:
    scope: Scope
    indent: str
    place: Callable[[str], Edit]
    # The stretch of the scope that runs between the new place and the old one.
    passed: tuple[int, int]
    # The definition that the code leaves; it may change what the moved code reads.
    left: cst.CSTNode | None = None
    owner: str = ""  # `self`, if the results become attributes
    taken: frozenset[str] = frozenset()  # attribute names
    accepts: Callable[[cst.Name, cst.CSTNode], None] | None = None  # vets each name that stays
    moves_own: bool = True  # statements of the scope itself may move up too


@dataclass
class Cargo:
    node: cst.CSTNode
    activation: Activation
    wish: str  # a name for it, if it has none
    # Gives other text for it, from the renames; and statements to put before it.
    rewrite: Callable[[list[Edit], str], tuple[str, list[str]]] | None = None


@dataclass
class Move:
    tree: Tree
    destination: Destination
    names: list[str] = field(default_factory=list)  # of the cargo, afterwards
    claims: list[str] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)
    needed: dict[cst.CSTNode, bool] = field(default_factory=dict)  # statement: whether it stays too
    renames: list[Edit] = field(default_factory=list)
    new_names: set[str] = field(default_factory=set)

    def plan(self, cargo: list[Cargo]) -> list[Edit]:
        tree = self.tree
        for each in cargo:
            self._gather(each.node, each.activation)
        moving = [*self.needed, *(each.node for each in cargo)]
        for statement in self.needed:
            self._settle(statement, moving, cargo[0].activation)
        named = [(each, *self._name(each)) for each in cargo]
        lines = {statement: self._lifted(statement) for statement in self.needed}
        edits, cut = [], [statement for statement, stays in self.needed.items() if not stays]
        for each, name, whole in named:
            statement = tree.statement(each.node)
            value, before = layout.standalone(tree, each.node, self.renames), list[str]()
            if each.rewrite:
                value, before = each.rewrite(self.renames, name.rpartition(".")[2])
            old = layout.indent_at(tree, tree.span(each.node)[0])
            if whole:
                cut.append(statement)
                own = [tree.replace(each.node, value)] if each.rewrite else []
                outside = [e for e in self.renames if not own or not _covers(own[0], e)]
                text = layout.lifted(tree, statement, self.destination.indent, own + outside)
            else:
                edits.append(tree.replace(each.node, name))
                text = self._line(f"{name} = {value}", old)
            lines[each.node] = "".join(self._line(line, old) for line in before) + text
        edits += layout.removals(tree, cut, keep_comments=False)
        edits += [e for e in self.renames if not any(_covers(other, e) for other in edits)]
        text = "".join(lines[node] for node in sorted(lines, key=tree.start))
        return [self.destination.place(text), *edits]

    def _line(self, code: str, old: str) -> str:
        return layout.reindented(old + code, old, self.destination.indent) + "\n"

    def _lifted(self, statement: cst.CSTNode) -> str:
        tree = self.tree
        if not self.needed[statement]:
            return layout.lifted(tree, statement, self.destination.indent, self.renames)
        return self._line(tree.text(statement), layout.indent_of(tree, statement))

    def _gather(self, node: cst.CSTNode, activation: Activation) -> None:
        """Find the statements that an expression needs, and check the names that stay."""
        tree, destination = self.tree, self.destination
        if any(isinstance(n, cst.NamedExpr | cst.Yield | cst.Await) for n in nodes.walk(node)):
            raise NoFixError("its expression binds a name or yields")
        for name in nodes.names_used(node):
            scope = tree.resolve(name)
            if tree.is_within(scope, node) or name.value in ("True", "False", "None"):
                continue
            if name.value in ("super", "locals") or not isinstance(scope, Scope):
                raise NoFixError(f"it reads `{name.value}`, which exists only where it is")
            self._check_unchanged(name)
            if name.value == destination.owner and tree.bindings(scope, name.value) == [scope]:
                is_local = False
            elif scope is destination.scope:
                start, end = destination.passed
                bound = [b for b in tree.bindings(scope, name.value) if b is not scope]
                is_local = destination.moves_own and any(
                    start <= tree.span(binding)[0] < end for binding in bound
                )
            else:
                is_local = not tree.is_within(destination.scope, scope)
            if is_local:
                self._bring(name, scope, activation)
            elif destination.accepts:
                destination.accepts(name, scope)

    def _check_unchanged(self, name: cst.Name) -> None:
        tree, destination = self.tree, self.destination
        stretches = [
            destination.passed,
            *([tree.span(destination.left)] if destination.left else []),
        ]
        node: cst.CSTNode = name
        while dotted := nodes.dotted(node):
            if any(tree.is_mutated(dotted, *stretch) for stretch in stretches):
                raise NoFixError(f"it reads `{dotted}`, which is changed on the way")
            node = tree.parents[node]
        if tree.is_declared(name.value):
            raise NoFixError(f"it reads `{name.value}`, which a function rebinds")

    def _bring(self, name: cst.Name, scope: Scope, activation: Activation) -> None:
        tree = self.tree
        statement = tree.sole_assignment(scope, name.value)
        if tree.bindings(scope, name.value)[0] is scope:
            raise NoFixError(f"it reads the parameter `{name.value}`")
        if not statement or not statement.value or not self._always_precedes(statement, name):
            raise NoFixError(f"it reads `{name.value}`, whose value depends on the path taken")
        if statement not in self.needed:
            self.needed[statement] = False
            self._gather(statement.value, activation)

    def _always_precedes(self, statement: cst.CSTNode, use: cst.CSTNode) -> bool:
        tree = self.tree
        same_scope = tree.scope(statement) is tree.scope(use)
        if same_scope and tree.span(statement)[1] > tree.span(use)[0]:
            return False
        for ancestor in tree.ancestors(statement):
            if tree.is_within(use, ancestor):
                return isinstance(ancestor, _ALWAYS_RUN + (cst.Module,))
            if isinstance(ancestor, cst.With):
                self.risks.append("a value that it needs would leave its `with` block")
            elif not isinstance(ancestor, _ALWAYS_RUN):
                return False
        return False

    def _settle(
        self, statement: cst.CSTNode, moving: list[cst.CSTNode], activation: Activation
    ) -> None:
        """Decide what becomes of a needed statement that other code reads too."""
        tree, destination = self.tree, self.destination
        target = cst.ensure_type(target_of(statement), cst.Name)
        scope = tree.scope(statement)
        shared = any(
            not any(tree.is_within(reference, node) for node in moving)
            for reference in tree.references(scope, target.value)
        )
        if shared and marks_of(value_of(activation, target.value)) & UNREPEATABLE:
            self.risks.append(f"`{target.value}` would be computed once, for all its uses")
        if destination.owner:
            if tree.bindings(destination.scope, target.value) or self._is_read(target.value):
                raise NoFixError(f"`{target.value}` means something else in `__init__`")
            self.needed[statement] = shared
            self._claim(target.value)
        else:
            self._rename(target, scope, self._free_name(target.value, scope))

    def _is_read(self, name: str) -> bool:
        return any(
            self.tree.scope(each) is self.destination.scope for each in self.tree.mentions(name)
        )

    def _name(self, cargo: Cargo) -> tuple[str, bool]:
        """The cargo's name afterwards, and whether its whole statement moves."""
        tree = self.tree
        statement = tree.statement(cargo.node)
        scope = tree.scope(cargo.node)
        is_value = getattr(statement, "value", None) is cargo.node
        target = target_of(statement) if is_value else None
        whole = False
        if isinstance(target, cst.Name):
            whole = tree.sole_assignment(scope, target.value) is statement
            name = self._attribute(target.value) or self._free_name(target.value, scope, whole)
            if whole:
                self._rename(target, scope, name)
        elif isinstance(target, cst.Attribute) and self._can_move_store(target, scope):
            name, whole = nodes.dotted(target), True
        else:
            wish = (
                target.attr.value.lstrip("_") if isinstance(target, cst.Attribute) else cargo.wish
            )
            name = self._attribute(wish) or self._claim(self._fresh(wish, scope, plain=True))
        self.names.append(name)
        return name, whole

    def _can_move_store(self, target: cst.Attribute, scope: Scope) -> bool:
        """Whether `self.x = ...` may move as it is: nothing else on the way touches `self.x`."""
        tree, destination = self.tree, self.destination
        if not isinstance(target.value, cst.Name):
            return False
        home = tree.resolve(target.value)
        reachable = target.value.value == destination.owner or (
            not destination.owner and tree.is_within(destination.scope, home)
        )
        start, end = tree.span(target)
        first = tree.start(destination.left) if destination.left else destination.passed[0]
        dotted = nodes.dotted(target)
        touched = dotted in tree.bare[first:start] or tree.is_mutated(
            dotted, end, tree.span(scope)[1]
        )
        return reachable and not touched and len(tree.bindings(home, target.value.value)) == 1  # type: ignore[arg-type]

    def _attribute(self, wish: str) -> str:
        destination = self.destination
        if not destination.owner:
            return ""
        taken = destination.taken | self.new_names
        options = [wish, *(f"{wish}_{number}" for number in range(2, len(taken) + 3))]
        return f"{destination.owner}.{self._claim(next(o for o in options if o not in taken))}"

    def _free_name(self, name: str, scope: Scope, may_keep: bool = True) -> str:
        """The same name, unless it would hide or overwrite another at the destination."""
        tree, home = self.tree, self.destination.scope
        if scope is home and may_keep:
            return name
        between = [s for s in tree.scopes(scope) if s is not home and tree.is_within(s, home)]
        clashes = name in self.new_names or any(tree.bindings(s, name) for s in [home, *between])
        nearby = tree.mentions(name) if home is tree.module else nodes.names_used(home)
        clashes = clashes or any(
            each.value == name and tree.is_within(home, tree.resolve(each)) for each in nearby
        )
        return self._claim(name if may_keep and not clashes else self._fresh(name, scope))

    def _fresh(self, name: str, scope: Scope, plain: bool = False) -> str:
        prefix = scope.name.value.strip("_") if isinstance(scope, cst.FunctionDef) else "hoisted"
        return self.tree.fresh_name(
            [*[name] * plain, f"{prefix}_{name.lstrip('_')}"], self.new_names
        )

    def _claim(self, name: str) -> str:
        self.new_names.add(name)
        self.claims.append(
            f"{self.tree.source.path}:{self.tree.start(self.destination.scope)}:{name}"
        )
        return name

    def _rename(self, target: cst.Name, scope: Scope, name: str) -> None:
        if name != target.value:
            every = [target, *self.tree.references(scope, target.value)]
            self.renames += [self.tree.replace(each, name) for each in every]


def value_of(activation: Activation, name: str) -> Value:
    owner = owner_of(activation.scope, name)
    return settled(owner.slots[name]) if owner else UNKNOWN


def _covers(outer: Edit, inner: Edit) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end and outer.start < outer.end
