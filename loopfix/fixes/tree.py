"""A whole file's syntax tree, with the questions that a fix asks of it."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import count

import libcst as cst

from loopfix.model import Edit
from loopfix.source import nodes
from loopfix.source.chunk import Chunk, Site
from loopfix.source.document import Source
from loopfix.source.outline import WORD, outline_of

Scope = cst.Module | cst.FunctionDef | cst.Lambda | cst.ClassDef
_MUTATORS = frozenset(
    "append extend insert pop remove clear update sort reverse fill setdefault add resize".split()
)
# Their functions share names with those methods.
_LIBRARIES = ("tf", "np.", "numpy.", "tensorflow.", "K.")


class NoFixError(Exception):
    """Why a repair cannot be made."""


class Tree:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.bare = outline_of(source.code).bare
        self._chunk = Chunk(source, 0, len(source.code))
        self.module = self._chunk.tree
        self.parents = {
            child: node for node in nodes.walk(self.module) for child in nodes.children(node)
        }
        self._bindings: dict[cst.CSTNode, dict[str, list[cst.CSTNode]]] = {}

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        return (0, len(self.bare)) if node is self.module else self._chunk.span(node)

    def start(self, node: cst.CSTNode) -> int:
        decorators = getattr(node, "decorators", None)
        return self.span(decorators[0] if decorators else node)[0]

    def text(self, node: cst.CSTNode) -> str:
        start, end = self.span(node)
        return self.source.text[start:end]

    def code(self, node: cst.CSTNode) -> str:
        """The node's text without strings and comments."""
        return self.bare[self.start(node) : self.span(node)[1]]

    def edit(self, start: int, end: int, text: str) -> Edit:
        return Edit(self.source.path, start, end, text)

    def replace(self, node: cst.CSTNode, text: str) -> Edit:
        return self.edit(*self.span(node), text)

    def outer_span(self, node: cst.CSTNode) -> tuple[int, int]:
        """An expression's span with the parentheses around it."""
        left, right = getattr(node, "lpar", ()), getattr(node, "rpar", ())
        if left and right:
            return self.span(left[0])[0], self.span(right[-1])[1]
        return self.span(node)

    @cached_property
    def _by_start(self) -> dict[tuple[type, int], list[cst.CSTNode]]:
        index: dict[tuple[type, int], list[cst.CSTNode]] = {}
        for node in self.parents:
            index.setdefault((type(node), self.span(node)[0]), []).append(node)
        return index

    def find(self, site: Site) -> cst.CSTNode:
        """This tree's node for one that the trace met in a smaller chunk."""
        start, end = site.chunk.span(site.node)
        found = self._by_start.get((type(site.node), start), [])
        if site.chunk.source.path != self.source.path or not found:
            raise NoFixError("it is spread over several files")
        return min(found, key=lambda node: abs(self.span(node)[1] - end))

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def is_within(self, node: cst.CSTNode, outer: cst.CSTNode) -> bool:
        return node is outer or outer in self.ancestors(node)

    def statement(self, node: cst.CSTNode) -> cst.CSTNode:
        """The innermost statement that a node is, or is part of."""
        kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        return next(each for each in (node, *self.ancestors(node)) if isinstance(each, kinds))

    def scope(self, node: cst.CSTNode) -> Scope:
        """Where a node is evaluated. Defaults and decorators are evaluated outside their def."""
        child = node
        for ancestor in self.ancestors(node):
            if isinstance(ancestor, nodes.SCOPES) and child is ancestor.body:
                return ancestor
            child = ancestor
        return self.module

    def scopes(self, node: cst.CSTNode) -> Iterator[Scope]:
        while node is not self.module:
            node = self.scope(node)
            yield node

    def bindings(self, scope: Scope, name: str) -> list[cst.CSTNode]:
        """The places that bind a name in a scope; the scope itself stands for a parameter."""
        if scope not in self._bindings:
            table: dict[str, list[cst.CSTNode]] = {}
            if isinstance(scope, cst.FunctionDef | cst.Lambda):
                table = {parameter: [scope] for parameter in nodes.parameter_names(scope)}
            for target in nodes.targets(scope if isinstance(scope, cst.Module) else scope.body):
                if isinstance(target, cst.Name):
                    table.setdefault(target.value, []).append(target)
            self._bindings[scope] = table
        return self._bindings[scope].get(name, [])

    def resolve(self, name: cst.Name) -> cst.CSTNode:
        """The scope, or the comprehension, whose binding a name refers to."""
        own = self.scope(name)
        for ancestor in self.ancestors(name):
            if isinstance(ancestor, nodes.COMPREHENSIONS) and name.value in _loop_names(ancestor):
                return ancestor
        for scope in self.scopes(name):
            visible = scope is own or not isinstance(scope, cst.ClassDef)
            if visible and self.bindings(scope, name.value):
                return scope
        return self.module

    @cached_property
    def _names(self) -> dict[str, list[cst.Name]]:
        index: dict[str, list[cst.Name]] = {}
        for name in nodes.names_used(self.module):
            index.setdefault(name.value, []).append(name)
        return index

    def mentions(self, name: str) -> list[cst.Name]:
        return self._names.get(name, [])

    def references(self, scope: Scope, name: str) -> list[cst.Name]:
        """The reads of a scope's binding, from it and from the functions in it."""
        bound = self.bindings(scope, name)
        found = self.mentions(name)
        if len(found) > 32 and scope is not self.module:
            found = [each for each in nodes.names_used(scope) if each.value == name]
        return [each for each in found if each not in bound and self.resolve(each) is scope]

    def sole_assignment(self, scope: Scope, name: str) -> cst.Assign | cst.AnnAssign | None:
        """The statement `name = value`, if nothing else in the scope binds that name."""
        bound = self.bindings(scope, name)
        if len(bound) != 1 or bound[0] is scope or self.is_declared(name):
            return None
        statement = self.statement(bound[0])
        return statement if target_of(statement) is bound[0] else None  # type: ignore[return-value]

    @cached_property
    def _declared(self) -> frozenset[str]:
        lists = re.findall(r"\b(?:global|nonlocal) +([\w, ]+)", self.bare)
        return frozenset(WORD.findall(" ".join(lists)))

    def is_declared(self, name: str) -> bool:
        """Whether some function rebinds it with `global` or `nonlocal`."""
        return name in self._declared

    @cached_property
    def changes(self) -> dict[str, list[cst.CSTNode]]:
        """By dotted name: where an attribute is rebound, or an object is changed in place."""
        found: dict[str, list[cst.CSTNode]] = {}
        for node in self.parents:
            changed = [target for target in nodes.own_targets(node) if type(target) is not cst.Name]
            if type(node) is cst.Call and type(node.func) is cst.Attribute:
                method = node.func.attr.value
                if method == "shuffle" and node.args:
                    changed = [node.args[0].value]
                elif method in _MUTATORS and not nodes.dotted(node.func).startswith(_LIBRARIES):
                    changed = [node.func.value]
            for target in changed:
                while type(target) is cst.Subscript:
                    target = target.value
                found.setdefault(nodes.dotted(target), []).append(target)
        return found

    def is_mutated(self, name: str, start: int, end: int) -> bool:
        """Whether code between two offsets changes the object, or attribute, of a dotted name."""
        return any(start <= self.span(node)[0] < end for node in self.changes.get(name, ()))

    def fresh_name(self, wishes: Iterable[str], taken: Iterable[str] = ()) -> str:
        """The first wish, or else the last one numbered, that the file does not use as a name."""
        wishes, avoid = list(wishes), set(taken)
        numbered = (f"{wishes[-1]}_{number}" for number in count(2))

        def is_free(name: str) -> bool:
            used = name in self._names or name in avoid or name in self._parameters
            return not (used or keyword.iskeyword(name) or hasattr(builtins, name))

        return next(filter(is_free, wishes), None) or next(filter(is_free, numbered))

    @cached_property
    def _parameters(self) -> frozenset[str]:
        return frozenset(node.name.value for node in self.parents if type(node) is cst.Param)


def _loop_names(comprehension: cst.CSTNode) -> set[str]:
    names: set[str] = set()
    clause = getattr(comprehension, "for_in", None)
    while clause:
        names.update(name.value for name in nodes.names_used(clause.target))
        clause = clause.inner_for_in
    return names


def target_of(statement: cst.CSTNode) -> cst.CSTNode | None:
    """The one target of a plain assignment."""
    if isinstance(statement, cst.Assign) and len(statement.targets) == 1:
        return statement.targets[0].target
    return statement.target if isinstance(statement, cst.AnnAssign) and statement.value else None


@lru_cache(maxsize=4)
def tree_of(source: Source) -> Tree:
    return Tree(source)


def locate(site: Site) -> tuple[Tree, cst.CSTNode]:
    tree = tree_of(site.chunk.source)
    return tree, tree.find(site)
