"""Evaluate expressions."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import libcst as cst

from loopfix.analysis import (
    api,
    attributes,
    calls,
    containers,
    definitions,
    loops,
    modules,
    operators,
    state,
    statements,
)
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.heap import present
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    UNKNOWN,
    Const,
    Map,
    Plain,
    Scope,
    Seq,
    Symbol,
    Value,
    const_of,
    marks_of,
    with_marks,
)

_LITERAL_NAMES = {"None": NONE, "True": Const(True), "False": Const(False)}
# A pasted snippet uses these without importing them.
_CUSTOMARY = {"tf": "tensorflow", "np": "numpy", "xrange": "builtins.range"}
# Python warns of other escapes, and a warning cannot be silenced for one thread alone.
_ODD_ESCAPE = re.compile(r"\\[^\n\\'\"abfnrtvx0-3]")


def evaluate(t: Tracer, node: cst.CSTNode) -> Value:
    t.steps_left -= 1
    handler = _HANDLERS.get(type(node))
    return handler(t, node) if handler else UNKNOWN


def owner_of(scope: Scope, name: str) -> Scope | None:
    """The scope in which a name is bound."""
    current: Scope | None = scope.declared.get(name, scope)
    while current and name not in current.slots:
        current = current.parent
    return current


def look_up(t: Tracer, scope: Scope, name: str) -> Value:
    if name in _LITERAL_NAMES:
        return _LITERAL_NAMES[name]
    if owner := owner_of(scope, name):
        return present(t.force(owner.slots[name]))
    if found := modules.starred(t, scope.module, name):
        return found
    if name in _CUSTOMARY:
        return Symbol(_CUSTOMARY[name])
    if hasattr(builtins, name):
        return Symbol(f"builtins.{name}")
    for star in reversed(scope.module.stars):
        if isinstance(star, Symbol) and star.is_tensorflow:
            symbol = Symbol(f"{star.path}.{name}")
            if api.is_known(symbol.name) or star.path.startswith("tensorflow"):
                return symbol
    return UNKNOWN


def _name(t: Tracer, node: cst.Name) -> Value:
    scope = t.ctx.activation.scope
    value = look_up(t, scope, node.value)
    if node.value in scope.declared:
        return state.note_read(t, scope.declared[node.value], node.value, value, t.site(node))
    return value


def _literal(t: Tracer, node: cst.Integer | cst.Float | cst.SimpleString) -> Value:
    text = node.value
    if text[0] in "\"'" and "\\" not in text:
        quotes = 3 if text[:3] == text[0] * 3 else 1
        return Const(text[quotes:-quotes])
    is_raw = isinstance(node, cst.SimpleString) and "r" in node.prefix
    if not is_raw and _ODD_ESCAPE.search(text):
        return Plain("text")
    try:
        return Const(node.evaluated_value)
    except (ValueError, SyntaxError):
        return UNKNOWN


def _formatted(t: Tracer, node: cst.FormattedString) -> Value:
    parts = [p.expression for p in node.parts if isinstance(p, cst.FormattedStringExpression)]
    return operators.text(*(evaluate(t, part) for part in parts))


def _sequence(t: Tracer, node: cst.List | cst.Tuple | cst.Set) -> Value:
    values: list[Value] = []
    exact = type(node) is not cst.Set
    for element in node.elements:
        value = evaluate(t, element.value)
        if type(element) is cst.StarredElement:
            items = containers.items_of(t, value)
            values += items.values
            exact &= items.exact
        else:
            values.append(value)
    return Seq(type(node).__name__.lower(), values, t.tick(), exact)


def _dict(t: Tracer, node: cst.Dict) -> Value:
    result = Map(t.tick())
    for element in node.elements:
        if isinstance(element, cst.DictElement):
            key = containers.key_of(evaluate(t, element.key))
            result.slots[key] = evaluate(t, element.value)
        else:
            source = evaluate(t, element.value)
            result.slots.update(source.slots if isinstance(source, Map) else {UNKNOWN: UNKNOWN})
    return result


def _conditional(t: Tracer, node: cst.IfExp) -> Value:
    test = operators.decide(t, node.test)
    if test.answer is not None:
        chosen = evaluate(t, node.body if test.answer else node.orelse)
        return with_marks(chosen, test.value.marks)
    options = [partial(evaluate, t, node.body), partial(evaluate, t, node.orelse)]
    value = t.choose(options, test.ctx, all_run=test.all_run)
    if test.all_run:
        return operators.selected(t, test.value, value, t.site(node))
    return value


def arguments(t: Tracer, call: cst.CSTNode, written: Sequence[cst.Arg]) -> Arguments:
    args = Arguments(t.site(call), started=t.tick())
    for arg in written:
        value = evaluate(t, arg.value)
        if arg.keyword:
            args.keywords[arg.keyword.value] = value
            args.written[arg.keyword.value] = arg
        elif arg.star == "**":
            entries = value.slots if isinstance(value, Map) else {UNKNOWN: UNKNOWN}
            args.keywords.update({k: present(v) for k, v in entries.items() if isinstance(k, str)})
            args.more_keywords |= UNKNOWN in entries
        elif arg.star:
            items = containers.items_of(t, value)
            args.more_positional |= not items.exact
            args.add(items.values)
        else:
            args.written[len(args.positional) + len(args.unplaced)] = arg
            args.add([value])
    return args


def _call(t: Tracer, node: cst.Call) -> Value:
    callee = evaluate(t, node.func)
    return calls.call(t, callee, arguments(t, node, node.args))


def _named(t: Tracer, node: cst.NamedExpr) -> Value:
    value = evaluate(t, node.value)
    statements.assign(t, node.target, value)
    return value


def _yield(t: Tracer, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        value = containers.element_of(t, evaluate(t, node.value.item))
    else:
        value = evaluate(t, node.value) if node.value else NONE
    t.ctx.activation.yields.append((t.ctx, value))
    return UNKNOWN


def slice_parts(t: Tracer, node: cst.Subscript) -> Iterator[Value]:
    """Each index; a slice is a sequence of kind "slice"."""
    for element in node.slice:
        index = element.slice
        if isinstance(index, cst.Slice):
            bounds = (index.lower, index.upper, index.step)
            yield Seq("slice", [evaluate(t, b) if b else NONE for b in bounds], t.tick())
        elif isinstance(index, cst.Index):
            yield evaluate(t, index.value)


def _concatenated(t: Tracer, node: cst.ConcatenatedString) -> Value:
    left, right = evaluate(t, node.left), evaluate(t, node.right)
    if isinstance(const_of(left), str) and isinstance(const_of(right), str):
        return Const(const_of(left) + const_of(right), marks_of(left, right))
    return operators.text(left, right)


_HANDLERS: dict[type, Callable[[Tracer, Any], Value]] = {
    cst.Name: _name,
    cst.Attribute: lambda t, n: attributes.get(t, evaluate(t, n.value), n.attr.value, t.site(n)),
    cst.Call: _call,
    cst.Integer: _literal,
    cst.Float: _literal,
    cst.SimpleString: _literal,
    cst.Ellipsis: lambda t, node: Const(...),
    cst.ConcatenatedString: _concatenated,
    cst.FormattedString: _formatted,
    cst.List: _sequence,
    cst.Tuple: _sequence,
    cst.Set: _sequence,
    cst.Dict: _dict,
    cst.Subscript: lambda t, node: containers.get_item(t, evaluate(t, node.value), node),
    cst.BinaryOperation: lambda t, node: operators.binary_node(t, node),
    cst.UnaryOperation: lambda t, node: operators.unary(t, node),
    cst.BooleanOperation: lambda t, node: operators.boolean(t, node),
    cst.Comparison: lambda t, node: operators.comparison(t, node),
    cst.IfExp: _conditional,
    cst.Lambda: lambda t, node: definitions.function(t, node),
    cst.NamedExpr: _named,
    cst.Yield: _yield,
    cst.ListComp: lambda t, node: loops.comprehension(t, node),
    cst.SetComp: lambda t, node: loops.comprehension(t, node),
    cst.DictComp: lambda t, node: loops.comprehension(t, node),
    cst.GeneratorExp: lambda t, node: loops.comprehension(t, node),
}
