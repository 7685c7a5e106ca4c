"""Turn `def`, `lambda` and `class` into values."""

from __future__ import annotations

import libcst as cst

from loopfix.analysis import api, calls, expressions, statements
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import Activation
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import Class, Decorated, Function, Unknown, Value
from loopfix.source import nodes


def function(t: Tracer, node: nodes.Callable) -> Value:
    scope = t.ctx.activation.scope
    params = [*nodes.positional_parameters(node), *node.params.kwonly_params]
    defaults = {p.name.value: expressions.evaluate(t, p.default) for p in params if p.default}
    closure = scope.parent if scope.is_class and scope.parent else scope
    owner = scope if isinstance(scope, Class) else None
    defined = Function(node, t.ctx.activation.chunk, closure, defaults, t.ctx, owner)
    if defined.chunk.source is t.entry and not t.ctx.replay:
        t.defined.append(defined)
    value: Value = defined
    for decorator in reversed(node.decorators if isinstance(node, cst.FunctionDef) else ()):
        value = _decorate(t, decorator.decorator, value)
    return value


def _decorate(t: Tracer, node: cst.BaseExpression, value: Value) -> Value:
    name = nodes.dotted(node.func if isinstance(node, cst.Call) else node)
    last = name.rpartition(".")[2]
    if last in api.PLAIN_DECORATORS:
        return value
    if last == "add_arg_scope":
        return Decorated(last, value, t.site(node))
    if last in ("setter", "deleter"):
        return Decorated("property", Unknown(), t.site(node))
    result = calls.call(t, expressions.evaluate(t, node), Arguments(t.site(node), [value]))
    return Decorated("unknown", value, t.site(node)) if isinstance(result, Unknown) else result


def class_(t: Tracer, node: cst.ClassDef) -> Class:
    outer = t.ctx.activation
    bases = [expressions.evaluate(t, base.value) for base in node.bases]
    cls = Class(node.name.value, bases, outer.scope, t.tick())
    body = Activation(cls, outer.chunk, caller=outer.caller, depth=outer.depth)
    with t.within(t.ctx._replace(activation=body)):
        statements.run(t, node.body)
    return cls
