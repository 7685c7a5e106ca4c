"""`for`, `while` and comprehensions: run by Python, or turned into a graph loop by AutoGraph."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import libcst as cst

from loopfix.analysis import autograph, containers, expressions, operators, state, statements
from loopfix.analysis.context import PythonLoop
from loopfix.analysis.heap import Changes, join, maybe, present
from loopfix.analysis.tracer import Flow, Tracer
from loopfix.analysis.values import (
    ABSENT,
    UNKNOWN,
    Const,
    Handle,
    Items,
    Map,
    Plain,
    Seq,
    Unknown,
    Value,
    is_plain,
    is_tensor,
    leaves,
    marks_of,
    with_marks,
)
from loopfix.source import nodes

_MOST_UNROLLED = 8
Pass = Callable[[Value], Flow]


def run_for(t: Tracer, node: cst.For) -> Flow:
    def one_pass(element: Value) -> Flow:
        statements.assign(t, node.target, element)
        return statements.run(t, node.body)

    iterable = expressions.evaluate(t, node.iter)
    is_dataset = isinstance(iterable, Handle) and iterable.kind == "dataset"
    if t.builds_graph and t.ctx.converted is not False and (is_dataset or is_tensor(iterable)):
        return autograph.run_for(t, node, iterable)
    if operators.is_symbolic(iterable):
        operators.python_use(t, "iterate", t.site(node.iter), node.iter)
    return _finish(t, node, _iterate(t, node, iterable, one_pass))


def run_while(t: Tracer, node: cst.While) -> Flow:
    def one_pass(_: Value) -> Flow:
        if t.mode == "graph":  # where the test may run a session, and build ops to run
            expressions.evaluate(t, node.test)
        return statements.run(t, node.body)

    test = operators.decide(t, node.test)
    if test.all_run and t.ctx.converted is not False:
        return autograph.run_while(t, node)
    if test.answer is False:
        return _finish(t, node, Flow.NEXT)
    endless = Seq("range", [UNKNOWN], t.tick(), exact=False)
    # A test of anything but a counter may be a create-once guard, which one pass cannot show.
    is_sure = t.mode == "graph" or (test.answer and _is_counting(node.test))
    with t.within(t.ctx if is_sure else t.ctx.under("test", t.site(node.test))):
        flow = _iterate(t, node, endless, one_pass)
    return _finish(t, node, flow)


def _is_counting(test: cst.CSTNode) -> bool:
    reads_state = any(isinstance(each, cst.Call | cst.Attribute) for each in nodes.walk(test))
    return nodes.dotted(test) == "True" or (isinstance(test, cst.Comparison) and not reads_state)


def _finish(t: Tracer, node: cst.For | cst.While, flow: Flow) -> Flow:
    if flow is Flow.RETURN:
        return flow
    if node.orelse:
        conditional = t.ctx.under("test", t.site(node))
        block = node.orelse.body
        t.fork([lambda: statements.run(t, block), lambda: Flow.NEXT], conditional)
    return Flow.NEXT


def _iterate(t: Tracer, node: cst.CSTNode, iterable: Value, one_pass: Pass) -> Flow:
    items = containers.items_of(t, iterable)
    loop = PythonLoop(t.site(node), t.ctx, t.now)
    loop.is_counted = isinstance(iterable, Seq) and iterable.kind == "range"
    loop.count = len(items.values) if items.exact else getattr(iterable, "count", None)
    loop.differs = not all(
        isinstance(leaf, Const | Plain | Unknown) for item in items.values for leaf in leaves(item)
    )
    inside = t.ctx._replace(loops=(*t.ctx.loops, loop))
    if items.exact and len(items.values) <= _MOST_UNROLLED >> len(t.ctx.loops):
        with t.within(inside):
            return _unroll(t, loop, items, one_pass)
    element = _of_loop(t, _any_of(t, items.values), loop)
    _widen_targets(t, node, loop)
    with t.heap.watch() as changes, t.within(inside):
        repeats = one_pass(element) in (Flow.NEXT, Flow.CONTINUE) and loop.count != 1
    _widen(t, changes, loop)
    if loop.runs and loop.builds_ops and repeats:
        # What is built only on the first pass, behind a guard, does not grow the graph.
        loop.first_pass = False
        with t.and_undo(), t.within(inside._replace(replay=True)):
            one_pass(element)
    return Flow.NEXT


def _any_of(t: Tracer, values: tuple[Value, ...]) -> Value:
    """One value for all the elements; rows of equal length keep their columns."""
    rows = [value.items for value in values if isinstance(value, Seq)]
    if len(values) > 1 and len(rows) == len(values):
        merged = join(rows)
        if isinstance(merged, Items):
            return Seq("tuple", merged.values, t.tick(), merged.exact)
    return present(join(values))


def _unroll(t: Tracer, loop: PythonLoop, items: Items, one_pass: Pass) -> Flow:
    inside = t.ctx
    for element in items.values:
        with t.heap.watch() as changes:
            flow = one_pass(_of_loop(t, element, loop))
        if flow in (Flow.BREAK, Flow.RETURN, Flow.RAISE):
            return flow if t.ctx.conditions == inside.conditions else Flow.NEXT
        loop.first_pass = False
        if loop.runs:
            _mark_changes(t, changes, loop)
    return Flow.NEXT


def _of_loop(t: Tracer, element: Value, loop: PythonLoop) -> Value:
    if isinstance(element, Seq):
        values = [_of_loop(t, value, loop) for value in element.items.values]
        if element.kind == "tuple" or is_plain(element):
            return element.like(values, t.tick())
        return element
    if not isinstance(element, Const) and is_plain(element) and not isinstance(element, Map):
        return Plain(getattr(element, "kind", "data"), marks_of(element) | {loop})
    return with_marks(element, frozenset([loop]))


def _vague(value: Const, loop: PythonLoop) -> Value:
    return Plain("number" if type(value.value) in (int, float) else "data", value.marks | {loop})


def _widen_targets(t: Tracer, node: cst.CSTNode, loop: PythonLoop) -> None:
    """One pass stands for all of them, so a constant that the loop rebinds is not known."""
    scope = t.ctx.activation.scope
    for target in nodes.targets(node):
        if isinstance(target, cst.Name):
            value = scope.slots.get(target.value)
            if isinstance(value, Const) and value.value is not None:
                t.heap.write(scope, target.value, _vague(value, loop))


def _widen(t: Tracer, changes: Changes, loop: PythonLoop) -> None:
    for (holder, key), old in list(changes.items()):
        new = holder.slots.get(key, ABSENT)
        if holder.born > loop.born or new is old:
            continue
        if isinstance(new, Items) and isinstance(old, Items):
            same_length = len(new.values) == len(old.values)
            t.heap.write(holder, key, Items(new.values, new.exact and same_length))
        elif isinstance(new, Const) and old is not ABSENT:
            t.heap.write(holder, key, _vague(new, loop))
    if loop.runs:
        _mark_changes(t, changes, loop)


def _mark_changes(t: Tracer, changes: Changes, loop: PythonLoop) -> None:
    """What one pass leaves for the next depends on the loop."""
    for holder, key in list(changes):
        if holder.born <= loop.born and key in holder.slots:
            t.heap.write(holder, key, state.marked(holder.slots[key], frozenset([loop])))


def comprehension(t: Tracer, node: Any) -> Value:
    produced: list[Value] = []
    keys: list[Hashable] = []
    exact = not isinstance(node, cst.SetComp)

    def produce(clause: cst.CompFor | None, certain: bool) -> None:
        nonlocal exact
        if clause is None:
            if isinstance(node, cst.DictComp):
                key = containers.key_of(expressions.evaluate(t, node.key))
                keys.append(key if certain else UNKNOWN)
            value = expressions.evaluate(
                t, node.value if isinstance(node, cst.DictComp) else node.elt
            )
            produced.append(value if certain else maybe(value))
            return

        def one_pass(element: Value) -> Flow:
            nonlocal exact
            statements.assign(t, clause.target, element)
            with t.within(t.ctx):
                start = t.ctx
                for condition in clause.ifs:
                    test = operators.decide(t, condition.test)
                    if test.answer is False:
                        return Flow.NEXT
                    t.ctx = test.ctx
                exact &= t.ctx is start
                produce(clause.inner_for_in, certain and t.ctx is start)
            return Flow.NEXT

        iterable = expressions.evaluate(t, clause.iter)
        if operators.is_symbolic(iterable):
            operators.python_use(t, "iterate", t.site(clause.iter), clause.iter)
        items = containers.items_of(t, iterable)
        if isinstance(iterable, Seq) and iterable.kind == "range":
            for loop in t.ctx.loops:
                loop.differs |= loop in marks_of(iterable)  # each pass builds another number
        exact &= items.exact and len(items.values) <= _MOST_UNROLLED >> len(t.ctx.loops)
        scope = t.ctx.activation.scope
        names = [name.value for name in nodes.names_used(clause.target)]
        hidden = {name: scope.slots.get(name, ABSENT) for name in names}
        _iterate(t, clause, iterable, one_pass)
        for name, value in hidden.items():
            if value is not ABSENT:  # an unbound one stays, for the lambdas that captured it
                t.heap.write(scope, name, value)

    produce(node.for_in, True)
    if isinstance(node, cst.DictComp):
        mapping = Map(t.tick())
        mapping.slots = (
            dict(zip(keys, produced, strict=True)) if exact else {UNKNOWN: present(join(produced))}
        )
        return mapping
    kind = "iterator" if isinstance(node, cst.GeneratorExp) else "list"
    return Seq(kind, produced, t.tick(), exact)
