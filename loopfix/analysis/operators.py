"""Arithmetic, comparisons and truth tests."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import libcst as cst

from loopfix.analysis import containers, expressions, state, tensors
from loopfix.analysis.context import Context, FrameMark, PythonLoop
from loopfix.analysis.events import PythonUse
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    PROBED,
    RANDOM,
    Class,
    Const,
    Decorated,
    Function,
    Handle,
    Instance,
    Map,
    Module,
    Partial,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
    const_of,
    is_plain,
    is_tensor,
    marks_of,
    options_of,
)
from loopfix.source.chunk import Site

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "FloorDivide": operator.floordiv,
    "Modulo": operator.mod,
}
_ORDER: dict[str, Callable[[Any, Any], Any]] = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_LARGEST_FOLDED = 2**63
_MOST_REPEATS = 16


class Test(NamedTuple):
    value: Value
    answer: bool | None
    ctx: Context  # for the code that depends on it
    all_run: bool = False  # AutoGraph traces both branches


def truth(value: Value) -> bool | None:
    answers = {_truth(option) for option in options_of(value)}
    return answers.pop() if len(answers) == 1 else None


def _truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Seq):
        return bool(value.items.values) if value.items.exact else None
    if isinstance(value, Map):
        return None if value.slots else False
    if isinstance(value, Instance):
        classes = value.cls.lineage()
        defines = any(
            isinstance(c, Class) and c.slots.keys() & {"__len__", "__bool__"} for c in classes
        )
        return None if defines or not all(map(_is_never_empty, value.cls.foreign_bases())) else True
    is_object = isinstance(value, Function | Partial | Decorated | Class | Module | Handle)
    return True if is_object else None


def _is_never_empty(base: str) -> bool:
    return base.startswith(("tf.", "keras."))


def is_symbolic(value: Value) -> bool:
    """Whether it is a tensor that has no value yet, on every path."""
    options = options_of(value)
    return is_tensor(value) and all(type(o) is Tensor and o.symbolic for o in options)


def python_use(t: Tracer, kind: str, site: Site, operand: cst.CSTNode) -> None:
    t.emit(PythonUse(site, t.ctx, t.mode, kind, site.at(operand)))


def decide(t: Tracer, node: cst.CSTNode) -> Test:
    return test_of(t, expressions.evaluate(t, node), t.site(node))


def test_of(t: Tracer, value: Value, site: Site) -> Test:
    if is_symbolic(value):
        if t.ctx.converted is False:
            python_use(t, "test", site, site.node)
        return Test(value, None, t.ctx, all_run=True)
    answer = truth(value)
    if answer is not None:
        return Test(value, answer, t.ctx)
    if RANDOM in value.marks:
        state.note_effect(t, value.marks)
    return Test(value, None, t.ctx.under("probe" if PROBED in marks_of(value) else "test", site))


def selected(t: Tracer, predicate: Value, value: Value, site: Site) -> Value:
    """What AutoGraph makes of a choice on a tensor."""
    return tensors.make(t, "cond", site, [predicate, value], kind="nest")


def text(*parts: Value) -> Value:
    """A string built from values. It names things, so it carries no data of theirs."""
    return Plain("text", frozenset(m for m in marks_of(*parts) if isinstance(m, PythonLoop)))


def _is_text(value: Value) -> bool:
    return isinstance(const_of(value), str) or (isinstance(value, Plain) and value.kind == "text")


def _is_operand(value: Value) -> bool:
    return all(isinstance(option, Tensor) for option in options_of(value))


def binary_node(t: Tracer, node: cst.BinaryOperation) -> Value:
    # A long sum leans left, so walk down it instead of recursing.
    chain = [node]
    while type(chain[-1].left) is cst.BinaryOperation:
        chain.append(chain[-1].left)
    value = expressions.evaluate(t, chain[-1].left)
    for link in reversed(chain):
        right = expressions.evaluate(t, link.right)
        value = binary(t, type(link.operator).__name__, value, right, t.site(link))
    return value


def binary(t: Tracer, name: str, left: Value, right: Value, site: Site) -> Value:
    marks = marks_of(left, right)
    first, second = const_of(left), const_of(right)
    if name == "Add" and isinstance(first, str) and isinstance(second, str):
        return Const((first + second)[:200], marks)
    if _is_text(left) or _is_text(right):
        return text(left, right)
    if isinstance(left, Seq) and not is_tensor(right):
        return _sequence_arithmetic(t, name, left, right)
    if isinstance(right, Seq) and not is_tensor(left):
        return Unknown(marks)
    if _is_operand(left) or _is_operand(right):
        return tensors.elementwise(t, name, site, [left, right])
    numbers = all(type(n) in (int, float) and abs(n) < _LARGEST_FOLDED for n in (first, second))
    if numbers and name in _ARITHMETIC and (second or name in ("Add", "Subtract", "Multiply")):
        return Const(_ARITHMETIC[name](first, second), marks)
    if is_plain(left) and is_plain(right):
        kinds = {v.kind for v in (left, right) if isinstance(v, Plain)} - {"number"}
        return Plain(kinds.pop() if len(kinds) == 1 else "data" if kinds else "number", marks)
    return Unknown(marks)


def _sequence_arithmetic(t: Tracer, name: str, left: Seq, right: Value) -> Value:
    items = left.items
    if name == "Add":
        more = containers.items_of(t, right)
        values = (items.values + more.values)[-64:]
        exact = items.exact and more.exact and len(values) < 64
        return Seq(left.kind, values, t.tick(), exact)
    if name == "Multiply":
        count = const_of(right)
        if type(count) is int and count * len(items.values) <= _MOST_REPEATS and not right.marks:
            return Seq(left.kind, items.values * count, t.tick(), items.exact)
        return Seq(left.kind, items.values, t.tick(), exact=False)
    return Unknown(marks_of(left, right))


def unary(t: Tracer, node: cst.UnaryOperation) -> Value:
    site = t.site(node)
    if isinstance(node.operator, cst.Not):
        test = decide(t, node.expression)
        if test.all_run:
            # Unconverted, this has failed already; do not report the test around it too.
            return (
                tensors.elementwise(t, "Not", site, [test.value]) if t.ctx.converted else Unknown()
            )
        marks = marks_of(test.value)
        return Plain("data", marks) if test.answer is None else Const(not test.answer, marks)
    value = expressions.evaluate(t, node.expression)
    if isinstance(node.operator, cst.Minus) and type(const_of(value)) in (int, float):
        return Const(-const_of(value), value.marks)
    if _is_operand(value):
        return tensors.elementwise(t, "Negate", site, [value])
    return Plain("data", marks_of(value)) if is_plain(value) else Unknown(marks_of(value))


def boolean(t: Tracer, node: cst.BooleanOperation) -> Value:
    test = decide(t, node.left)
    if test.answer is not None:
        stops = test.answer == isinstance(node.operator, cst.Or)
        return test.value if stops else expressions.evaluate(t, node.right)
    options = [lambda: test.value, lambda: expressions.evaluate(t, node.right)]
    value = t.choose(options, test.ctx, all_run=test.all_run)
    if not test.all_run:
        return value
    return tensors.elementwise(t, "And", t.site(node), [value]) if t.ctx.converted else Unknown()


def comparison(t: Tracer, node: cst.Comparison) -> Value:
    left = expressions.evaluate(t, node.left)
    results = []
    for link in node.comparisons:
        right = expressions.evaluate(t, link.comparator)
        results.append(_compare(t, type(link.operator).__name__, left, right, node))
        left = right
    if len(results) == 1:
        return results[0]
    answers = {truth(result) for result in results}
    if test_of(t, results[0], t.site(node)).all_run and t.ctx.converted:
        return tensors.elementwise(t, "And", t.site(node), results)
    marks = marks_of(*results)
    return Unknown(marks) if None in answers else Const(all(answers), marks)


def _compare(t: Tracer, name: str, left: Value, right: Value, node: cst.Comparison) -> Value:
    marks = marks_of(left, right)
    if name in ("In", "NotIn") and t.mode == "graph" and isinstance(right, Seq):
        _compare_objects(t, left, next(iter(right.items.values), right), node)
    if name in ("Is", "IsNot", "In", "NotIn"):
        answer = _identical(left, right) if name[:2] == "Is" else containers.holds(right, left)
        # The answer is about the object, not about the data in it.
        marks = frozenset(m for m in marks if m is PROBED or isinstance(m, PythonLoop))
        return Plain("data", marks) if answer is None else Const(answer != ("Not" in name))
    equality = name in ("Equal", "NotEqual")
    if equality and isinstance(right, Const) and right.value is None:
        answer = _identical(left, right)
        return Plain("data") if answer is None else Const(answer == (name == "Equal"))
    if _is_operand(left) or _is_operand(right):
        if equality and (t.mode == "graph" or t.dialect.only_tf1):
            _compare_objects(t, left, right, node)
            return Unknown(frozenset([PROBED]))
        if equality and (
            _is_text(left) or _is_text(right) or not (is_tensor(left) or is_tensor(right))
        ):
            return Unknown(marks | {PROBED})
        return tensors.elementwise(t, name, t.site(node), [left, right])
    if isinstance(left, Const) and isinstance(right, Const):
        try:
            return Const(_ORDER[name](left.value, right.value), marks)
        except TypeError:
            pass
    return Plain("data", marks) if is_plain(left) and is_plain(right) else Unknown(marks)


def _compare_objects(t: Tracer, left: Value, right: Value, node: cst.Comparison) -> None:
    """In a graph, `==` on a tensor compares objects."""
    for tensor, other, operand in (
        (left, right, node.left),
        (right, left, node.comparisons[0].comparator),
    ):
        varies = any(isinstance(m, FrameMark) and m.kind == "varies" for m in marks_of(tensor))
        is_number = type(const_of(other)) in (int, float, bool) or (
            isinstance(other, Plain) and other.kind == "number"
        )
        if (
            varies
            and is_symbolic(tensor)
            and other is not tensor
            and (is_number or is_tensor(other))
        ):
            python_use(t, "equality", t.site(node), operand)
            return


def _identical(left: Value, right: Value) -> bool | None:
    answers = {_is_same(a, b) for a in options_of(left) for b in options_of(right)}
    return answers.pop() if len(answers) == 1 else None


def _is_same(left: Value, right: Value) -> bool | None:
    if isinstance(left, Const) and isinstance(right, Const):
        return type(left.value) is type(right.value) and left.value == right.value
    if isinstance(right, Const) and right.value is None:
        if isinstance(left, Symbol):
            return False if left.is_tensorflow else None
        if isinstance(left, Plain):
            return None if left.kind == "data" else False
        if isinstance(left, Tensor) and left.kind == "nest":
            return None
        return None if isinstance(left, Unknown) else False
    if isinstance(left, Instance | Handle | Variable | Class) and type(left) is type(right):
        return left is right
    return None
