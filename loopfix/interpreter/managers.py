"""`with` statements."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Context
from loopfix.facts.values import UNKNOWN, Function, Instance, Manager, Value
from loopfix.interpreter import calls, havoc, modules
from loopfix.interpreter.machine import Flow, Machine
from loopfix.source import nodes

# An `__enter__` that says none of these opens no other block.
_ENTERS_MORE = frozenset(["__enter__", "enter_context"])


def run_with(t: Machine, node: cst.With) -> Flow:
    outside, entered = t.ctx, []
    with t.within(outside):
        for item in node.items:
            manager, site = t.evaluate(item.item), t.site(item.item)
            t.ctx, bound = _enter(t, manager, site)
            entered.append((manager, site))
            if item.asname:
                t.assign(item.asname.name, bound)
        inside = t.ctx
        with t.heap.attempt() as written:
            flow = t.run(nodes.statements(node.body))
        if t.recorder and (
            inside.conditions_since(outside) or any(_may_catch(t, e) for e, _ in entered)
        ):
            t.interrupted(written)
            flow = Flow.NEXT if flow is Flow.RAISE else flow
        left_early = t.ctx.conditions[len(inside.conditions) :]
    t.ctx = outside._replace(conditions=outside.conditions + left_early)
    for manager, site in reversed(entered):
        _leave(t, manager, site)
    return flow


def _may_catch(t: Machine, manager: Value) -> bool:
    if isinstance(manager, Manager):
        code = manager.resumes[0] if manager.resumes else None
        return isinstance(code, Function) and any(
            type(each) is cst.ExceptHandler for each in nodes.walk(code.site.node)
        )
    lineage = manager.cls.lineage() if isinstance(manager, Instance) else []
    method = modules.class_member(t, lineage, "__exit__")
    return isinstance(method, Function) and any(map(nodes.returned, nodes.walk(method.site.node)))


def _enter(t: Machine, manager: Value, site: Site) -> tuple[Context, Value]:
    if isinstance(manager, Manager):
        return manager.enter(t.ctx)
    if entered := t.enter_block(manager, site):
        return entered
    if isinstance(manager, Instance):
        method = modules.class_member(t, manager.cls.lineage(), "__enter__")
        if isinstance(method, Function) and not _ENTERS_MORE & nodes.words(method.site.node):
            return t.ctx, t.call(method, Arguments(site, [manager]))
    return _unknown_block(t, manager, site), havoc.opaque_call(t, site, manager, {})


def _unknown_block(t: Machine, manager: Value, site: Site) -> Context:
    """It may catch errors, and may change how the code in it is built."""
    head = site.head.node
    name = nodes.dotted(head) or nodes.dotted(getattr(head, "attr", None))
    # Whichever test library it comes from, silence is the right answer to such a name.
    ctx = t.under("expected" if "raises" in name.lower() else "wrapper", site, manager)
    return t.in_block(ctx, "placement", name, t.notes.term(manager))


def _leave(t: Machine, manager: Value, site: Site) -> None:
    if isinstance(manager, Manager):
        if manager.resumes:
            havoc.opaque_call(t, site, manager.resumes[0], dict(enumerate(manager.resumes[1:])))
    elif isinstance(manager, Instance) and (
        method := modules.class_member(t, manager.cls.lineage(), "__exit__")
    ):
        t.call(method, Arguments(site, [manager], more_positional=True))


def _ends_at_yield(block: Sequence[cst.CSTNode]) -> bool:
    """Whether none of its statements runs after a `yield`."""
    for statement in block:
        if not any(type(each) is cst.Yield for each in nodes.walk(statement, nested=False)):
            continue
        if statement is not block[-1]:
            return False
        if type(statement) is cst.With:
            return _ends_at_yield(nodes.statements(statement.body))
        if type(statement) is cst.If:
            other = statement.orelse
            rest = (
                nodes.statements(other.body) if type(other) is cst.Else else [other or cst.Pass()]
            )
            return _ends_at_yield(nodes.statements(statement.body)) and _ends_at_yield(rest)
        return type(statement) is cst.Expr
    return True


def from_generator(t: Machine, function: Value, args: Arguments) -> Value:
    """A call of a function decorated with `contextlib.contextmanager`."""

    def enter(ctx: Context) -> tuple[Context, Value]:
        manager.resumes = (function, *args.values())
        if isinstance(function, Function) and not calls.refusal(t, function, args):
            first_half = calls.activate(t, function, args, to_yield=True)
            if len(first_half.yields) == 1:
                # The second half is not traced. It may undo what the first has done.
                is_idle = _ends_at_yield(nodes.statements(function.site.node.body))
                manager.resumes *= first_half.has_effects or not is_idle
                inner, value = first_half.yields[0]
                return inner._replace(activation=ctx.activation, converted=ctx.converted), value
        havoc.opaque_call(t, args.site, function, args.bound())
        return _unknown_block(t, manager, args.site), UNKNOWN

    manager = Manager(enter)
    return manager
