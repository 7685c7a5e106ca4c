"""Call any value: enter project code, run a model of library code, or give up."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import partial

import libcst as cst

from loopfix.analysis import containers, expressions, modules, statements
from loopfix.analysis.arguments import Arguments, bind
from loopfix.analysis.context import Activation
from loopfix.analysis.heap import join
from loopfix.analysis.models import dispatch, layers, records, variables
from loopfix.analysis.tracer import STEPS_PER_FUNCTION, Flow, Tracer
from loopfix.analysis.values import (
    NONE,
    OPAQUE,
    PROBED,
    UNKNOWN,
    UNSEEN,
    Class,
    Const,
    Either,
    Function,
    Handle,
    Instance,
    Map,
    Marks,
    Partial,
    Scope,
    Seq,
    Tensor,
    Unknown,
    Value,
    Variable,
    blurred,
    is_none,
    leaves,
    marks_of,
)
from loopfix.source import nodes

DEEPEST_CALL = 24
_DEEPEST_ASIDE = 2
_MOST_REENTRIES = 2
_MOST_IDLE_CALLS = 8
# A script's way to a loop is followed this much further than other code.
_OVERDRAFT = -10 * STEPS_PER_FUNCTION


def call(t: Tracer, callee: Value, args: Arguments) -> Value:
    if isinstance(callee, Function):
        return enter(t, callee, args)
    if isinstance(callee, Partial):
        return call(t, callee.callee, args.after(callee.positional, callee.keywords))
    if isinstance(callee, Class):
        return construct(t, callee, args)
    if isinstance(callee, Either):
        options = [partial(call, t, each, args) for each in callee.options if not is_none(each)]
        if len(options) == 1:
            return options[0]()
        return t.choose(options, t.ctx.under("test", args.site))
    if isinstance(callee, Instance):
        if method := modules.class_member(t, callee.cls.lineage(), "__call__"):
            return call(t, method, args.after((callee,), {}))
        if layers.is_layer(callee.cls):
            return layers.call_instance(t, callee, args)
    return dispatch.call(t, callee, args) or give_up(t, args, callee)


def call_back(
    t: Tracer, callee: Value | None, args: Arguments, converted: bool | None = False
) -> Value:
    """A call made by TensorFlow, which does not pass AutoGraph's conversion on."""
    with t.within(t.ctx._replace(converted=converted)):
        return call(t, callee or UNKNOWN, args)


def construct(t: Tracer, cls: Class, args: Arguments) -> Value:
    if cls.foreign_bases() == ["typing.NamedTuple"]:
        return records.new_tuple(t, records.fields_of(cls), args)
    instance = Instance(cls, args.site, t.ctx, t.tick())
    if not t.ctx.assumed and not t.loading:
        t.constructed.add(cls)
    if initializer := modules.class_member(t, cls.lineage(), "__init__"):
        instance.complete = True
        call_back(t, initializer, args.after((instance,), {}), t.ctx.converted and None)
    else:
        instance.complete = not args.values()
        records.fill(t, instance, args)
        layers.note_reuse(t, instance, args)
        if finish := modules.class_member(t, cls.lineage(), "__post_init__"):
            call_back(t, finish, Arguments(args.site, [instance]), None)
        hand_over(t, args.values() if "?" in cls.foreign_bases() else [])
    # It also owns the layers that are built in its argument list.
    given = (leaf for value in args.values() for leaf in leaves(value))
    parts = [each.born for each in given if isinstance(each, Handle | Instance)]
    wraps = bool(args.started) and any(born > args.started for born in parts)
    variables.adopt(t, instance, args.started if wraps else instance.born)
    return instance


def refusal(t: Tracer, function: Function, args: Arguments) -> str:
    """Why a function is not entered, or the empty string."""
    activation = t.ctx.activation
    running = [a for a in activation.chain() if a.function and a.function.node is function.node]
    if len(running) > _MOST_REENTRIES or any(
        a.identity == _identity(function, args) for a in running
    ):
        return f"`{function.name}` is recursive"
    if activation.depth >= DEEPEST_CALL:
        return f"`{function.name}` is more than {DEEPEST_CALL} calls deep"
    if t.ctx.assumed and t.idle_calls[_habit(t, function, args)] >= _MOST_IDLE_CALLS:
        return f"`{function.name}` was followed {_MOST_IDLE_CALLS} times, and did nothing of note"
    if _is_aside(t, function, args) and activation.depth >= _DEEPEST_ASIDE:
        return f"`{function.name}` is far from any loop"
    on_the_way = function.name in t.leads_to_loop and not t.ctx.frame and not t.ctx.assumed
    if t.steps_left <= (_OVERDRAFT if on_the_way else 0):
        return f"the budget for this loop ran out before `{function.name}`"
    return ""


def _is_aside(t: Tracer, function: Function, args: Arguments) -> bool:
    """Whether a call, with no real caller in sight, only prepares values for a loop."""
    ctx = t.ctx
    if not ctx.assumed or ctx.frame or ctx.traced or function.name in t.leads_to_loop:
        return False
    is_wrapper = isinstance(function.node.params.star_arg, cst.Param)
    takes_code = any(isinstance(value, Function | Partial) for value in args.values())
    return not (is_wrapper or takes_code or function.name.startswith("__"))


def _habit(t: Tracer, function: Function, args: Arguments) -> Hashable:
    """Calls that share this can be expected to do the same."""
    given = (value.node for value in args.values() if isinstance(value, Function))
    return function.node, bool(t.ctx.frame), t.mode, *given


def _identity(function: Function, args: Arguments) -> list[object]:
    """A call with other code or objects to work on, such as a nested wrapper, is no recursion."""
    return [function, *(v for v in args.values() if isinstance(v, Function | Instance))]


def enter(t: Tracer, function: Function, args: Arguments) -> Value:
    if reason := refusal(t, function, args):
        t.stop(args.site, reason)
        return _skip(t, args)
    news = len(t.trace.events), len(t.opened)
    result = activate(t, function, args).result
    if t.ctx.assumed and not t.ctx.replay and news == (len(t.trace.events), len(t.opened)):
        t.idle_calls[_habit(t, function, args)] += 1
    return result


def activate(t: Tracer, function: Function, args: Arguments, to_yield: bool = False) -> Activation:
    """Trace a function's body. With `to_yield`, as far as a context manager's first half."""
    if not t.loading:
        t.entered.add(function.node)
        if function.chunk.source is t.entry:
            t.entered_items.add(function.chunk.start)
    caller = t.ctx.activation
    scope = Scope(function.closure, t.tick())
    scope.slots.update(bind(function, args, t.tick()).items())
    receiver = args.positional[0] if args.positional else None
    activation = Activation(
        scope, function.chunk, function, caller, args.site, receiver, caller.depth + 1, t.ctx
    )
    activation.stops_at_yield, activation.identity = to_yield, _identity(function, args)
    if t.ctx.frame and t.ctx.frame.ctx.activation is caller:
        t.ctx.frame.bodies.append(activation)
    inherited, own = t.ctx.converted, function.ctx.converted
    converted = True if inherited or own else None if None in (inherited, own) else False
    with t.within(t.ctx._replace(activation=activation, converted=converted)):
        node = function.node
        if isinstance(node, cst.Lambda):
            activation.returns.append((t.site(node.body), expressions.evaluate(t, node.body)))
        elif statements.run(t, node.body) is Flow.NEXT:
            activation.returns.append((t.site(node.name), UNKNOWN if _is_stub(node) else NONE))
    if activation.yields:
        yielded = [value for _, value in activation.yields]
        activation.result = Seq("iterator", yielded, t.tick(), exact=False)
    else:
        activation.result = join([value for _, value in activation.returns])
    return activation


def _is_stub(node: cst.FunctionDef) -> bool:
    """A function that does nothing stands for an override that is out of sight."""
    return all(
        isinstance(each, cst.Pass) or (isinstance(each, cst.Expr) and not nodes.words(each))
        for each in nodes.statements(node.body)
    )


def _skip(t: Tracer, args: Arguments) -> Value:
    """A project function that is not entered may have changed anything given to it."""
    variables.note_name(t, None, None)  # and made any variable that `AUTO_REUSE` will find
    for value in args.values():
        if isinstance(value, Instance):
            value.complete = False
            for key, held in list(value.slots.items()):
                if isinstance(held, Const) or (isinstance(held, Tensor) and held.store):
                    t.heap.write(value, key, UNKNOWN)
    return unknown_result(t, args)


def give_up(t: Tracer, args: Arguments, callee: Value) -> Value:
    t.stop(args.site, "what this calls is not known")
    return unknown_result(t, args, callee)


def unknown_result(t: Tracer, args: Arguments, callee: Value = UNKNOWN) -> Value:
    values = args.values()
    hand_over(t, values)
    for value in values:
        is_mutable = isinstance(value, Map) or (isinstance(value, Seq) and value.kind == "list")
        if is_mutable and not containers.items_of(t, value).values:
            containers.forget(t, value)  # an empty container is passed to be filled
    return Unknown(result_marks([callee, *values]) | {OPAQUE, *t.ctx.loops})


def result_marks(values: list[Value]) -> Marks:
    """The marks of what unseen code computes from values."""
    marks = blurred(marks_of(*values)) | {UNSEEN}
    sees_tensor = any(isinstance(leaf, Tensor) for value in values for leaf in leaves(value))
    return marks | {PROBED} if sees_tensor else marks


def hand_over(t: Tracer, values: Iterable[Value]) -> None:
    """Give values to code or state that the trace cannot see."""
    for activation in t.ctx.activation.chain():
        activation.has_effects = True
    for value in values:
        for leaf in leaves(value):
            if isinstance(leaf, Variable):
                leaf.passed_on = True
            if isinstance(leaf, Variable | Handle | Instance):
                leaf.kept = True
