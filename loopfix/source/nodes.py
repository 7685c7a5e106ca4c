"""Fast questions about libcst trees. libcst's own visitors cost ten times as much."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import libcst as cst

from loopfix.source.document import TUPLE_PARAMETER_MARK
from loopfix.source.memo import by_node

Callable = cst.FunctionDef | cst.Lambda
SCOPES = (cst.FunctionDef, cst.Lambda, cst.ClassDef)

_LAYOUT = frozenset(
    "lpar rpar lbracket rbracket lbrace rbrace comma semicolon dot equal colon header footer "
    "leading_lines lines_after_decorators first_colon second_colon operator".split()
)
_STEPS = ("Add", "Subtract", "Multiply", "Divide")
_EXPRESSIONS = frozenset(
    kind
    for kind in vars(cst).values()
    if isinstance(kind, type) and cst.BaseExpression in kind.__mro__
)
_NOT_NODES = frozenset([str, bool, type(None), cst.MaybeSentinel])
_LEAVES = (cst.Name, cst.Integer, cst.Float, cst.SimpleString)


@cache
def _fields(kind: type) -> tuple[str, ...]:
    if kind in _LEAVES:
        return ()
    names = (field.name for field in dataclasses.fields(kind))
    return tuple(name for name in names if name not in _LAYOUT and "whitespace" not in name)


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    found = []
    for name in _fields(type(node)):
        child: Any = getattr(node, name, None)  # a lean tree leaves some unset
        kind = type(child)
        if kind is tuple or kind is list:
            found += child
        elif kind not in _NOT_NODES:
            found.append(child)
    return found


def walk(node: cst.CSTNode, *, nested: bool = True) -> Iterator[cst.CSTNode]:
    """The node and all below it. Without `nested`, inner definitions are not entered."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        kind = type(current)
        if kind is cst.Attribute:  # with names, most of any tree
            stack += current.attr, current.value  # type: ignore[attr-defined]
        elif kind is not cst.Name and (nested or current is node or kind not in SCOPES):
            stack += reversed(children(current))


def walk_statements(block: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """`walk` of one scope, without the expressions, in which only a `:=` binds anything."""
    stack = [block]
    while stack:
        yield (current := stack.pop())
        if current is block or type(current) not in SCOPES:
            stack += [each for each in children(current) if type(each) not in _EXPRESSIONS]


def names_used(node: cst.CSTNode) -> Iterator[cst.Name]:
    """The names that refer to a binding: not attributes, keywords or parameters."""
    stack = [node]
    while stack:
        current = stack.pop()
        if type(current) is cst.Name:
            yield current
        elif type(current) is cst.Attribute or type(current) is cst.Arg:
            stack.append(current.value)
        elif type(current) is cst.Param:
            stack += [current.default] if current.default else []
        else:
            stack += reversed(children(current))


@by_node
def words(node: cst.CSTNode) -> frozenset[str]:
    return frozenset(child.value for child in walk(node) if type(child) is cst.Name)


def dotted(node: cst.CSTNode | None) -> str:
    """`a.b.c` for a chain of attributes on a name, else the empty string."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute and (base := dotted(node.value)):
        return f"{base}.{node.attr.value}"
    return ""


def operands(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """The two of an operator, or none."""
    if type(node) is cst.BinaryOperation:
        return [node.left, node.right]
    if type(node) is cst.AugAssign:
        return [node.target, node.value]
    if type(node) is cst.Comparison and len(node.comparisons) == 1:
        return [node.left, node.comparisons[0].comparator]
    return []


def listed(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """The items of a list or tuple that is written out, or none."""
    return [each.value for each in node.elements] if isinstance(node, (cst.List, cst.Tuple)) else []


def words_given_to(block: cst.CSTNode, method: str, position: int) -> set[str]:
    """The words in one argument of each call of a method."""
    calls = (each for each in walk(block) if isinstance(each, cst.Call))
    given = (e.args[position:][:1] for e in calls if dotted(e.func).endswith(f".{method}"))
    return {word for each in given for argument in each for word in words(argument)}


def has_remainder(node: cst.CSTNode) -> bool:
    return any(isinstance(getattr(each, "operator", None), cst.Modulo) for each in walk(node))


def stepped(node: cst.CSTNode) -> cst.CSTNode | None:
    """The target of `x *= y`, or of an assignment such as `x = max(x * y, z)`."""
    if type(node) is cst.AugAssign:
        return node.target if _steps(node, dotted(node.target)) else None
    if type(node) is not cst.Assign or not (name := dotted(node.targets[0].target)):
        return None
    sums = (each for each in walk(node.value) if type(each) is cst.BinaryOperation)
    return node.targets[0].target if any(_steps(each, name) for each in sums) else None


def _steps(node: cst.AugAssign | cst.BinaryOperation, name: str) -> bool:
    """`x * -1` and `1 - x` only flip it between two values."""
    operator, (left, right) = type(node.operator).__name__.removesuffix("Assign"), operands(node)
    is_negated = cst.UnaryOperation in (type(left), type(right))
    if operator not in _STEPS or (is_negated and operator in ("Multiply", "Divide")):
        return False
    return dotted(left) == name or (dotted(right) == name and operator in ("Add", "Multiply"))


def returned(node: cst.CSTNode) -> cst.CSTNode | None:
    """The value of a `return`. A lambda's body is its own."""
    return node.value if type(node) is cst.Return else node


def statements(block: cst.BaseSuite | cst.Module) -> list[cst.CSTNode]:
    """A block's statements, with lines opened into the small statements that they hold."""
    found: list[cst.CSTNode] = []
    for line in block.body:
        found += line.body if type(line) is cst.SimpleStatementLine else [line]
    return found


def positional_parameters(function: Callable) -> list[cst.Param]:
    return [*function.params.posonly_params, *function.params.params]


def parameter_names(function: Callable) -> list[str]:
    params = function.params
    every = [*positional_parameters(function), params.star_arg, *params.kwonly_params]
    return [
        name
        for param in [*every, params.star_kwarg]
        if isinstance(param, cst.Param)
        for name in param.name.value.split(TUPLE_PARAMETER_MARK)
        if name
    ]


def _unpacked(target: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if type(target) is cst.Tuple or type(target) is cst.List:
        for element in target.elements:
            yield from _unpacked(element.value)
    else:
        yield target


def own_targets(node: cst.CSTNode) -> list[cst.CSTNode]:
    """The names, attributes and items that this very node binds or deletes."""
    if type(node) not in _BINDERS:
        return []
    return [part for target in _written(node) for part in _unpacked(target)]


def _written(node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    kind = type(node)
    if kind in _WITH_TARGET:
        return [node.target]  # type: ignore[attr-defined]
    if kind in _WITH_NAME:
        return [node.name] if node.name else []  # type: ignore[attr-defined]
    if type(node) is cst.ImportAlias and not node.asname:
        name: cst.CSTNode = node.name
        while type(name) is cst.Attribute:
            name = name.value
        return [name]
    return []


_WITH_TARGET = frozenset(
    [cst.AssignTarget, cst.AugAssign, cst.AnnAssign, cst.For, cst.NamedExpr, cst.Del]
)
_WITH_NAME = frozenset([cst.AsName, cst.FunctionDef, cst.ClassDef, cst.MatchAs, cst.MatchStar])
_BINDERS = _WITH_TARGET | _WITH_NAME | {cst.ImportAlias}


@by_node
def targets(block: cst.CSTNode) -> tuple[cst.CSTNode, ...]:
    """The names, attributes and items that a block binds or deletes in its own scope."""
    return tuple(target for node in walk(block, nested=False) for target in own_targets(node))
