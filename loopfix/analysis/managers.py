"""`with` statements."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis import api, calls, expressions, modules, statements
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import Context
from loopfix.analysis.tracer import Flow, Tracer
from loopfix.analysis.values import UNKNOWN, Function, Handle, Instance, Manager, Value
from loopfix.source import nodes
from loopfix.source.chunk import Site

# A class whose `__enter__` says none of these leaves the graph alone.
_ENTERS_MORE = frozenset(["__enter__", "enter_context", "tf", "ops", "graph"])


def run_with(t: Tracer, node: cst.With) -> Flow:
    outside = t.ctx
    with t.within(outside):
        for item in node.items:
            t.ctx, bound = _enter(t, expressions.evaluate(t, item.item), t.site(item.item))
            if item.asname:
                statements.assign(t, item.asname.name, bound)
        inside = t.ctx
        flow = statements.run(t, node.body)
        left_early = t.ctx.conditions[len(inside.conditions) :]
    t.ctx = outside._replace(conditions=outside.conditions + left_early)
    return flow


def affecting(ctx: Context, name: str) -> Context:
    return ctx._replace(managers=(*ctx.managers, name))


def _enter(t: Tracer, manager: Value, site: Site) -> tuple[Context, Value]:
    ctx = t.ctx
    if isinstance(manager, Manager):
        return manager.enter(ctx)
    if isinstance(manager, Handle) and manager.kind == "session":
        return ctx._replace(graph=ctx.graph or manager), manager
    if isinstance(manager, Instance):
        method = modules.class_member(t, manager.cls.lineage(), "__enter__")
        if isinstance(method, Function) and not _ENTERS_MORE & nodes.words(method.node.body):
            return ctx, calls.call(t, method, Arguments(site, [manager]))
    called = site.node.func if isinstance(site.node, cst.Call) else site.node
    name = called.attr.value if isinstance(called, cst.Attribute) else nodes.dotted(called)
    if name in api.PLAIN_MANAGERS:
        return ctx, manager
    if name in api.PLACEMENT_MANAGERS:
        return affecting(ctx, name), UNKNOWN
    kind = "expected" if "raises" in name.lower() else "wrapper"
    return affecting(ctx, name).under(kind, site), UNKNOWN


def from_generator(t: Tracer, function: Value, args: Arguments) -> Value:
    """A call of a function decorated with `contextlib.contextmanager`."""

    def enter(ctx: Context) -> tuple[Context, Value]:
        if isinstance(function, Function) and not calls.refusal(t, function, args):
            yields = calls.activate(t, function, args, to_yield=True).yields
            if len(yields) == 1:
                inner, value = yields[0]
                return inner._replace(activation=ctx.activation, converted=ctx.converted), value
        return affecting(ctx, "contextmanager").under("wrapper", args.site), UNKNOWN

    return Manager(enter)
