"""Call any value: enter the project's code, ask the library, or treat the call as opaque."""

from __future__ import annotations

from functools import partial

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Activation, Context
from loopfix.facts.queries import is_none, is_plain
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Class,
    Either,
    Function,
    Instance,
    Map,
    Method,
    Partial,
    Scope,
    Seq,
    Value,
)
from loopfix.interpreter import binding, container_methods, havoc, modules
from loopfix.interpreter.machine import Flow, Machine
from loopfix.source import nodes
from loopfix.source.chunk import chunk_at

DEEPEST_CALL = 24
_MOST_REENTRIES = 2
_OBJECTS = frozenset([Function, Partial, Instance, Map])


def call(t: Machine, callee: Value, args: Arguments) -> Value:
    if isinstance(callee, Function):
        return _enter(t, callee, args)
    if isinstance(callee, Partial):
        return call(t, callee.callee, args.after(callee.positional, callee.keywords))
    if isinstance(callee, Class):
        return t.new_object(callee, args) or _construct(t, callee, args)
    if isinstance(callee, Either):
        options = [partial(call, t, each, args) for each in callee.options if not is_none(each)]
        if len(options) == 1:
            return options[0]()
        return t.choose(options, t.under("test", args.site, callee))
    if isinstance(callee, Instance) and (
        method := modules.class_member(t, callee.cls.lineage(), "__call__")
    ):
        return call(t, method, args.after((callee,), {}))
    if result := t.call_library(callee, args):
        return result
    if isinstance(callee, Method) and isinstance(callee.receiver, (Seq, Map)):
        if getattr(callee.receiver, "fields", ()) and not hasattr(tuple, callee.name):
            return unseen(t, callee, args, "a named tuple's own methods are not followed")
        result = container_methods.call_method(t, callee.receiver, callee.name, args)
    return result or unseen(t, callee, args, "what this calls is not known")


def unseen(t: Machine, callee: Value, args: Arguments, reason: str) -> Value:
    t.lost_sight(args.site, reason, callee)
    return havoc.opaque_call(t, args.site, callee, args.bound())


def _construct(t: Machine, cls: Class, args: Arguments) -> Instance:
    own = (each for each in cls.lineage() if isinstance(each, Class))
    if not any(each.metaclass or "__new__" in each.slots for each in own):
        return _new_instance(t, cls, args)
    # It may hand back an object that it made before.
    with t.within(t.under("wrapper", args.site)):
        instance = _new_instance(t, cls, args)
    havoc.opaque_call(t, args.site, instance, {})
    return instance


def _new_instance(t: Machine, cls: Class, args: Arguments) -> Instance:
    instance = Instance(cls, args.site, t.ctx, t.tick())
    t.notes.new_object(instance, cls.name)
    if t.recorder:
        t.instances.append(instance)
    own = (each for each in cls.lineage() if isinstance(each, Class))
    builder = next((each for each in own if "__init__" in each.slots or each.is_dataclass), None)
    if builder and "__init__" in builder.slots:
        initializer = modules.class_member(t, cls.lineage(), "__init__") or UNKNOWN
        t.call_implicitly(initializer, args.after((instance,), {}))
    elif builder:
        _fill(t, instance, args)
    else:
        t.call(Method(instance, "__init__"), args)
    t.constructed(instance, args)
    instance.ready = t.now
    return instance


def _fill(t: Machine, instance: Instance, args: Arguments) -> None:
    """What a dataclass's own `__init__` does. It calls no base's."""
    args.names = tuple(instance.cls.fields())
    for name in args.names:
        if given := args.get(name):
            t.heap.write(instance, name, given)
    if finish := modules.class_member(t, instance.cls.lineage(), "__post_init__"):
        t.call_implicitly(finish, Arguments(args.site, [instance]))


def refusal(t: Machine, function: Function, args: Arguments) -> str:
    """Why a function is not entered, or the empty string."""
    activation, node = t.ctx.activation, function.site.node
    running = [
        a.identity for a in activation.chain() if a.function and a.function.site.node is node
    ]
    if running and (len(running) > _MOST_REENTRIES or _identity(function, args) in running):
        return f"`{function.name}` is recursive"
    if activation.depth >= DEEPEST_CALL:
        return f"`{function.name}` is more than {DEEPEST_CALL} calls deep"
    return t.refusal(function, args)


def _identity(function: Function, args: Arguments) -> list[object]:
    """A call with other code or objects to work on, such as a nested wrapper, is no recursion."""
    return [function, *[value for value in args.values() if type(value) in _OBJECTS]]


def _enter(t: Machine, function: Function, args: Arguments) -> Value:
    if reason := refusal(t, function, args):
        identity = _identity(function, args)
        for running in (each for each in t.ctx.activation.chain() if each.identity == identity):
            # Another Python value, such as a depth or a shorter list, may end it.
            held = running.scope.slots.values()
            given = (each for each in args.values() if is_plain(each) or type(each) is Seq)
            # So may state that each call changes, such as a list of stages.
            if all(each in held for each in given) and not running.changes_state:
                t.recursed(running, args.site)
        return unseen(t, function, args, reason)
    return activate(t, function, args).result


def activate(t: Machine, function: Function, args: Arguments, to_yield: bool = False) -> Activation:
    """Trace a function's body. With `to_yield`, as far as a context manager's first half."""
    caller, (chunk, node) = t.ctx.activation, function.site
    scope = Scope(function.closure, t.tick())
    scope.name, scope.locals = function.full_name, chunk_at(chunk).local_names(node)
    scope.slots.update(binding.bind(function, args, t.tick()).items())
    if t.recorder:
        scope.slots = {name: t.recorder.labelled(value) for name, value in scope.slots.items()}
        if getattr(node, "asynchronous", None):
            t.notes.gap(f"`{function.name}` does its work as it is awaited")
        if not binding.fits(function, args):
            t.notes.fails(f"`{function.full_name}` would get arguments that it does not take")
    receiver = args.positional[0] if args.positional else None
    activation = Activation(
        scope, chunk, function, caller, args.site, receiver, caller.depth + 1, t.ctx
    )
    activation.stops_at_yield, activation.identity = to_yield, _identity(function, args)
    activation.given = args.positional
    with t.within(t.ctx.in_call(activation)):
        t.entering(activation, partial(_run_body, t, activation, node))
    if activation.yields:
        yielded = [value for _, value in activation.yields]
        activation.result = Seq("iterator", yielded, t.tick(), exact=False)
        # Its body has run here at once, but really runs a little for each item.
        activation.result.resumes = (function, *args.values()) * activation.has_effects
        activation.result.wraps_passes = any(_wraps(ctx, t.ctx) for ctx, _ in activation.yields)
    else:
        values = [value for _, value in activation.returns]
        activation.result = t.one_of(values, *activation.reasons) if values else UNKNOWN
    return activation


def _wraps(pause: Context, caller: Context) -> bool:
    """Whether a generator pauses where the code that takes its item would be built otherwise."""
    own_loops = pause.loops[len(caller.loops) :]
    is_renewed = any(each.makes_state or each.may_reset_graph for each in own_loops)
    places = {(e.graph, e.blocks, e.variable_scope, e.lifted) for e in (pause, caller)}
    return is_renewed or len(places) > 1


def _run_body(t: Machine, activation: Activation, node: nodes.Callable) -> None:
    if isinstance(node, cst.Lambda):
        activation.returns.append((t.site(node.body), t.evaluate(node.body)))
    elif t.run(nodes.statements(node.body)) is Flow.NEXT:
        activation.returns.append((t.site(node.name), UNKNOWN if _is_stub(node) else NONE))
    t.rejoin(activation.exits, activation.scope.born)


def _is_stub(node: cst.FunctionDef) -> bool:
    """A function that does nothing stands for an override that is out of sight."""
    return all(
        type(each) is cst.Pass or (type(each) is cst.Expr and not nodes.words(each))
        for each in nodes.statements(node.body)
    )
