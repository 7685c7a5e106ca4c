"""Variable scopes, templates, and the context managers that lift ops out of a frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopfix.analysis import calls, managers, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import Context, VariableScope
from loopfix.analysis.operators import truth
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    UNKNOWN,
    Const,
    Decorated,
    Holder,
    Manager,
    Partial,
    Symbol,
    Value,
    const_of,
    is_none,
)

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model

_AUTO_REUSE = "tf.AUTO_REUSE"


def current(t: Tracer, ctx: Context) -> VariableScope:
    if ctx.variable_scope:
        return ctx.variable_scope
    root = t.graph_state.slots.get("root scope")
    if not isinstance(root, VariableScope):
        root = VariableScope("", Holder(0))
        root.state.slots["reuse"] = NONE
        t.graph_state.slots["root scope"] = root
    return root


def reuse_of(scope: VariableScope) -> str:
    """Whether `get_variable` reuses here: "no", "auto", or "maybe" for yes and unknown."""
    reuse = scope.state.slots["reuse"]
    if isinstance(reuse, Symbol) and reuse.name == _AUTO_REUSE:
        return "auto"
    return "no" if truth(reuse) is False else "maybe"


def entered(
    t: Tracer, ctx: Context, name: Value | None, default: Value | None, reuse: Value
) -> Context:
    parent = current(t, ctx)
    if isinstance(name, VariableScope):
        parent, path = name, name.path
    else:
        text = const_of(default if is_none(name) else name)
        path = (
            f"{parent.path}/{text}" if isinstance(text, str) and parent.path is not None else None
        )
    scope = VariableScope(path, Holder(t.tick()), parent.partitioned)
    scope.state.slots["reuse"] = parent.state.slots["reuse"] if truth(reuse) is False else reuse
    if reuse_of(parent) == "maybe":
        scope.state.slots["reuse"] = UNKNOWN
    return managers.affecting(ctx, "variable_scope")._replace(variable_scope=scope)


def _variable_scope(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    def enter(ctx: Context) -> tuple[Context, Value]:
        # A custom getter can hand back any variable, as reuse does.
        reuse = args.get("reuse") or NONE if is_none(args.get("custom_getter")) else UNKNOWN
        inside = entered(t, ctx, args.get("name_or_scope"), args.get("default_name"), reuse)
        scope = current(t, inside)
        scope.partitioned |= not is_none(args.keywords.get("partitioner"))
        return inside, scope

    return Manager(enter)


def call_method(t: Tracer, scope: VariableScope, name: str) -> Value | None:
    if name not in ("reuse_variables", "set_custom_getter"):
        return None
    t.heap.write(scope.state, "reuse", Const(True))
    return NONE


def _make_template(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    state = Holder(t.tick())
    state.slots["reuse"] = current(t, t.ctx).state.slots["reuse"]
    callee = args.get("func_") or UNKNOWN
    extra = {k: v for k, v in args.keywords.items() if not k.endswith("_")}
    return Decorated("template", Partial(callee, (), extra), args.site, state=state)


def call_template(t: Tracer, template: Decorated, args: Arguments) -> Value:
    state = template.state or Holder(0)
    with t.within(entered(t, t.ctx, UNKNOWN, None, state.slots.get("reuse", NONE))):
        result = calls.call(t, template.callee, args)
    t.heap.write(state, "reuse", Const(True))
    return result


def _name_scope(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    names = tuple(const_of(value) for value in args.values() if isinstance(const_of(value), str))
    return Manager(lambda ctx: (ctx._replace(name_scopes=ctx.name_scopes + names), UNKNOWN))


def _lift(ctx: Context) -> tuple[Context, Value]:
    return managers.affecting(ctx, "init_scope")._replace(lifted=True), UNKNOWN


def control_dependencies(t: Tracer, args: Arguments) -> Value:
    inputs = args.first()
    tensors.use(t, [inputs], args.site)
    if is_none(inputs) and t.mode == "graph" and not t.dialect.control_flow_v2:
        return Manager(_lift)
    return Manager(lambda ctx: (managers.affecting(ctx, "control_dependencies"), UNKNOWN))


MODELS: dict[str, Model] = {
    "tf.variable_scope": _variable_scope,
    "tf.get_variable_scope": lambda t, symbol, args: current(t, t.ctx),
    "tf.name_scope": _name_scope,
    "tf.make_template": _make_template,
    "tf.init_scope": lambda t, symbol, args: Manager(_lift),
    "tf.control_dependencies": lambda t, symbol, args: control_dependencies(t, args),
}
