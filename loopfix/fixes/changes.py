"""Where a file changes the objects and attributes that moved code reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import libcst as cst

from loopfix.fixes.tree import Definition, Stretch, Tree, target_of, value_in
from loopfix.source import nodes
from loopfix.source.outline import WORD

_MUTATORS = frozenset(
    """append extend insert pop popleft remove clear update sort reverse fill setdefault add resize
    read readline""".split()
)
# Their functions share names with those methods.
_LIBRARIES = ("tf", "np", "numpy", "tensorflow", "K")


@lru_cache(maxsize=4)
def changes_in(tree: Tree) -> dict[str, list[cst.CSTNode]]:
    """By dotted name: where an attribute is rebound, or an object is changed in place."""
    found: dict[str, list[cst.CSTNode]] = {}
    for node in tree.parents:
        for target in _changed_by(tree, node):
            while type(target) is cst.Subscript:
                target = target.value
            found.setdefault(nodes.dotted(target), []).append(target)
    return found


def _changed_by(tree: Tree, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if type(node) is not cst.Call:
        yield from (target for target in nodes.own_targets(node) if type(target) is not cst.Name)
        return
    yield from (each.value for each in node.args if each.keyword and each.keyword.value == "out")
    called = nodes.dotted(node.func)
    if node.args and (called == "next" or called.rpartition(".")[2] in ("shuffle", "copyto")):
        yield node.args[0].value
    method = node.func
    mutates = type(method) is cst.Attribute and method.attr.value in _MUTATORS
    if mutates and not _is_library(tree, _root(method)):
        yield cst.ensure_type(method, cst.Attribute).value


def _root(node: cst.CSTNode) -> cst.CSTNode:
    while isinstance(node, cst.Attribute):
        node = node.value
    return node


def _is_library(tree: Tree, root: cst.CSTNode) -> bool:
    """Whether a name stands for a module, whose functions leave their arguments alone."""
    if not isinstance(root, cst.Name):
        return False
    if root.value in _LIBRARIES:
        return True
    bound = tree.bindings(tree.module, root.value)
    return bool(bound) and isinstance(tree.statement(bound[0]), cst.Import)


def first_changed(tree: Tree, name: cst.Name, stretches: Sequence[Stretch]) -> str:
    """What a read names (`a`, `a.b`, ...) that the stretches change, or the functions they call."""
    for node in accesses(tree, name):
        if isinstance(node, cst.Attribute):
            # The object may go by any other name where its attribute is set.
            writes = attribute_writes(tree, node.attr.value)
        else:
            every = changes_in(tree).get(name.value, ())
            writes = [write for write in every if _may_be_same(tree, name, write)]
        run = with_callees(tree, stretches) if writes else []
        if any(start <= tree.start(write) < end for write in writes for start, end in run):
            return nodes.dotted(node)
    return ""


def accesses(tree: Tree, name: cst.Name) -> Iterator[cst.CSTNode]:
    """For the `a` of `a.b.c`: `a`, `a.b` and `a.b.c`."""
    node: cst.CSTNode = name
    while nodes.dotted(node):
        yield node
        node = tree.parents[node]


def attribute_writes(tree: Tree, attribute: str) -> list[cst.CSTNode]:
    every = changes_in(tree).items()
    return [write for dotted, found in every if dotted.endswith(f".{attribute}") for write in found]


def _may_be_same(tree: Tree, name: cst.Name, write: cst.CSTNode) -> bool:
    """Two functions' parameters may hold one object. Their locals do not."""
    homes = [tree.resolve(each) for each in (name, write) if isinstance(each, cst.Name)]
    return homes[0] is homes[-1] or any(
        isinstance(home, nodes.Callable) and name.value in nodes.parameter_names(home)
        for home in homes
    )


def callees(tree: Tree, stretches: Sequence[Stretch]) -> list[cst.FunctionDef]:
    """The file's functions that the stretches mention, directly or not."""
    functions: dict[str, list[cst.FunctionDef]] = {}
    for node in tree.every(cst.FunctionDef):
        if isinstance(node, cst.FunctionDef) and node.name.value != "__init__":
            functions.setdefault(node.name.value, []).append(node)
    found, pending = [], list(stretches)
    while pending:
        for word in WORD.findall(tree.bare, *pending.pop()):
            for function in functions.pop(word, ()):
                found.append(function)
                pending.append(tree.span(function))
    return found


def with_callees(tree: Tree, stretches: Sequence[Stretch]) -> list[Stretch]:
    return [*stretches, *map(tree.span, callees(tree, stretches))]


def is_changed_by_alias(tree: Tree, reference: cst.Name) -> bool:
    """Whether a read gives the object another name, under which it is changed in place."""
    assignment = tree.parents[reference]
    alias = target_of(assignment) if value_in(assignment) is reference else None
    writes = changes_in(tree).get(nodes.dotted(alias), []) if nodes.dotted(alias) else []
    return any(write is not alias for write in writes)


def is_called_on(tree: Tree, reference: cst.Name) -> bool:
    """Whether a read is the `a` of `a.method()`."""
    *_, access = accesses(tree, reference)
    call = tree.parents[access]
    is_method = access is not reference and not _is_library(tree, reference)
    return is_method and isinstance(call, cst.Call) and call.func is access


def is_handed_out(tree: Tree, reference: cst.Name) -> bool:
    """Whether a read gives the object to code that is free to change it."""
    parent = tree.parents[reference]
    call = tree.parents.get(parent)
    if not isinstance(parent, cst.Arg) or not isinstance(call, cst.Call):
        return False
    root = _root(call.func)
    if not isinstance(root, cst.Name):
        return False
    home = tree.resolve(root)
    is_builtin = home is tree.module and not tree.bindings(tree.module, root.value)
    return not is_builtin and not _is_library(tree, root)


def first_use(tree: Tree, definition: cst.CSTNode) -> cst.CSTNode | None:
    """The first later statement of the block that may run a definition."""
    if not isinstance(definition, Definition):
        return definition
    names = {definition.name.value}
    siblings = tree.siblings(definition)
    pending = [each for each in siblings if isinstance(each, Definition)]
    while users := [each for each in pending if names & nodes.words(each)]:
        names.update(each.name.value for each in users)
        pending = [each for each in pending if each not in users]
    later = siblings[siblings.index(definition) + 1 :]
    return next(
        (s for s in later if not isinstance(s, Definition) and names & nodes.words(s)), None
    )
