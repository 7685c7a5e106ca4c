"""Turn `def`, `lambda` and `class` into values."""

from __future__ import annotations

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Activation
from loopfix.facts.values import UNKNOWN, Class, Decorated, Function, Instance, Unknown, Value
from loopfix.interpreter import attributes, binding, modules
from loopfix.interpreter.machine import Fill, Machine
from loopfix.source import nodes


def define(t: Machine, node: cst.FunctionDef | cst.ClassDef, fill: Fill | None = None) -> Value:
    if isinstance(node, cst.ClassDef):
        return _class(t, node, fill)
    plain = function(t, node)
    value: Value = plain
    for decorator in reversed(node.decorators):
        result = _decorated(t, decorator, value)
        is_known = not isinstance(result, Unknown)
        value = result if is_known else Decorated("unknown", value, t.site(decorator.decorator))
    plain.decorated = value
    return value


def function(t: Machine, node: nodes.Callable) -> Function:
    scope = t.ctx.activation.scope
    params = [*nodes.positional_parameters(node), *node.params.kwonly_params]
    defaults = {p.name.value: t.evaluate(p.default) for p in params if p.default}
    closure = scope.parent if scope.is_class and scope.parent else scope
    name = node.name.value if isinstance(node, cst.FunctionDef) else "lambda"
    defined = Function(
        t.site(node),
        f"{scope.name}.{name}".lstrip("."),
        binding.signature_of(node),
        closure,
        defaults,
        t.ctx,
        scope if isinstance(scope, Class) else None,
    )
    if not t.ctx.replay:
        t.defined.append(defined)
    return defined


def _decorated(t: Machine, decorator: cst.Decorator, value: Value) -> Value:
    node = decorator.decorator
    with t.notes.step("decorate", t.site(node)):
        return t.call(t.evaluate(node), Arguments(t.site(node), [value]))


def _run_hooks(t: Machine, cls: Class, site: Site) -> None:
    """What Python calls as it makes a class may change more than that class."""
    for name in ("__new__", "__init__"):
        if cls.metaclass and (hook := modules.class_member(t, cls.metaclass.lineage(), name)):
            t.call(hook, Arguments(site, [UNKNOWN], more_positional=True))
    for field in [each for each in cls.slots.values() if isinstance(each, Instance)]:
        if hook := modules.class_member(t, field.cls.lineage(), "__set_name__"):
            t.call(hook, Arguments(site, [field, cls, UNKNOWN]))
    others = [each.slots for each in cls.lineage()[1:] if isinstance(each, Class)]
    for name in filter(attributes.is_private, map(str, cls.slots)):
        if any(name in each for each in others):
            t.notes.gap(f"`{cls.name}` and its base each have a `{name}` of their own")


def _class(t: Machine, node: cst.ClassDef, fill: Fill | None) -> Class:
    outer = t.ctx.activation
    bases = [t.evaluate(base.value) for base in node.bases]
    cls = Class(outer.chunk.path, node.name.value, bases, outer.scope, t.tick())
    metaclasses = (
        t.evaluate(each.value)
        for each in node.keywords
        if nodes.dotted(each.keyword) == "metaclass"
    )
    inherited = (each.metaclass for each in bases if isinstance(each, Class))
    cls.metaclass = next((e for e in (*metaclasses, *inherited) if isinstance(e, Class)), None)
    body = Activation(cls, outer.chunk, caller=outer.caller, depth=outer.depth)
    with t.within(t.ctx._replace(activation=body)):
        t.run(nodes.statements(node.body))
    if fill:
        fill(cls)
    if t.recorder:
        _run_hooks(t, cls, t.site(node.name))
    if hook := modules.class_member(t, cls.lineage()[1:], "__init_subclass__"):
        t.call(hook, Arguments(t.site(node.name), [cls], more_keywords=True))
    for decorator in reversed(node.decorators):
        if _decorated(t, decorator, cls) is not cls:
            cls.bases.append(UNKNOWN)  # it may add anything, as an unknown base may
    return cls
