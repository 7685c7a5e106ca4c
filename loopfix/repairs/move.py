"""Move expressions, with the statements that they need, to an earlier place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import libcst as cst

from loopfix.core.findings import Edit
from loopfix.facts.repairs import Candidate, Intent
from loopfix.repairs import layout
from loopfix.repairs.assignments import unpacked
from loopfix.repairs.choice import NoFixError, in_turn
from loopfix.repairs.dependencies import Destination, Needed, Needs, needed_by
from loopfix.repairs.naming import given_in
from loopfix.source import nodes
from loopfix.source.scopes import Scope
from loopfix.source.tree import Tree, target_of, value_in

# Outside the loop, these blocks have nothing left to do.
_LIFTS = re.compile(r"init_scope|control_dependencies\(None\)")
_READS_LOCALS = re.compile(r"\b(?:locals|vars)\(\)|(?<![.\w])(?:eval|exec)\b")


class Rewritten(NamedTuple):
    value: str  # its continued lines are indented for the destination
    before: list[str]  # statements and comments to put above it


class Restart(NamedTuple):
    """A call that is left behind, to give a moved object its first value again."""

    method: str
    start: cst.CSTNode | None


class Cargo(NamedTuple):
    """An expression to be moved."""

    node: cst.CSTNode
    wish: str  # a name for it, if it has none
    # Gives other text for it, from the renames and from the name that it gets.
    rewrite: Callable[[list[Edit], str], Rewritten] | None = None
    restart: Restart | None = None


def move(tree: Tree, cargo: list[Cargo], destination: Destination) -> Iterator[Candidate]:
    """An assignment to an attribute moves whole; failing that, its value does under a new name."""
    needs = needed_by(tree, [each.node for each in cargo], destination)

    def attempt(moves_stores: bool) -> list[Candidate]:
        place = tree.start(cargo[0].node)
        return [_Move(tree, destination, moves_stores, place).plan(cargo, needs)]

    return in_turn([partial(attempt, True), partial(attempt, False)])


class _Move:
    def __init__(
        self, tree: Tree, destination: Destination, moves_stores: bool, place: int
    ) -> None:
        self.tree = tree
        self.destination = destination
        self.moves_stores = moves_stores
        self.claims: list[str] = []
        self.renames: list[Edit] = []
        self.new_names: set[str] = set()
        self._place = place
        self._given = given_in(tree.claim(destination.scope, ""))

    @property
    def _taken(self) -> set[str]:
        return self.new_names | {name for name, at in self._given.items() if at != self._place}

    def plan(self, cargo: list[Cargo], needs: Needs) -> Candidate:
        tree, (needed, stand_ins) = self.tree, needs
        self.renames += stand_ins
        # All is named before any text is taken, since that text has to show the new names.
        moved = [each.statement for each in needed if self._place_needed(each)]
        named = [(each, *self._name(each)) for each in cargo]
        lines: dict[cst.CSTNode, str] = {
            each.statement: self._lifted(each.statement)
            if each.statement in moved
            else self._copied(each.statement, stand_ins)
            for each in needed
        }
        cut: list[cst.CSTNode] = list(moved)
        edits = []
        for each, name, whole in named:
            lines[each.node] = self._cargo_lines(each, name, whole)
            if whole:
                cut.append(tree.statement(each.node))
            else:
                edits.append(tree.replace(each.node, name))
            if each.restart:
                edits += self._restart(each.restart, tree.statement(each.node), name, needed)
        if not any(each.rewrite for each in cargo) and (block := self._block_of(cut)):
            lines = {n: text for n, text in lines.items() if not tree.is_within(n, block)}
            lines[block] = self._lifted(block)
            cut = [block, *(each for each in cut if not tree.is_within(each, block))]
        edits += layout.removals(tree, cut)
        renames = self.renames[len(stand_ins) :]
        edits += [edit for edit in renames if not any(_covers(e, edit) for e in edits)]
        placed = self.destination.place("".join(lines[n] for n in sorted(lines, key=tree.start)))
        names = ", ".join(f"`{name}`" for _, name, _ in named)
        claims = (*self.claims, *layout.block_claims(tree, cut))
        intent = Intent(changes=self.destination.changes)
        return Candidate(
            f"create {names} {self.destination.where}", (*placed, *edits), claims, intent
        )

    def _restart(
        self, restart: Restart, statement: cst.CSTNode, name: str, needed: list[Needed]
    ) -> list[Edit]:
        tree = self.tree
        is_plain = target_of(statement) and layout.is_alone(tree, statement)
        if not is_plain or (needed and self.destination.owner):
            raise NoFixError("it must start afresh on each call")
        start = (
            layout.rendered(tree, *tree.span(restart.start), self.renames) if restart.start else ""
        )
        line = f"{layout.indent_of(tree, statement)}{name}.{restart.method}({start})\n"
        return layout.insert_after(tree, statement, line)

    def _block_of(self, cut: list[cst.CSTNode]) -> cst.With | None:
        """A `with` that holds nothing but what moves, and that can move along."""
        block = layout.emptied_block(self.tree, cut)
        if not block or _LIFTS.search(self.tree.text(block.items[0])):
            return None
        try:
            return None if any(needed_by(self.tree, block.items, self.destination)) else block
        except NoFixError:
            return None

    def _cargo_lines(self, cargo: Cargo, name: str, whole: bool) -> str:
        tree, indent = self.tree, self.destination.indent
        statement = tree.statement(cargo.node)
        old = layout.indent_at(tree, tree.start(statement if whole else cargo.node))
        if not cargo.rewrite:
            value = layout.standalone(tree, cargo.node, self.renames)
            return self._lifted(statement) if whole else self._line(f"{name} = {value}", old)
        value, before = cargo.rewrite(self.renames, name)
        above = "".join(f"{indent}{line}\n" for line in before)
        if not whole:
            return f"{above}{indent}{name} = {value}\n"
        own = tree.replace(cargo.node, layout.reindented(indent + value, indent, old).lstrip())
        outside = [edit for edit in self.renames if not _covers(own, edit)]
        return above + layout.lifted(tree, statement, indent, [own, *outside])

    def _lifted(self, statement: cst.CSTNode) -> str:
        return layout.lifted(self.tree, statement, self.destination.indent, self.renames)

    def _copied(self, statement: cst.CSTNode, stand_ins: list[Edit]) -> str:
        text = layout.rendered(self.tree, *self.tree.span(statement), stand_ins)
        return self._line(text, layout.indent_of(self.tree, statement))

    def _line(self, code: str, old: str) -> str:
        return layout.reindented(old + code, old, self.destination.indent) + "\n"

    def _place_needed(self, needed: Needed) -> bool:
        """Name a needed value at the destination. Returns whether it leaves its old place."""
        tree, home = self.tree, self.destination.scope
        name, scope = needed.target.value, tree.scope(needed.statement)
        if not self.destination.owner:
            self._rename(needed.target, scope, self._free_name(name, scope))
            return True
        # In `__init__` it is a local, out of the reach of the code that stays behind.
        uses = [each for each in tree.mentions_near(home, name) if tree.scope(each) is home]
        bound = tree.bindings(home, name)
        if needed.shared and self._is_copied_there(needed):
            self._claim(name, scope)
        elif bound or uses:
            if needed.shared:
                raise NoFixError(f"`{name}` means something else {self.destination.where}")
            self._rename(needed.target, scope, self._claim(self._fresh(name, scope), scope))
        else:
            self._claim(name, scope)
        return not needed.shared

    def _is_copied_there(self, needed: Needed) -> bool:
        """Whether an earlier fix has put the same assignment in `__init__`."""
        twin = self.tree.sole_assignment(self.destination.scope, needed.target.value)
        return twin is not None and self.tree.text(twin) == self.tree.text(needed.statement)

    def _name(self, cargo: Cargo) -> tuple[str, bool]:
        """The cargo's name afterwards, and whether its whole statement moves."""
        tree = self.tree
        statement, scope = tree.statement(cargo.node), tree.scope(cargo.node)
        target = target_of(statement) if value_in(statement) is cargo.node else None
        if isinstance(target, cst.Name):
            whole = tree.sole_assignment(scope, target.value) is statement
            whole = whole or self._is_alone_in_loop(target, scope)
            whole = whole and not self._is_read_by_spelling(target.value, scope)
            name = self._attribute(target.value, scope) or self._free_name(
                target.value, scope, whole
            )
            if whole:
                self._rename(target, scope, name)
            return name, whole
        if self.moves_stores and isinstance(target, cst.Attribute) and self._can_move_store(target):
            return self._claim(nodes.dotted(target), scope), True
        given = nodes.dotted(target or _unpacked_to(tree, cargo.node))
        wish = given.rpartition(".")[2].lstrip("_") or cargo.wish
        name = self._attribute(wish, scope)
        return name or self._claim(self._fresh(wish, scope, wish), scope), False

    def _is_alone_in_loop(self, target: cst.Name, scope: Scope) -> bool:
        """Whether nothing else that it moves past binds its name, or reads it earlier."""
        tree, (start, end) = self.tree, self.destination.passed
        if scope is not self.destination.scope:
            return False
        others = (
            each for each in tree.bindings(scope, target.value) if each not in (target, scope)
        )
        reads = map(tree.start, tree.references(scope, target.value))
        return not any(start <= tree.start(each) < end for each in others) and not any(
            start <= at < tree.end(tree.statement(target)) for at in reads
        )

    def _is_read_by_spelling(self, name: str, scope: Scope) -> bool:
        """`locals()` and `f"{name=}"` need the name to stay as and where it is."""
        tree = self.tree
        if scope is self.destination.scope:
            return False
        return bool(tree.search(_READS_LOCALS, scope)) or any(
            isinstance(ancestor, cst.FormattedStringExpression) and ancestor.equal
            for reference in tree.references(scope, name)
            for ancestor in tree.ancestors(reference)
        )

    def _can_move_store(self, target: cst.Attribute) -> bool:
        """Whether `self.x = ...` may move as it is: it is the only place that sets it."""
        tree, destination, holder = self.tree, self.destination, target.value
        home = tree.resolve(holder) if isinstance(holder, cst.Name) else None
        if not isinstance(holder, cst.Name) or not isinstance(home, Scope):
            return False
        if destination.owner:
            reachable = holder.value == destination.owner
        else:
            reachable = tree.is_within(destination.scope, home) and not destination.require
            reachable = reachable and not tree.is_bound_in(home, holder.value, destination.passed)
        dotted = nodes.dotted(target)
        first = tree.start(destination.left) if destination.left else destination.passed[0]
        is_read_first = dotted in tree.bare[first : tree.start(target)]
        others = [t for t in tree.attributes_set if t is not target and nodes.dotted(t) == dotted]
        # A placeholder such as `self.x = None` in `__init__` is simply replaced.
        is_rebound = any(not _is_in_initializer(tree, each) for each in others)
        is_fixed = len(tree.bindings(home, holder.value)) == 1
        return reachable and is_fixed and not is_read_first and not is_rebound

    def _attribute(self, wish: str, scope: Scope) -> str:
        destination = self.destination
        if not destination.attribute:
            return ""
        name = destination.attribute(wish, {n.rpartition(".")[2] for n in self._taken if "." in n})
        return self._claim(f"{destination.owner}.{name}", scope)

    def _free_name(self, name: str, scope: Scope, may_keep: bool = True) -> str:
        """The same name, unless it would hide or overwrite another at the destination."""
        keeps = may_keep and (scope is self.destination.scope or not self._clashes(name, scope))
        return self._claim(name if keeps else self._fresh(name, scope), scope)

    def _clashes(self, name: str, scope: Scope) -> bool:
        tree, home = self.tree, self.destination.scope
        passed = [each for each in tree.scopes(scope) if tree.is_within(each, home)]
        if name in self._taken or any(tree.bindings(each, name) for each in [home, *passed]):
            return True
        return any(
            tree.is_within(mention, home) and tree.is_within(home, tree.resolve(mention))
            for mention in tree.mentions_near(home, name)
        )

    def _fresh(self, name: str, scope: Scope, *first: str) -> str:
        """A name that leaves its function says where it came from. Any other gets a number."""
        leaves_it = isinstance(scope, cst.FunctionDef) and scope is not self.destination.scope
        prefix = scope.name.value.strip("_") if isinstance(scope, cst.FunctionDef) else ""
        last = f"{prefix}_{name.lstrip('_')}" if leaves_it and prefix else name
        return self.tree.fresh_name([*first, last], self._taken)

    def _claim(self, name: str, scope: Scope) -> str:
        """Take a name at the destination, and in the outermost function whose code will read it."""
        tree = self.tree
        around = [each for each in (scope, *tree.scopes(scope)) if isinstance(each, nodes.Callable)]
        self.new_names.add(name)
        self._given.setdefault(name, self._place)
        self.claims += [tree.claim(each, name) for each in (self.destination.scope, *around[-1:])]
        return name

    def _rename(self, target: cst.Name, scope: Scope, name: str) -> None:
        if name != target.value:
            every = [target, *self.tree.references(scope, target.value)]
            self.renames += [self.tree.replace(each, name) for each in every]


def _unpacked_to(tree: Tree, node: cst.CSTNode) -> cst.CSTNode | None:
    """For the `y` of `a, b = x, y`: the `b`."""
    return next((target for target, value in unpacked(tree.statement(node)) if value is node), None)


def _is_in_initializer(tree: Tree, node: cst.CSTNode) -> bool:
    scope = tree.scope(node)
    return isinstance(scope, cst.FunctionDef) and scope.name.value == "__init__"


def _covers(outer: Edit, inner: Edit) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end and outer.start < outer.end
