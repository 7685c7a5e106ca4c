"""Arithmetic, comparisons and truth tests."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.context import ConditionKind, Context, PythonLoop
from loopfix.facts.conversion import is_numpy, type_of
from loopfix.facts.marks import PROBED, RARE
from loopfix.facts.queries import const_of, is_number, is_plain, is_tensor, marks_of, options_of
from loopfix.facts.terms import Role
from loopfix.facts.values import (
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
    PlainKind,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter import containers, formats, havoc
from loopfix.interpreter.heap import MOST_ITEMS, shortened
from loopfix.interpreter.machine import Machine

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
_ONE_TO_ONE = ("Add", "Subtract", "Multiply", "Divide", "Power")
_NEUTRAL = (("Add", 0), ("Subtract", 0), ("Multiply", 1), ("Divide", 1))
_LARGEST_FOLDED = 2**63
_MOST_REPEATS = 16
_LONGEST_TEXT = 200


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
        return None if defines or not all(map(_is_never_empty, classes)) else True
    is_object = isinstance(value, (Function, Partial, Decorated, Class, Module, Handle))
    return True if is_object else None


def _is_never_empty(base: Value) -> bool:
    if isinstance(base, Symbol):
        return base.is_tensorflow or base.name in ("builtins.object", "abc.ABC")
    return isinstance(base, Class)


def decide(t: Machine, node: cst.CSTNode) -> Test:
    return test_of(t, t.evaluate(node), t.site(node))


def test_of(t: Machine, value: Value, site: Site) -> Test:
    if t.needs_value("test", value, site, site):
        return Test(value, None, t.ctx, all_run=True)
    t.ctx.activation.has_python_test = True
    havoc.run_special_methods(t, site, [value])
    answer = truth(value)
    for loop in t.ctx.loops:
        loop.has_period |= answer is False and site.form == "periodic"
        if loop.ctx.activation is t.ctx.activation:
            loop.has_tests = True
            loop.decided.update([site] * (answer is not None))
    if answer is not None:
        return Test(value, answer, t.ctx)
    marks = marks_of(value)
    kind: ConditionKind = "probe" if PROBED in marks else "rare" if RARE in marks else "test"
    return Test(value, None, t.under(kind, site, value))


def constant_text(whole: str, *parts: Value) -> Value:
    return Const(whole, marks_of(*parts)) if len(whole) <= _LONGEST_TEXT else text(*parts)


def text(*parts: Value) -> Value:
    """A string built from values. It names things, so it carries no data of theirs."""
    return Plain("text", frozenset(m for m in marks_of(*parts) if isinstance(m, PythonLoop)))


def is_text(value: Value) -> bool:
    return isinstance(const_of(value), str) or (isinstance(value, Plain) and value.kind == "text")


def binary_node(t: Machine, node: cst.BinaryOperation) -> Value:
    # A long sum leans left, so walk down it instead of recursing.
    chain = [node]
    while type(chain[-1].left) is cst.BinaryOperation:
        chain.append(chain[-1].left)
    value = t.evaluate(chain[-1].left)
    for link in reversed(chain):
        right, name, site = t.evaluate(link.right), type(link.operator).__name__, t.site(link)
        with t.notes.call(name, site, {0: value, 1: right}, Role.PURE):
            value = binary(t, name, value, right, site)
            if name not in ("Add", "Multiply") or getattr(value, "kind", "") == "array":
                t.notes.is_fresh(value)  # but joined lists share their items
            value = t.notes.labelled(value)
    return value


def binary(t: Machine, name: str, left: Value, right: Value, site: Site) -> Value:
    marks = marks_of(left, right)
    first, second = const_of(left), const_of(right)
    if name == "Add" and isinstance(first, str) and isinstance(second, str):
        return constant_text(first + second, left, right)
    if name == "Modulo" and isinstance(first, str):
        formats.with_percent(t, first, right, site)
    if is_text(left) or is_text(right):
        havoc.run_special_methods(t, site, [left, right])
        return text(left, right)
    if isinstance(left, Instance) or isinstance(right, Instance):
        return havoc.opaque_call(t, site, left, {name: right})
    for sequence, other in ((left, right), (right, left)):
        is_repeat = name == "Multiply" and type(const_of(other)) is not float
        if isinstance(sequence, Seq) and is_number(other) and not is_repeat:
            t.misfit("arithmetic", sequence, site)
    if isinstance(left, Seq) and not is_tensor(right):
        joined = _sequence_arithmetic(t, name, left, right)
        if isinstance(joined, Seq) and name == "Multiply":
            joined.repeated_at = site
        return joined
    if isinstance(right, Seq) and not is_tensor(left):
        return Unknown(marks)
    if result := t.operator(name, [left, right], site):
        return result
    if name == "Modulo" and type(second) is int:
        counts = (mark.count for mark in marks if isinstance(mark, PythonLoop))
        marks |= {RARE for count in counts if count and count <= second}
    numbers = all(type(n) in (int, float) and abs(n) < _LARGEST_FOLDED for n in (first, second))
    if numbers and name in _ARITHMETIC and (second or name in ("Add", "Subtract", "Multiply")):
        return Const(_ARITHMETIC[name](first, second), marks)
    # Python 2 rounds a quotient of integers down.
    if numbers and name == "Divide" and second and float in (type(first), type(second)):
        return Const(first / second, marks)
    if (
        (name, second) in _NEUTRAL
        and not right.marks
        and is_number(left)
        and type_of(left).dtype == "float32"
    ):
        return left  # a decay of 1.0 changes nothing
    if is_plain(left) and is_plain(right):
        kinds: set[PlainKind] = {v.kind for v in (left, right) if isinstance(v, Plain)} - {"number"}
        data = Plain(kinds.pop() if len(kinds) == 1 else "data" if kinds else "number", marks)
        data.counts, data.dtype = _counted(name, left, right), _number_dtype(name, left, right)
        return t.typed(data, name, [left, right])
    return Unknown(marks)


def _number_dtype(name: str, left: Value, right: Value) -> str | None:
    dtypes = {type_of(left).dtype, type_of(right).dtype}
    is_known = is_number(left) and is_number(right) and dtypes <= {"float32", "int32"}
    is_kept = name in _ARITHMETIC or (name in _ONE_TO_ONE and "float32" in dtypes)
    return min(filter(None, dtypes)) if is_known and is_kept else None


def _counted(name: str, left: Value, right: Value) -> PythonLoop | None:
    """Arithmetic on a loop's counter gives another number on each pass too."""
    for counter, other in ((left, right), (right, left)):
        is_number = type(const_of(other)) in (int, float) and const_of(other) != 0
        if name in _ONE_TO_ONE and isinstance(counter, Plain) and counter.counts and is_number:
            return counter.counts
    return None


def _sequence_arithmetic(t: Machine, name: str, left: Seq, right: Value) -> Value:
    items = left.items
    if is_numpy(right) and (name != "Multiply" or getattr(right, "kind", "") == "array"):
        return Plain("array", marks_of(left, right))
    if name == "Add":
        more = containers.items_of(t, right)
        values = shortened(items.values + more.values)
        exact = items.exact and more.exact and len(values) < MOST_ITEMS
        return Seq(left.kind, values, t.tick(), exact)
    if name == "Multiply":
        count = const_of(right)
        if type(count) is int and count * len(items.values) <= _MOST_REPEATS and not right.marks:
            count = max(0, min(count, _MOST_REPEATS))  # of nothing, it may be past any size
            return Seq(left.kind, items.values * count, t.tick(), items.exact)
        return Seq(left.kind, items.values, t.tick(), exact=False)
    return Unknown(marks_of(left, right))


def unary(t: Machine, node: cst.UnaryOperation) -> Value:
    site = t.site(node)
    if isinstance(node.operator, cst.Not):
        test = decide(t, node.expression)
        if test.all_run:
            return t.staged("Not", [test.value], site)
        marks = marks_of(test.value)
        return Plain("data", marks) if test.answer is None else Const(not test.answer, marks)
    value = t.evaluate(node.expression)
    if isinstance(node.operator, cst.Minus) and type(const_of(value)) in (int, float):
        is_written = isinstance(node.expression, cst.BaseNumber)
        return Const(-const_of(value), value.marks).changed(site=site if is_written else None)
    if result := t.operator(type(node.operator).__name__, [value], site):
        return result
    if not is_plain(value):
        havoc.run_special_methods(t, site, [value])
        return Unknown(marks_of(value))
    return t.typed(Plain("data", marks_of(value)), type(node.operator).__name__, [value])


def boolean(t: Machine, node: cst.BooleanOperation) -> Value:
    test = decide(t, node.left)
    if test.answer is not None:
        stops = test.answer == isinstance(node.operator, cst.Or)
        return test.value if stops else t.evaluate(node.right)
    options = [lambda: test.value, lambda: t.evaluate(node.right)]
    value = t.choose(options, test.ctx, all_run=test.all_run)
    if not test.all_run:
        return value
    return t.staged("And", [test.value, value], t.site(node))


def comparison(t: Machine, node: cst.Comparison) -> Value:
    left = t.evaluate(node.left)
    results = []
    for link in node.comparisons:
        right = t.evaluate(link.comparator)
        results.append(_compare(t, type(link.operator).__name__, left, right, node))
        left = right
    if len(results) == 1:
        return results[0]
    answers = {truth(result) for result in results}
    if test_of(t, results[0], t.site(node)).all_run:
        return t.staged("And", results, t.site(node))
    marks = marks_of(*results)
    return Unknown(marks) if None in answers else Const(all(answers), marks)


def _compare(t: Machine, name: str, left: Value, right: Value, node: cst.Comparison) -> Value:
    marks = marks_of(left, right)
    if result := t.compared(name, left, right, t.site(node)):
        return result
    if name[:2] != "Is":
        havoc.run_special_methods(t, t.site(node), [left, right])
    if name in ("Is", "IsNot", "In", "NotIn"):
        answer = _identical(left, right) if name[:2] == "Is" else containers.holds(right, left)
        # The answer is about the object, not about the data in it.
        marks = frozenset(m for m in marks if m is PROBED or isinstance(m, PythonLoop))
        return Plain("data", marks) if answer is None else Const(answer != ("Not" in name))
    equality = name in ("Equal", "NotEqual")
    if equality and isinstance(right, Const) and right.value is None:
        answer = _identical(left, right)
        return Plain("data") if answer is None else Const(answer == (name == "Equal"))
    if isinstance(left, Const) and isinstance(right, Const):
        try:
            return Const(_ORDER[name](left.value, right.value), marks)
        except TypeError:
            pass
    if is_plain(left) and is_plain(right):
        return t.typed(Plain("data", marks), name, [left, right])
    return Unknown(marks)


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
    if isinstance(left, (Instance, Handle, Variable, Class)) and type(left) is type(right):
        return left is right
    return None
