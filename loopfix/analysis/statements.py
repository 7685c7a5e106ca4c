"""Execute statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from loopfix.analysis import (
    api,
    attributes,
    containers,
    definitions,
    expressions,
    loops,
    managers,
    modules,
    operators,
    state,
)
from loopfix.analysis.context import Context
from loopfix.analysis.events import Dropped
from loopfix.analysis.tracer import Flow, Tracer
from loopfix.analysis.values import ABSENT, NONE, UNKNOWN, Class, Seq, Tensor, Value
from loopfix.source import nodes
from loopfix.source.outline import Import

# Catching only these says nothing about whether building the graph may fail.
_ROUTINE_ERRORS = frozenset(["OutOfRangeError", "KeyboardInterrupt", "StopIteration"])


def run(t: Tracer, block: cst.BaseSuite | None) -> Flow:
    return run_all(t, nodes.statements(block)) if block else Flow.NEXT


def run_all(t: Tracer, block: Sequence[cst.CSTNode]) -> Flow:
    activation = t.ctx.activation
    for statement in block:
        handler = _HANDLERS.get(type(statement))
        flow = handler(t, statement) if handler else None
        if flow and flow is not Flow.NEXT:
            return flow
    return Flow.RETURN if activation.stops_at_yield and activation.yields else Flow.NEXT


def assign(t: Tracer, target: cst.CSTNode, value: Value) -> None:
    site = t.site(target)
    if type(target) is cst.Name:
        scope = t.ctx.activation.scope
        state.store(t, scope.declared.get(target.value, scope), target.value, value, site)
    elif type(target) is cst.Attribute:
        attributes.put(t, expressions.evaluate(t, target.value), target.attr.value, value, site)
    elif type(target) is cst.Subscript:
        containers.put_item(t, expressions.evaluate(t, target.value), target, value)
    elif type(target) is cst.Tuple or type(target) is cst.List:
        starred = [type(element) is cst.StarredElement for element in target.elements]
        for element, part in zip(
            target.elements, containers.unpack(t, value, starred), strict=True
        ):
            assign(t, element.value, part)


def _expression(t: Tracer, node: cst.Expr) -> Flow | None:
    _note_dropped(t, node.value, expressions.evaluate(t, node.value))
    activation = t.ctx.activation
    return Flow.RETURN if activation.stops_at_yield and activation.yields else None


def _note_dropped(t: Tracer, node: cst.CSTNode, value: Value) -> None:
    if isinstance(value, Tensor) and value.site.node is node and value.op in api.UPDATES:
        t.emit(Dropped(value.site, t.ctx, t.mode, value))


def _is_never_read(t: Tracer, target: cst.CSTNode) -> bool:
    activation = t.ctx.activation
    if not isinstance(target, cst.Name) or not activation.function:
        return False
    body = activation.function.node.body
    mentions = [name for name in nodes.names_used(body) if name.value in (target.value, "locals")]
    return len(mentions) == 1 and target.value not in activation.scope.declared


def _assign(t: Tracer, node: cst.Assign) -> None:
    value = expressions.evaluate(t, node.value)
    is_update = isinstance(value, Tensor) and value.op in api.UPDATES
    if is_update and all(_is_never_read(t, each.target) for each in node.targets):
        _note_dropped(t, node.value, value)
    for target in node.targets:
        assign(t, target.target, value)


def _annotated(t: Tracer, node: cst.AnnAssign) -> None:
    scope = t.ctx.activation.scope
    if isinstance(scope, Class) and "ClassVar" not in nodes.words(node.annotation):
        scope.annotated.append(nodes.dotted(node.target))
    if node.value:
        assign(t, node.target, expressions.evaluate(t, node.value))


def _augmented(t: Tracer, node: cst.AugAssign) -> None:
    old = expressions.evaluate(t, node.target)
    operand = expressions.evaluate(t, node.value)
    operator = type(node.operator).__name__.removesuffix("Assign")
    if isinstance(old, Seq) and old.kind == "list" and operator == "Add":
        containers.extend(t, old, operand, t.site(node))
    else:
        assign(t, node.target, operators.binary(t, operator, old, operand, t.site(node)))


def _return(t: Tracer, node: cst.Return) -> Flow:
    value = expressions.evaluate(t, node.value) if node.value else NONE
    t.ctx.activation.returns.append((t.site(node), value))
    return Flow.RETURN


def _if(t: Tracer, node: cst.If) -> Flow:
    def otherwise() -> Flow:
        if isinstance(node.orelse, cst.If):
            return _if(t, node.orelse)
        return run(t, node.orelse.body) if node.orelse else Flow.NEXT

    test = operators.decide(t, node.test)
    if test.answer is not None:
        return run(t, node.body) if test.answer else otherwise()
    return _branch(t, [partial(run, t, node.body), otherwise], test.ctx, all_run=test.all_run)


def _branch(
    t: Tracer, branches: list[Callable[[], Flow]], ctx: Context, *, all_run: bool = False
) -> Flow:
    flows = t.fork(branches, ctx, all_run=all_run)
    if Flow.NEXT not in flows:
        return min(flows, key=lambda flow: flow.value)
    if set(flows) & {Flow.RETURN, Flow.CONTINUE}:
        t.ctx = ctx  # one branch left, so what follows is conditional too
    return Flow.NEXT


def _try(t: Tracer, node: cst.Try | cst.TryStar) -> Flow:
    def attempt() -> Flow:
        caught = {word for h in node.handlers for word in (nodes.words(h.type) if h.type else "*")}
        routine = not caught or not _ROUTINE_ERRORS.isdisjoint(caught)
        with t.within(outside if routine else outside.under("try", t.site(node))):
            flow = run(t, node.body)
        return run(t, node.orelse.body) if node.orelse and flow is Flow.NEXT else flow

    def handle(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Flow:
        with t.within(outside.under("test", t.site(handler))):
            if handler.name:
                assign(t, handler.name.name, UNKNOWN)
            return run(t, handler.body)

    outside = t.ctx
    flow = _branch(t, [attempt, *(partial(handle, h) for h in node.handlers)], outside)
    activation = t.ctx.activation
    if node.finalbody and not (activation.stops_at_yield and activation.yields):
        last = run(t, node.finalbody.body)
        return flow if last is Flow.NEXT else last
    return flow


def _match(t: Tracer, node: cst.Match) -> Flow:
    def case(each: cst.MatchCase) -> Flow:
        for target in nodes.targets(each.pattern):
            assign(t, target, UNKNOWN)
        return run(t, each.body)

    expressions.evaluate(t, node.subject)
    cases: list[Callable[[], Flow]] = [partial(case, each) for each in node.cases]
    return _branch(t, [*cases, lambda: Flow.NEXT], t.ctx.under("probe", t.site(node.subject)))


def _import(t: Tracer, node: cst.Import | cst.ImportFrom) -> None:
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
        modules.bind_import(t, activation.scope, activation.chunk.source.path, imported)


def _declare(t: Tracer, node: cst.Global | cst.Nonlocal) -> None:
    scope = t.ctx.activation.scope
    for item in node.names:
        owner = scope.module if isinstance(node, cst.Global) else scope.parent
        while owner and owner.parent and item.name.value not in owner.slots:
            owner = owner.parent
        scope.declared[item.name.value] = owner or scope


def _delete(t: Tracer, node: cst.Del) -> None:
    for target in nodes.targets(node):
        if isinstance(target, cst.Subscript):
            containers.forget(t, expressions.evaluate(t, target.value))
        else:
            assign(t, target, ABSENT if isinstance(target, cst.Attribute) else UNKNOWN)


def _assert(t: Tracer, node: cst.Assert) -> None:
    operators.decide(t, node.test)


_HANDLERS: dict[type, Callable[[Tracer, Any], Flow | None]] = {
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated,
    cst.AugAssign: _augmented,
    cst.Return: _return,
    cst.If: _if,
    cst.For: lambda t, node: loops.run_for(t, node),
    cst.While: lambda t, node: loops.run_while(t, node),
    cst.With: lambda t, node: managers.run_with(t, node),
    cst.Try: _try,
    cst.TryStar: _try,
    cst.Match: _match,
    cst.Import: _import,
    cst.ImportFrom: _import,
    cst.Global: _declare,
    cst.Nonlocal: _declare,
    cst.Del: _delete,
    cst.Assert: _assert,
    cst.FunctionDef: lambda t, node: assign(t, node.name, definitions.function(t, node)),
    cst.ClassDef: lambda t, node: assign(t, node.name, definitions.class_(t, node)),
    cst.Raise: lambda t, node: Flow.RAISE,
    cst.Break: lambda t, node: Flow.BREAK,
    cst.Continue: lambda t, node: Flow.CONTINUE,
}
