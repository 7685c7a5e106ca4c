"""Execute statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from loopfix.facts.context import Context
from loopfix.facts.queries import options_of
from loopfix.facts.terms import Role
from loopfix.facts.values import ABSENT, NONE, UNKNOWN, Class, Map, Plain, Seq, Unknown, Value
from loopfix.interpreter import (
    attributes,
    containers,
    havoc,
    loops,
    managers,
    modules,
    operators,
)
from loopfix.interpreter.heap import Written
from loopfix.interpreter.machine import Flow, Machine
from loopfix.source import nodes, scopes
from loopfix.source.outline import Import

# Catching only these says nothing about whether building the graph may fail.
_ROUTINE_ERRORS = frozenset(["OutOfRangeError", "KeyboardInterrupt", "StopIteration", "SystemExit"])


def run(t: Machine, block: cst.BaseSuite) -> Flow:
    return run_all(t, nodes.statements(block))


def run_all(t: Machine, block: Sequence[cst.CSTNode]) -> Flow:
    activation = t.ctx.activation
    for statement in block:
        handler = _HANDLERS.get(type(statement))
        if handler and t.recorder:
            with t.recorder.step(type(statement).__name__, t.site(statement)):
                flow = handler(t, statement)
        else:
            flow = handler(t, statement) if handler else None
        if flow and flow is not Flow.NEXT:
            return flow
    return Flow.RETURN if activation.stops_at_yield and activation.yields else Flow.NEXT


def assign(t: Machine, target: cst.CSTNode, value: Value) -> None:
    site = t.site(target)
    if type(target) is cst.Name:
        scope = t.ctx.activation.scope
        if value is NONE:
            t.ctx.activation.nones[target.value] = site
        t.store(scope.declared.get(target.value, scope), target.value, value, site)
    elif type(target) is cst.Attribute:
        attributes.put(t, t.evaluate(target.value), target.attr.value, value, site)
    elif type(target) is cst.Subscript:
        containers.put_item(t, t.evaluate(target.value), target, value)
    elif type(target) is cst.Tuple or type(target) is cst.List:
        made = getattr(value, "ctx", t.ctx)
        # With no real caller, this method may never meet the override that gave the value.
        if not t.ctx.assumed or made.activation is t.ctx.activation:
            t.needs_value("unpack", value, site, site)
        starred = [type(element) is cst.StarredElement for element in target.elements]
        for element, part in zip(
            target.elements, containers.unpack(t, value, starred, site), strict=True
        ):
            assign(t, element.value, part)


def _expression(t: Machine, node: cst.Expr) -> Flow | None:
    t.discarded(t.evaluate(node.value), node.value, lambda: True)
    activation = t.ctx.activation
    return Flow.RETURN if activation.stops_at_yield and activation.yields else None


def _is_never_read(t: Machine, target: cst.CSTNode) -> bool:
    activation = t.ctx.activation
    if not isinstance(target, cst.Name) or not activation.function:
        return False
    mentions = scopes.mentions(activation.function.site.node)
    return (
        mentions[target.value] + mentions["locals"] == 1
        and target.value not in activation.scope.declared
    )


def _assign(t: Machine, node: cst.Assign) -> None:
    value = t.evaluate(node.value)
    t.discarded(value, node.value, lambda: all(_is_never_read(t, e.target) for e in node.targets))
    for target in node.targets:
        assign(t, target.target, value)


def _annotated(t: Machine, node: cst.AnnAssign) -> None:
    scope = t.ctx.activation.scope
    if isinstance(scope, Class) and "ClassVar" not in nodes.words(node.annotation):
        scope.annotated.append(nodes.dotted(node.target))
    if node.value:
        assign(t, node.target, t.evaluate(node.value))


def _augmented(t: Machine, node: cst.AugAssign) -> None:
    old = t.evaluate(node.target)
    operand = t.evaluate(node.value)
    operator = type(node.operator).__name__.removesuffix("Assign")
    if isinstance(old, Seq) and old.kind == "list" and operator == "Add":
        containers.extend(t, old, operand, t.site(node))
        return
    with t.notes.call(operator, t.site(node), {0: old, 1: operand}, Role.PURE):
        new = operators.binary(t, operator, old, operand, t.site(node))
        # An array or a container takes the change in place, under all its names.
        if any(_takes_change(option) for option in options_of(old)):
            havoc.change_in_place(t, t.site(node), old)
            new = new.changed(sources=old.sources) if isinstance(new, (Plain, Unknown)) else new
            if isinstance(old, Plain) and old.kind == "array" and isinstance(new, Plain):
                new.kind, new.dtype, new.shape = "array", old.dtype, old.shape
        new = t.notes.labelled(new)
    t.updated(node, old)
    assign(t, node.target, new)


def _takes_change(value: Value) -> bool:
    if isinstance(value, Plain):
        return value.kind in ("array", "data")
    return isinstance(value, (Unknown, Map)) or (isinstance(value, Seq) and value.kind != "tuple")


def _return(t: Machine, node: cst.Return) -> Flow:
    value = t.evaluate(node.value) if node.value else NONE
    activation = t.ctx.activation
    activation.returns.append((t.site(node), value))
    since = len(activation.called_in.conditions) if activation.called_in else 0
    activation.reasons += [condition.term for condition in t.ctx.conditions[since:]]
    t.exits(node)
    return Flow.RETURN


def _raise(t: Machine, node: cst.Raise) -> Flow:
    t.notes.observe(NONE, "raise")
    t.exits(node)
    return Flow.RAISE


def _break(t: Machine, node: cst.Break) -> Flow:
    t.exits(node)
    return Flow.BREAK


def _if(t: Machine, node: cst.If) -> Flow:
    def otherwise() -> Flow:
        if type(node.orelse) is cst.If:
            return _if(t, node.orelse)
        return run(t, node.orelse.body) if node.orelse else Flow.NEXT

    test = operators.decide(t, node.test)
    if test.answer is not None:
        return run(t, node.body) if test.answer else otherwise()
    if t.ctx.loops and test.ctx is not t.ctx and _sets_stop_flag(t.ctx.loops[-1].site.node, node):
        t.ctx.loops[-1].last_arms.add((test.ctx.conditions[-1].site, 0))
    branches: list[Callable[[], Flow]] = [partial(run, t, node.body), otherwise]
    return (
        t.staged_if(node, test.value, branches) if test.all_run else branch(t, branches, test.ctx)
    )


def _sets_stop_flag(loop: cst.CSTNode, node: cst.If) -> bool:
    """As `done = True` does in `while not done`."""
    flags = nodes.words(loop.test) if isinstance(loop, cst.While) else ()
    sets = (each for each in nodes.statements(node.body) if isinstance(each, cst.Assign))
    return any(
        nodes.dotted(each.value) in ("True", "False") and nodes.dotted(target) in flags
        for each in (sets if flags else ())
        for target in nodes.targets(each)
    )


def branch(
    t: Machine, branches: list[Callable[[], Flow]], ctx: Context, *, all_run: bool = False
) -> Flow:
    flows = t.fork(branches, ctx, all_run=all_run)
    loops = [loop for loop in ctx.loops[-1:] if loop.ctx.activation is ctx.activation]
    if loops and ctx is not t.ctx:
        arms = (arm for arm, flow in enumerate(flows) if flow in (Flow.BREAK, Flow.RETURN))
        loops[0].last_arms.update((ctx.conditions[-1].site, arm) for arm in arms)
    if Flow.RETURN in flows and set(flows) - {Flow.RETURN, Flow.RAISE}:
        ctx.activation.exits.append(t.heap.open_trail())
    if Flow.NEXT not in flows:
        # Where only some leave a loop, it may go on, which a proof must allow for.
        return Flow.CONTINUE if t.recorder and Flow.CONTINUE in flows else min(flows)
    leaves_pass = bool(loops) and not {Flow.BREAK, Flow.CONTINUE}.isdisjoint(flows)
    if leaves_pass:
        loops[0].exits.append(t.heap.open_trail())
    if set(flows) & {Flow.RETURN, Flow.CONTINUE} or (leaves_pass and t.recorder):
        t.ctx = ctx  # one branch left, so what follows is conditional too
    return Flow.NEXT


def _try(t: Machine, node: cst.Try | cst.TryStar) -> Flow:
    usual: list[Flow] = []
    written: Written = {}
    t.ctx.activation.has_python_test |= bool(node.handlers)

    def attempt() -> Flow:
        caught = {word for h in node.handlers for word in (nodes.words(h.type) if h.type else "*")}
        routine = not caught or not _ROUTINE_ERRORS.isdisjoint(caught)
        with t.within(t.ctx if routine else t.under("try", t.site(node))), t.heap.attempt() as seen:
            flow = run(t, node.body)
        written.update(seen)
        usual.append(run(t, node.orelse.body) if node.orelse and flow is Flow.NEXT else flow)
        return usual[0]

    def handle(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Flow:
        with t.within(t.under("test", t.site(handler))):
            t.interrupted(written)
            if handler.name:
                assign(t, handler.name.name, UNKNOWN)
            return run(t, handler.body)

    flow = branch(t, [attempt, *(partial(handle, h) for h in node.handlers)], t.ctx)
    activation = t.ctx.activation
    is_in_loop = t.ctx.loops and t.ctx.loops[-1].ctx.activation is activation
    leaves_loop = usual == [Flow.BREAK] or (usual == [Flow.RETURN] != [flow] and is_in_loop)
    if leaves_loop and not t.recorder:
        flow = Flow.BREAK  # a loop that only an error repeats is not sure to
    if node.finalbody and not (activation.stops_at_yield and activation.yields):
        last = run(t, node.finalbody.body)
        return flow if last is Flow.NEXT else last
    return flow


def _may_return(run: Callable[[Machine, Any], Flow], t: Machine, node: cst.CSTNode) -> Flow:
    """After a search or an attempt that may have returned, the rest is conditional."""
    activation = t.ctx.activation
    count, flow = len(activation.returns), run(t, node)
    if flow is Flow.NEXT and len(activation.returns) > count and not activation.returns_on_tensor:
        t.ctx = t.under("test", activation.returns[-1][0])
    return flow


def _match(t: Machine, node: cst.Match) -> Flow:
    def case(each: cst.MatchCase) -> Flow:
        for target in nodes.targets(each.pattern):
            assign(t, target, UNKNOWN)
        if each.guard:
            t.notes.observe(t.evaluate(each.guard))
        return run(t, each.body)

    t.evaluate(node.subject)
    cases: list[Callable[[], Flow]] = [partial(case, each) for each in node.cases]
    return branch(t, [*cases, lambda: Flow.NEXT], t.under("probe", t.site(node.subject)))


def _import(t: Machine, node: cst.Import | cst.ImportFrom) -> None:
    activation = t.ctx.activation
    if isinstance(node.names, cst.ImportStar):
        names = [("*", "")]
    else:
        names = [(nodes.dotted(a.name), a.evaluated_alias or "") for a in node.names]
    for name, alias in names:
        if isinstance(node, cst.Import):
            imported = Import(0, name, "", alias)
        else:
            imported = Import(len(node.relative), nodes.dotted(node.module), name, alias)
        modules.bind_import(t, activation.scope, activation.chunk.path, imported)


def _declare(t: Machine, node: cst.Global | cst.Nonlocal) -> None:
    scope = t.ctx.activation.scope
    for item in node.names:
        owner = scope.module if isinstance(node, cst.Global) else scope.parent
        if owner and owner.parent:
            owner = owner.owner_of(item.name.value)
        scope.declared[item.name.value] = owner or scope


def _delete(t: Machine, node: cst.Del) -> None:
    for target in nodes.targets(node):
        if isinstance(target, cst.Subscript):
            containers.delete_item(t, t.evaluate(target.value), target)
        else:
            assign(t, target, ABSENT if isinstance(target, cst.Attribute) else UNKNOWN)


def _assert(t: Machine, node: cst.Assert) -> None:
    test = operators.decide(t, node.test)
    if test.all_run:
        t.asserted(t.site(node.test))
    if not test.answer:
        t.notes.observe(test.value, "assert")


_HANDLERS: dict[type, Callable[[Machine, Any], Flow | None]] = {
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated,
    cst.AugAssign: _augmented,
    cst.Return: _return,
    cst.If: _if,
    cst.For: lambda t, node: _may_return(loops.run_for, t, node),
    cst.While: lambda t, node: _may_return(loops.run_while, t, node),
    cst.With: lambda t, node: managers.run_with(t, node),
    cst.Try: partial(_may_return, _try),
    cst.TryStar: partial(_may_return, _try),
    cst.Match: _match,
    cst.Import: _import,
    cst.ImportFrom: _import,
    cst.Global: _declare,
    cst.Nonlocal: _declare,
    cst.Del: _delete,
    cst.Assert: _assert,
    cst.FunctionDef: lambda t, node: assign(t, node.name, t.define(node)),
    cst.ClassDef: lambda t, node: assign(t, node.name, t.define(node)),
    cst.Raise: _raise,
    cst.Break: _break,
    cst.Continue: lambda t, node: Flow.CONTINUE,
}
