"""`for`, `while` and comprehensions."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import libcst as cst

from loopfix.facts.context import Changes, PythonLoop
from loopfix.facts.conversion import type_of
from loopfix.facts.queries import (
    const_of,
    exact_items,
    is_handle,
    is_number,
    is_plain,
    is_symbolic,
    leaves,
    marked,
    marks_of,
    options_of,
    settled,
    with_marks,
)
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Const,
    Counter,
    Holder,
    Items,
    Map,
    Plain,
    Seq,
    SeqKind,
    Tensor,
    Unknown,
    Value,
)
from loopfix.interpreter import containers, operators, repetition
from loopfix.interpreter.heap import any_number, join, maybe, present
from loopfix.interpreter.machine import Flow, Machine
from loopfix.source import nodes, scopes

_MOST_UNROLLED = 8
_COUNTING = frozenset(["range", "xrange", "trange", "tqdm"])

Pass = Callable[[Value], Flow]


def run_for(t: Machine, node: cst.For) -> Flow:
    def one_pass(element: Value) -> Flow:
        t.assign(node.target, element)
        return t.run(nodes.statements(node.body))

    def wrapped_pass(element: Value) -> Flow:
        loop = t.ctx.loops[-1]
        loop.differs = loop.makes_state = loop.may_reset_graph = True
        with t.within(t.under("wrapper", t.site(node.iter))):
            return one_pass(element)

    iterable = t.evaluate(node.iter)
    if flow := t.staged_loop(node, iterable):
        return flow
    t.needs_value("iterate", iterable, t.site(node.iter), t.site(node.iter))
    is_wrapped = isinstance(iterable, Seq) and iterable.wraps_passes
    return _finish(t, node, _iterate(t, node, iterable, wrapped_pass if is_wrapped else one_pass))


def run_while(t: Machine, node: cst.While) -> Flow:
    def one_pass(_: Value) -> Flow:
        flow = t.run(nodes.statements(node.body))
        # The test may do work of its own.
        again = t.evaluate(node.test)
        t.notes.observe(again)
        if test.answer and flow in (Flow.NEXT, Flow.CONTINUE):
            t.tested_again(t.ctx.loops[-1], node, again)
        return flow

    test = operators.decide(t, node.test)
    if test.all_run and (flow := t.staged_loop(node, test.value)):
        return flow
    if test.answer is False:
        return _finish(t, node, Flow.NEXT)
    endless = Seq("range", [UNKNOWN], t.tick(), exact=False)
    # A test of anything but a counter may be a create-once guard, which one pass cannot show.
    is_sure = t.repeats_surely() or (test.answer and _is_counting(t, node.test))
    with t.within(t.ctx if is_sure else t.under("test", t.site(node.test), test.value)):
        flow = _iterate(t, node, endless, one_pass, runs_once=bool(test.answer))
    return _finish(t, node, flow)


def _is_counting(t: Machine, test: cst.CSTNode) -> bool:
    reads = (each for each in nodes.walk(test) if isinstance(each, (cst.Call, cst.Attribute)))
    if not all(isinstance(test, cst.Comparison) and _is_length(each, test) for each in reads):
        return False
    scope = t.ctx.activation.scope
    flags = (scope.slots.get(name, UNKNOWN) for name in nodes.words(test) & scope.locals)
    is_flag = any(isinstance(const_of(flag), bool) for flag in flags)
    return nodes.dotted(test) == "True" or isinstance(test, cst.Comparison) or is_flag


def _is_length(node: cst.CSTNode, test: cst.Comparison) -> bool:
    """The bound in `i < len(rows)`. On the other side it may be a guard: `len(made) < n`."""
    is_len = isinstance(node, cst.Call) and nodes.dotted(node.func) == "len"
    return is_len and isinstance(test.left, cst.Name)


def _finish(t: Machine, node: cst.For | cst.While, flow: Flow) -> Flow:
    if flow is Flow.RETURN:
        return flow
    if node.orelse:
        block = nodes.statements(node.orelse.body)
        t.fork([lambda: t.run(block), lambda: Flow.NEXT], t.under("test", t.site(node)))
    return Flow.NEXT


def _iterate(
    t: Machine, node: cst.CSTNode, iterable: Value, one_pass: Pass, runs_once: bool = False
) -> Flow:
    """`runs_once`: the first pass is certain, whatever the iterable is."""
    site = t.site(node)
    items = containers.consume(t, iterable, site)
    loop = PythonLoop(site, t.ctx, t.now)
    loop.is_counted = isinstance(iterable, Seq) and iterable.kind == "range"
    loop.count = len(items.values) if items.exact else getattr(iterable, "count", None)
    loop.steps, loop.rows = containers.steps_in(iterable), containers.length_of(iterable)
    loop.differs = not all(
        isinstance(leaf, (Const, Plain, Unknown)) for item in items.values for leaf in leaves(item)
    )
    rows = [leaf for item in items.values for leaf in leaves(item) if isinstance(leaf, Tensor)]
    loop.is_over_data = bool(rows) and all(row.op in ("part", "get_next") for row in rows)
    loop.is_over_dataset = is_handle(iterable, "dataset")
    header = node.iter if isinstance(node, cst.For) else node
    loop.is_spelled_out = bool(loop.count) and (
        isinstance(header, (cst.List, cst.Tuple)) or nodes.words(header) <= _COUNTING
    )
    loop.is_to_length = not loop.count and isinstance(node, cst.For) and _counts_missing(header)
    is_range = isinstance(iterable, Seq) and iterable.is_python_range
    loop.is_surely_python = bool(loop.count) or is_range or runs_once
    loop.rebinds = {(t.ctx.activation.scope, name) for name in _bound_by_each_pass(node)}
    inside = t.ctx._replace(loops=(*t.ctx.loops, loop))
    if items.exact and len(items.values) <= _MOST_UNROLLED >> len(t.ctx.loops):
        with t.within(inside):
            return t.looping(loop, partial(_unroll, t, loop, items, one_pass))
    loop.is_summed_up = True
    loop.may_be_empty = not loop.count and not runs_once
    loop.term = t.notes.term(iterable)
    return t.looping(loop, partial(_sum_up, t, loop, iterable, items, one_pass))


def _counts_missing(header: cst.CSTNode) -> bool:
    """As `range(n - len(made))` and `range(len(made), n)` do."""
    bounds = [each.value for each in header.args] if type(header) is cst.Call else []
    taken = bounds[0] if len(bounds) > 1 else getattr(bounds and bounds[0], "right", None)
    return type(taken) is cst.Call and nodes.dotted(taken.func) == "len"


def _bound_by_each_pass(node: cst.CSTNode) -> list[str]:
    body = nodes.statements(node.body) if isinstance(node, (cst.For, cst.While)) else []
    plain = (each for each in body if isinstance(each, cst.Assign))
    bound = [*nodes.own_targets(node), *(each for line in plain for each in nodes.targets(line))]
    return [each.value for each in bound if isinstance(each, cst.Name)]


def _sum_up(t: Machine, loop: PythonLoop, iterable: Value, items: Items, one_pass: Pass) -> Flow:
    site, inside = loop.site, t.ctx._replace(loops=(*t.ctx.loops, loop))
    typical = _typical(t, items.values)
    repeats = False

    def any_pass() -> None:
        nonlocal repeats
        with t.within(inside._replace(replay=t.ctx.replay)), t.notes.next_pass(site, loop.term):
            if not loop.first_pass or t.recorder:
                containers.consume(t, iterable, site)
            flow = one_pass(_of_loop(t, t.notes.pick(typical), loop))
            repeats = flow in (Flow.NEXT, Flow.CONTINUE) and loop.count != 1
            t.rejoin(loop.exits, loop.born + 1)

    flags = _widen_targets(t, site.node, loop)
    changes = repetition.any_number_of_times(t, site, any_pass, loop)
    scope = t.ctx.activation.scope
    if repeats and not t.recorder and any(is_symbolic(scope.slots.get(f, ABSENT)) for f in flags):
        any_pass()  # which finds a tensor where the first one had a Python flag
    if repeats and not t.recorder and not t.ctx.replay and _may_go_otherwise(loop, changes):
        _forget_later_writes(t, loop, changes, any_pass)
    if loop.runs:
        _mark_changes(t, changes, loop)
    may_grow = loop.runs and (loop.builds_ops or loop.has_period)
    may_clash = loop.names_variables and loop.is_counted
    if (may_grow or may_clash or loop.makes_functions) and repeats and not t.recorder:
        # What is built only on the first pass, behind a guard, does not pile up.
        with t.and_undo(), t.within(inside._replace(replay=True)):
            if loop.has_period:
                any_pass()  # the first that does it
            loop.first_pass = False
            any_pass()
    if loop.may_be_empty:
        t.rejoin([changes], loop.born + 1, loop.term)
    return Flow.NEXT


def _may_go_otherwise(loop: PythonLoop, changes: Changes) -> bool:
    """Whether the first pass has changed what one of its tests has read."""
    words = {word for test in loop.decided for word in nodes.words(test.node)}
    named = [settled(loop.ctx.activation.scope.slots.get(word, UNKNOWN)) for word in words]
    return any(key in words or holder in named for holder, key in changes)


def _forget_later_writes(
    t: Machine, loop: PythonLoop, first: Changes, any_pass: Callable[[], None]
) -> None:
    """What only a later pass writes to is no longer as it was before the loop."""
    with t.and_undo(), t.heap.watch() as later, t.within(t.ctx._replace(replay=True)):
        any_pass()
    for (holder, key), old in later.items():
        if (holder, key) not in first and holder.born <= loop.born and type(holder) is not Holder:
            other = Items((UNKNOWN,), exact=False) if isinstance(holder, Seq) else UNKNOWN
            t.heap.write(holder, key, join([old, other]))


def _typical(t: Machine, values: tuple[Value, ...]) -> Value:
    """One value for all the elements; tuples of equal length keep their columns."""
    rows = [value.items for value in values if isinstance(value, Seq) and value.kind == "tuple"]
    if len(values) > 1 and len(rows) == len(values):
        merged = join(rows)
        if isinstance(merged, Items):
            return Seq("tuple", merged.values, t.tick(), merged.exact)
    return present(join(values))


def _unroll(t: Machine, loop: PythonLoop, items: Items, one_pass: Pass) -> Flow:
    inside, flow = t.ctx, Flow.NEXT
    for element in items.values:
        with t.heap.watch() as changes:
            flow = one_pass(_of_loop(t, element, loop))
        if flow in (Flow.BREAK, Flow.RETURN, Flow.RAISE):
            break
        loop.first_pass = False
        if loop.runs:
            _mark_changes(t, changes, loop)
    t.rejoin(loop.exits, loop.born + 1)
    leaves_function = flow in (Flow.RETURN, Flow.RAISE) and t.ctx.conditions == inside.conditions
    if flow is Flow.RETURN and not leaves_function:
        t.ctx.activation.exits.append(t.heap.open_trail())
    return flow if leaves_function else Flow.NEXT


def _of_loop(t: Machine, element: Value, loop: PythonLoop) -> Value:
    """An element, marked as changing from pass to pass."""
    if isinstance(element, Seq) and element.kind == "tuple":
        return element.like([_of_loop(t, value, loop) for value in element.items.values], t.tick())
    if isinstance(element, (Seq, Map)):
        # It keeps its identity, since the body may change it.
        for key, held in list(element.slots.items()) if is_plain(element) else ():
            t.heap.write(element, key, _marked_within(t, held, loop))
        return element
    if isinstance(element, Const) or not is_plain(element) or t.recorder:
        return with_marks(element, frozenset([loop]))
    marks = marks_of(element) | {loop}
    data = any_number(options_of(element), marks) or Plain(getattr(element, "kind", "data"), marks)
    data.sources = element.sources
    if isinstance(element, Counter):
        data.counts, data.dtype, data.marks = loop, element.dtype, data.marks | {loop.counter}
    return data


def _marked_within(t: Machine, held: Value, loop: PythonLoop) -> Value:
    if isinstance(held, Items):
        return held.changed(values=tuple(_of_loop(t, value, loop) for value in held.values))
    return _of_loop(t, held, loop)


def _widen_targets(t: Machine, node: cst.CSTNode, loop: PythonLoop) -> list[str]:
    """One pass stands for all, so a constant that it rebinds is not known. Gives the bools."""
    scope, flags = t.ctx.activation.scope, []
    body = nodes.statements(node.body) if isinstance(node, (cst.For, cst.While)) else []
    updates = (each for each in body if isinstance(each, cst.AugAssign))
    stepped = {nodes.dotted(e.target) for e in updates if isinstance(e.value, cst.BaseNumber)}
    assigned = [nodes.dotted(target) for target in nodes.targets(node)] if stepped else []
    stepped = {name for name in stepped if assigned.count(name) == 1}  # and never reset
    for target in nodes.targets(node):
        if isinstance(target, cst.Name):
            value = scope.slots.get(target.value)
            if isinstance(value, Const) and value.value is not None:
                vague = repetition.vague(value, frozenset([loop]))
                if target.value in stepped and vague.kind == "number":
                    vague.counts, vague.marks = loop, vague.marks | {loop.counter}
                vague.dtype = type_of(value).dtype if vague.kind == "number" else None
                flags += [target.value] * isinstance(value.value, bool)
                t.heap.write(scope, target.value, t.notes.derive(vague, "at first", value))
            elif target.value in stepped and is_number(value) and value and not t.recorder:
                count = value.changed(counts=loop, marks=value.marks | {loop})
                t.heap.write(scope, target.value, count)  # an outer loop has widened it
    return flags


def _mark_changes(t: Machine, changes: Changes, loop: PythonLoop) -> None:
    """What one pass leaves for the next depends on the loop."""
    for holder, key in list(changes):
        if holder.born <= loop.born and key in holder.slots:
            t.heap.write(holder, key, marked(holder.slots[key], frozenset([loop])))


def comprehension(t: Machine, node: Any) -> Value:
    produced: list[Value] = []
    keys: list[Hashable] = []
    exact = not isinstance(node, cst.SetComp)

    def produce(clause: cst.CompFor | None, certain: bool) -> None:
        nonlocal exact
        if clause is None:
            if isinstance(node, cst.DictComp):
                key = containers.new_key(t, t.evaluate(node.key), t.site(node.key))
                keys.append(key if certain else UNKNOWN)
            value = t.evaluate(node.value if isinstance(node, cst.DictComp) else node.elt)
            produced.append(value if certain else maybe(value))
            return

        def one_pass(element: Value) -> Flow:
            nonlocal exact
            t.assign(clause.target, element)
            with t.within(t.ctx):
                start = t.ctx
                for condition in clause.ifs:
                    test = operators.decide(t, condition.test)
                    if test.answer is False:
                        return Flow.NEXT
                    t.ctx = test.ctx
                exact &= t.ctx is start and not t.ctx.loops[-1].is_summed_up
                produce(clause.inner_for_in, certain and t.ctx is start)
            return Flow.NEXT

        iterable = t.evaluate(clause.iter)
        t.needs_value("iterate", iterable, t.site(clause.iter), t.site(clause.iter))
        if isinstance(iterable, Seq) and iterable.kind == "range":
            for loop in t.ctx.loops:
                loop.differs |= loop in marks_of(iterable)  # each pass builds another number
        exact &= exact_items(iterable) is not None or isinstance(iterable, Map)
        scope = t.ctx.activation.scope
        names = [name.value for name in nodes.names_used(clause.target)]
        hidden = {name: scope.slots.get(name, ABSENT) for name in names}
        _iterate(t, clause, iterable, one_pass)
        for name, value in hidden.items():
            # An unbound one stays for the lambdas that captured it, unless it hides another.
            is_hiding = scope.parent and scope.parent.owner_of(name) and name not in scope.locals
            if value is not ABSENT or is_hiding:
                t.heap.write(scope, name, value)

    started = t.now
    produce(node.for_in, True)
    if isinstance(node, cst.DictComp):
        mapping = Map(t.tick())
        exact &= UNKNOWN not in keys
        mapping.slots = (
            dict(zip(keys, produced, strict=True)) if exact else {UNKNOWN: present(join(produced))}
        )
        return mapping
    kind: SeqKind = "iterator" if isinstance(node, cst.GeneratorExp) else "list"
    sequence = Seq(kind, produced, t.tick(), exact)
    # An attribute may be a property that makes something new.
    are_older = all(getattr(each, "born", started + 1) <= started for each in produced)
    sequence.repeated_at = t.site(node) if are_older and _repeats_a_name(node) else None
    return sequence


def _repeats_a_name(node: cst.BaseSimpleComp) -> bool:
    """As `[x for _ in range(n)]` does."""
    name, clause = nodes.dotted(node.elt), node.for_in
    is_target = name.partition(".")[0] in scopes.loop_names(node)
    return bool(name) and not is_target and not clause.ifs and not clause.inner_for_in
