"""Python's rules for which scope a name belongs to. The trace and the repairs both go by them."""

from __future__ import annotations

from collections import Counter

import libcst as cst

from loopfix.source import nodes
from loopfix.source.memo import by_node

Scope = cst.Module | cst.FunctionDef | cst.Lambda | cst.ClassDef


@by_node
def bindings(scope: Scope, may_have_walrus: bool = True) -> dict[str, list[cst.CSTNode]]:
    """The places that bind each of a scope's own names; the scope stands for a parameter."""
    table: dict[str, list[cst.CSTNode]] = {}
    if isinstance(scope, nodes.Callable):
        table = {parameter: [scope] for parameter in nodes.parameter_names(scope)}
    foreign: set[str] = set()
    block = scope if isinstance(scope, cst.Module) else scope.body
    parts = nodes.walk(block, nested=False) if may_have_walrus else nodes.walk_statements(block)
    for node in () if type(block) is cst.Lambda else parts:
        if type(node) is cst.Global or type(node) is cst.Nonlocal:
            foreign |= nodes.words(node)
        for target in nodes.own_targets(node):
            if type(target) is cst.Name:
                table.setdefault(target.value, []).append(target)
    return table if block is scope else {n: table[n] for n in table if n not in foreign}


@by_node
def local_names(function: nodes.Callable, may_have_walrus: bool = True) -> frozenset[str]:
    return frozenset(bindings(function, may_have_walrus))


def outer_reads(function: nodes.Callable) -> list[cst.Name]:
    """The names in its body that nothing within it binds."""
    inner = set(local_names(function))
    for node in nodes.walk(function.body):
        if isinstance(node, cst.BaseComp):
            inner |= loop_names(node)
        elif isinstance(node, (cst.Lambda, cst.FunctionDef)):
            inner |= local_names(node)
    return [name for name in nodes.names_used(function.body) if name.value not in inner]


def loop_names(comprehension: cst.BaseComp) -> set[str]:
    names: set[str] = set()
    clause: cst.CompFor | None = comprehension.for_in
    while clause:
        names.update(name.value for name in nodes.names_used(clause.target))
        clause = clause.inner_for_in
    return names


@by_node
def mentions(function: nodes.Callable) -> Counter[str]:
    """How often its body reads or binds each name."""
    return Counter(name.value for name in nodes.names_used(function.body))


@by_node
def free_names(function: nodes.Callable) -> frozenset[str]:
    """The names in a function that are not its own, and some of those of the ones nested in it."""
    return frozenset(mentions(function)) - local_names(function)
