"""Route a call that leaves the project to the model of what it calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from loopfix.analysis import calls, containers, managers
from loopfix.analysis.arguments import Arguments, unseen_arguments
from loopfix.analysis.context import VariableScope
from loopfix.analysis.models import (
    collections,
    control_flow,
    functions,
    layers,
    ops,
    python,
    records,
    scopes,
    sessions,
    variables,
)
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Handle,
    Instance,
    Map,
    Method,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Value,
)

Model = Callable[[Tracer, Symbol, Arguments], Value | None]


@cache
def _models() -> dict[str, Model]:
    owners = (
        collections,
        control_flow,
        functions,
        layers,
        python,
        records,
        scopes,
        sessions,
        variables,
    )
    return {name: model for owner in owners for name, model in owner.MODELS.items()}


def call(t: Tracer, callee: Value, args: Arguments) -> Value | None:
    """The call's result, or None if nothing is known about it."""
    if isinstance(callee, Symbol):
        if model := _models().get(callee.name):
            return model(t, callee, args.for_api(callee.name))
        if callee.is_tensorflow:
            return layers.construct(t, callee, args) or ops.call(
                t, callee, args.for_api(callee.name)
            )
        return python.call_library(t, callee, args)
    if isinstance(callee, Method):
        return _call_method(t, callee.receiver, callee.name, args)
    if isinstance(callee, Handle):
        return _call_method(t, callee, "__call__", args)
    return _call_decorated(t, callee, args) if isinstance(callee, Decorated) else None


def _call_decorated(t: Tracer, callee: Decorated, args: Arguments) -> Value:
    if callee.kind == "function":
        return functions.call(t, callee, args)
    if callee.kind == "function_options":
        return Decorated("function", args.first(), callee.site, callee.converts, callee.state)
    if callee.kind == "template":
        return scopes.call_template(t, callee, args)
    if callee.kind == "contextmanager":
        return managers.from_generator(t, callee.callee, args)
    if callee.kind == "add_arg_scope" and "arg_scope" in t.ctx.managers:
        args = replace(args, more_keywords=True)  # the scope may give any of them
    if callee.kind == "identity":
        return args.first()
    if callee.kind == "unplaced":  # a partial whose arguments are not all known
        return calls.call(t, callee.callee, unseen_arguments(args.site))
    with t.within(t.ctx.under("wrapper", callee.site) if callee.kind == "unknown" else t.ctx):
        return calls.call(t, callee.callee, args)


def _call_method(t: Tracer, receiver: Value, name: str, args: Arguments) -> Value | None:
    if isinstance(receiver, Seq) and receiver.fields and name == "_replace":
        return records.replaced(t, receiver, args)
    if isinstance(receiver, Seq):
        return containers.call_sequence_method(t, receiver, name, args)
    if isinstance(receiver, Map):
        return containers.call_map_method(t, receiver, name, args)
    if isinstance(receiver, Const | Plain):
        return python.call_data_method(t, receiver, name, args)
    if isinstance(receiver, Tensor):
        return ops.call_method(t, receiver, name, args)
    if isinstance(receiver, Instance | Class):
        return layers.call_inherited(t, receiver, name, args)
    if isinstance(receiver, VariableScope):
        return scopes.call_method(t, receiver, name)
    if isinstance(receiver, Decorated) and name in ("get_concrete_function", "__call__"):
        _call_decorated(t, receiver, args)
        return UNKNOWN
    if isinstance(receiver, Handle):
        if receiver.kind in ("dataset", "estimator"):
            return functions.call_method(t, receiver, name, args)
        if receiver.kind in ("session", "graph", "iterator"):
            return sessions.call_method(t, receiver, name, args)
        if receiver.kind == "namedtuple" and name == "__call__":
            return records.new_tuple(t, receiver.name.split(), args)
        if receiver.kind in ("namedtuple", "namespace"):
            return None
        if receiver.kind == "generator":
            return python.draw_from(t, receiver, name, args)
        return layers.call_handle(t, receiver, name, args)
    return sessions.call_on_unknown(t, receiver, name, args)
