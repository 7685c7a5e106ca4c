"""Variable scopes, templates, and the context managers that lift ops out of a frame."""

from __future__ import annotations

from collections import Counter
from typing import Literal

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Context, VariableScope
from loopfix.facts.events import Awaited
from loopfix.facts.queries import const_of, is_none
from loopfix.facts.terms import Role
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Decorated,
    Function,
    Holder,
    Manager,
    Partial,
    Symbol,
    Value,
)
from loopfix.interpreter import havoc
from loopfix.interpreter.operators import truth
from loopfix.models import state, tensors
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes

CREATOR = "variable_creator_scope"
_GETTER_OPTIONS = frozenset(["initializer", "reuse"])
_TYPE_OPTIONS = frozenset(["dtype", "shape"])
_AUTO_REUSE = "tf.AUTO_REUSE"


def current(t: Tracer, ctx: Context) -> VariableScope:
    if ctx.variable_scope:
        return ctx.variable_scope
    root = t.graph_state.slots.get("root scope")
    if not isinstance(root, VariableScope):
        root = VariableScope("", Holder(0))
        root.state.slots["reuse"] = NONE
        t.graph_state.slots["root scope"] = t.notes.derive(root, "root scope")
    return root


def reuse_of(scope: VariableScope) -> Literal["no", "auto", "maybe"]:
    """Whether `get_variable` reuses here. "maybe" stands for yes too."""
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
        is_known = isinstance(text, str) and parent.path is not None
        path = f"{parent.path}/{text}" if is_known else None
    scope = VariableScope(path, Holder(t.tick()), parent.partitioned)
    scope.initializer, scope.sets_dtype = parent.initializer, parent.sets_dtype or path is None
    scope.getter_reads = parent.getter_reads
    scope.is_numbered = parent.is_numbered or is_none(name)
    scope.state.slots["reuse"] = parent.state.slots["reuse"] if truth(reuse) is False else reuse
    if reuse_of(parent) == "maybe":
        scope.state.slots["reuse"] = UNKNOWN
    inside = t.in_block(ctx, "variables", "variable_scope", t.notes.term())
    return inside._replace(variable_scope=scope)


def only_passes_on(getter: Value | None) -> bool:
    """Whether a custom getter, if there is one, has each variable made just as it was asked for."""
    if not isinstance(getter, Function) or not getter.signature.positional:
        return is_none(getter)
    function, (positional, _, _, options) = getter.site.node, getter.signature
    body = [function.body] if isinstance(function, cst.Lambda) else nodes.statements(function.body)
    plain = (each for each in body if not isinstance(each, cst.BaseCompoundStatement))
    calls = [
        node
        for each in plain
        for node in nodes.walk(each)
        if isinstance(node, cst.Call) and nodes.dotted(node.func) == positional[0]
    ]
    mentions = Counter(name.value for name in nodes.names_used(function.body))
    passes = len(calls) == 1 and any(each.star == "**" for each in calls[0].args)
    is_early = any(isinstance(n, cst.Return) for each in body[:-1] for n in nodes.walk(each))
    is_untouched = mentions[positional[0]] == mentions[options] == 1
    return passes and is_untouched and not is_early and not _GETTER_OPTIONS & nodes.words(function)


def _options_read(getter: Value | None) -> frozenset[str]:
    if isinstance(getter, Function):
        return _TYPE_OPTIONS & nodes.words(getter.site.node)
    return frozenset() if is_none(getter) else _TYPE_OPTIONS


def _variable_scope(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    # A scope with only a default name gets a number, so it is not the same when opened again.
    t.notes.is_a(Role.OBJECT if is_none(args.get("name_or_scope")) else Role.PURE)
    term = t.notes.term()

    def enter(ctx: Context) -> tuple[Context, Value]:
        # A custom getter can hand back any variable, as reuse does.
        reuse = args.get("reuse") or NONE if only_passes_on(args.get("custom_getter")) else UNKNOWN
        inside = entered(t, ctx, args.get("name_or_scope"), args.get("default_name"), reuse)
        scope = current(t, inside)
        scope.partitioned |= not is_none(args.keyword("partitioner"))
        scope.sets_dtype |= not is_none(args.get("dtype")) or not is_none(args.get("custom_getter"))
        scope.getter_reads |= _options_read(args.keyword("custom_getter"))
        if not is_none(args.get("initializer")):
            scope.initializer = args.get("initializer")
        inside = t.in_block(inside._replace(blocks=ctx.blocks), "variables", "variable_scope", term)
        return inside, t.notes.derive(scope, "scope", term)

    return Manager(enter)


def call_method(t: Tracer, scope: VariableScope, name: str) -> Value | None:
    scope.partitioned |= name == "set_partitioner"
    scope.sets_dtype |= name in ("set_dtype", "set_custom_getter")
    if name not in ("reuse_variables", "set_custom_getter"):
        return None
    t.heap.write(scope.state, "reuse", Const(True))
    return NONE


def _current_scope(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.PURE)
    return current(t, t.ctx)


def _make_template(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    state = Holder(t.tick())
    state.slots["reuse"] = current(t, t.ctx).state.slots["reuse"]
    state.slots["partitioned"] = Const(current(t, t.ctx).partitioned)
    callee = args.get("func_") or UNKNOWN
    extra = {k: v for k, v in args.keywords.items() if not k.endswith("_")}
    return Decorated("template", Partial(callee, (), extra), args.site, state=state)


def call_template(t: Tracer, template: Decorated, args: Arguments) -> Value:
    state = template.state or Holder(0)
    with t.within(entered(t, t.ctx, UNKNOWN, None, state.slots.get("reuse", NONE))):
        current(t, t.ctx).partitioned |= const_of(state.slots.get("partitioned"), False)
        result = t.call(template.callee, args)
    t.heap.write(state, "reuse", Const(True))
    return result


def _name_scope(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.PURE)
    state.release(t, args.site)
    names = tuple(str(const_of(value, "?")) for value in args.values()[:2] if not is_none(value))
    return Manager(lambda ctx: (ctx._replace(name_scopes=ctx.name_scopes + names), UNKNOWN))


def _creator_scope(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    havoc.havoc(t, args.site, args.values())
    term = t.notes.term()
    return Manager(lambda ctx: (t.in_block(ctx, "variables", CREATOR, term), NONE))


def _lifting(t: Tracer) -> Manager:
    t.notes.is_a(Role.PURE)
    return Manager(lambda ctx: (ctx._replace(lifted=True), UNKNOWN))


def control_dependencies(t: Tracer, args: Arguments) -> Value:
    inputs = args.first()
    tensors.use(t, [inputs], args.site)
    if t.ctx.frame:
        t.emit(Awaited(args.site, t.ctx, t.mode, inputs))
    if is_none(inputs) and t.mode == "graph" and not t.dialect.control_flow_v2:
        return _lifting(t)
    t.notes.is_a(Role.PURE)
    term = t.notes.term()
    return Manager(lambda ctx: (t.in_block(ctx, "placement", "control_dependencies", term), NONE))


MODELS: dict[str, Model] = {
    "tf.variable_scope": _variable_scope,
    "tf.get_variable_scope": _current_scope,
    "tf.name_scope": _name_scope,
    "tf.name_scope_v2": _name_scope,
    "keras.backend.name_scope": _name_scope,
    "tf.variable_creator_scope": _creator_scope,
    "tf.make_template": _make_template,
    "tf.init_scope": lambda t, symbol, args: _lifting(t),
    "tf.control_dependencies": lambda t, symbol, args: control_dependencies(t, args),
}
