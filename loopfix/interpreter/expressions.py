"""Evaluate expressions."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import TensorIf
from loopfix.facts.events import How
from loopfix.facts.queries import const_of, tensors_in, with_marks
from loopfix.facts.values import NONE, UNKNOWN, Const, Map, Plain, Seq, SeqKind, Value
from loopfix.interpreter import (
    attributes,
    containers,
    definitions,
    havoc,
    loops,
    modules,
    operators,
)
from loopfix.interpreter.heap import present
from loopfix.interpreter.machine import Machine
from loopfix.source import nodes

_LITERAL_NAMES = {"None": NONE, "True": Const(True), "False": Const(False)}
# Python warns of other escapes, and a warning cannot be silenced for one thread alone.
_ODD_ESCAPE = re.compile(r"\\[^\n\\'\"abfnrtvx0-3]")
_SEQUENCES: dict[type, SeqKind] = {cst.List: "list", cst.Tuple: "tuple", cst.Set: "set"}
_MAY_RAISE = (cst.Subscript, cst.BinaryOperation)


def evaluate(t: Machine, node: cst.CSTNode) -> Value:
    t.steps_left -= 1
    handler = _HANDLERS.get(type(node))
    if not t.recorder:
        return handler(t, node) if handler else UNKNOWN
    with t.recorder.step(_head(t, node), t.site(node)):
        value = t.recorder.result(handler(t, node) if handler else _unsupported(t, node))
        if isinstance(node, _MAY_RAISE):
            t.recorder.may_raise()
    return t.recorder.operand(value)


def _head(t: Machine, node: cst.CSTNode) -> str:
    """All that an expression says, apart from its operands."""
    words = [type(node).__name__]
    if isinstance(node, cst.Attribute):
        words.append(node.attr.value)
    elif isinstance(node, (cst.BinaryOperation, cst.UnaryOperation, cst.BooleanOperation)):
        words.append(type(node.operator).__name__)
    elif isinstance(node, cst.Comparison):
        words += [type(link.operator).__name__ for link in node.comparisons]
    elif isinstance(node, cst.Call):
        words += [each.star or nodes.dotted(each.keyword) for each in node.args]
    elif isinstance(node, cst.FormattedString):
        words += [
            repr(e.value).replace(" ", "_")
            for e in node.parts
            if type(e) is cst.FormattedStringText
        ]
        specs = (getattr(each, "format_spec", None) or () for each in node.parts)
        words += [":" + getattr(each, "value", "{}") for spec in specs for each in spec]
    elif isinstance(node, (cst.BaseNumber, cst.SimpleString, cst.Name)):
        words.append(node.value)  # type: ignore[union-attr]
    return " ".join(words)


def _unsupported(t: Machine, node: cst.CSTNode) -> Value:
    parts = [evaluate(t, e) for e in nodes.children(node) if isinstance(e, cst.BaseExpression)]
    return havoc.opaque_call(t, t.site(node), UNKNOWN, dict(enumerate(parts))) if parts else UNKNOWN


def _name(t: Machine, node: cst.Name) -> Value:
    scope, name = t.ctx.activation.scope, node.value
    if name in _LITERAL_NAMES:
        return _LITERAL_NAMES[name]
    if name in scope.slots and not scope.declared:
        return t.read_slot(scope, name)
    owner = scope.owner_of(name)
    if owner and name in owner.slots:
        value = t.read_slot(owner, name)
        if name in scope.declared:
            return t.loaded(owner, name, value, t.site(node))
        if owner is not scope and t.ctx.traced:
            t.captured(owner, name, value, t.site(node))
        return value
    if owner is scope:
        t.read_unbound(name, t.site(node))
    if not owner:
        if found := modules.starred(t, scope.module, name):
            return found
        if hasattr(builtins, name):
            return t.symbol(f"builtins.{name}")
        if found := t.unbound_name(name, scope.module.stars):
            return found
    if owner or not scope.module.stars:
        t.notes.fails(f"`{name}` would not be bound where it is read")
    return UNKNOWN


def _literal(t: Machine, node: cst.Integer | cst.Float | cst.SimpleString) -> Value:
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


def _number(t: Machine, node: cst.Integer | cst.Float) -> Value:
    text = node.value
    if type(node) is cst.Float:
        number: Value = Const(float(text))
    else:
        number = Const(int(text)) if len(text) < 20 and text.isdigit() else _literal(t, node)
    if isinstance(number, Const):
        number.site = t.site(node)
    return number


def _formatted(t: Machine, node: cst.FormattedString) -> Value:
    values: list[Value] = []
    is_simple = node.start.lower().startswith(("f'", 'f"'))
    for part in node.parts:
        if isinstance(part, cst.FormattedStringExpression):
            fields = [part, *(part.format_spec or ())]
            inner = (e.expression for e in fields if isinstance(e, cst.FormattedStringExpression))
            shown, *widths = (evaluate(t, each) for each in inner)
            values += [shown, *widths]
            havoc.run_special_methods(t, t.site(node), [shown])
            if part.format_spec and not part.conversion:
                t.needs_value("format", shown, t.site(node), t.site(part.expression))
            is_simple &= not (part.conversion or part.format_spec or part.equal)
        elif isinstance(part, cst.FormattedStringText):
            values.append(Const(part.value))
            is_simple &= not re.search(r"[\\{}]", part.value)
    if is_simple and all(type(const_of(value)) in (int, str) for value in values):
        return operators.constant_text("".join(str(const_of(v)) for v in values), *values)
    return operators.text(*values)


def _sequence(t: Machine, node: cst.List | cst.Tuple | cst.Set) -> Value:
    values: list[Value] = []
    exact = type(node) is not cst.Set
    for element in node.elements:
        value = evaluate(t, element.value)
        if type(element) is cst.StarredElement:
            items = containers.consume(t, value, t.site(node))
            values += items.values
            exact &= items.exact
        else:
            values.append(value)
    return Seq(_SEQUENCES[type(node)], values, t.tick(), exact)


def _dict(t: Machine, node: cst.Dict) -> Value:
    result = Map(t.tick())
    for element in node.elements:
        if isinstance(element, cst.DictElement):
            key = evaluate(t, element.key)
            for tensor in tensors_in(key):
                t.use(tensor, How.CALLED, t.site(element.key))  # it may be fed
            containers.add_entry(result, containers.key_of(key), evaluate(t, element.value))
        else:
            containers.merge(result, evaluate(t, element.value))
    return result


def _conditional(t: Machine, node: cst.IfExp) -> Value:
    test = operators.decide(t, node.test)
    if test.answer is not None:
        chosen = evaluate(t, node.body if test.answer else node.orelse)
        return with_marks(chosen, test.value.marks)
    results: list[Value] = []

    def option(branch: cst.CSTNode) -> Value:
        results.append(evaluate(t, branch))
        return results[-1]

    options = [partial(option, node.body), partial(option, node.orelse)]
    if not test.all_run:
        return t.choose(options, test.ctx)
    region = TensorIf(t.site(node.test), t.ctx, t.tick())
    with t.within(t.ctx._replace(tensor_ifs=(*t.ctx.tensor_ifs, region))):
        t.choose(options, t.ctx, all_run=True)
    return t.staged("IfExp", [test.value, *results], t.site(node))


def arguments(t: Machine, call: cst.CSTNode, written: Sequence[cst.Arg]) -> Arguments:
    args = Arguments(t.site(call), started=t.tick())
    for arg in written:
        value = evaluate(t, arg.value)
        if arg.keyword:
            args.keywords[arg.keyword.value] = value
            args.written[arg.keyword.value] = t.site(arg.value)
        elif arg.star == "**":
            entries = value.slots if isinstance(value, Map) else {UNKNOWN: UNKNOWN}
            args.keywords.update({k: present(v) for k, v in entries.items() if isinstance(k, str)})
            args.more_keywords |= UNKNOWN in entries
            for name in (each.keyword.value for each in written if each.keyword and t.recorder):
                if name in entries or UNKNOWN in entries:
                    t.notes.doubts(f"`{name}` might be given twice, once through `**`")
        elif arg.star:
            items = containers.consume(t, value, args.site)
            args.more_positional |= not items.exact
            args.add(items.values)
        else:
            args.written[len(args.positional) + len(args.unplaced)] = t.site(arg.value)
            (args.unplaced if args.more_positional else args.positional).append(value)
    return args


def _call(t: Machine, node: cst.Call) -> Value:
    callee = evaluate(t, node.func)
    args = arguments(t, node, node.args)
    result = t.call(callee, args)
    if isinstance(result, Plain) and not result.site:
        result.site = args.site
    return result


def _named(t: Machine, node: cst.NamedExpr) -> Value:
    value = evaluate(t, node.value)
    t.assign(node.target, value)
    return value


def _yield(t: Machine, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        value = containers.element_of(t, evaluate(t, node.value.item))
    else:
        value = evaluate(t, node.value) if node.value else NONE
    t.ctx.activation.yields.append((t.ctx, value))
    if not t.recorder and not t.ctx.loops and not t.ctx.activation.stops_at_yield:
        t.ctx = t.under("test", t.site(node))  # its user may never ask for more
    return UNKNOWN


def _concatenated(t: Machine, node: cst.ConcatenatedString) -> Value:
    left, right = evaluate(t, node.left), evaluate(t, node.right)
    if isinstance(const_of(left), str) and isinstance(const_of(right), str):
        return operators.constant_text(const_of(left) + const_of(right), left, right)
    return operators.text(left, right)


_HANDLERS: dict[type, Callable[[Machine, Any], Value]] = {
    cst.Name: _name,
    cst.Attribute: lambda t, n: attributes.get(t, evaluate(t, n.value), n.attr.value, t.site(n)),
    cst.Call: _call,
    cst.Integer: _number,
    cst.Float: _number,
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
