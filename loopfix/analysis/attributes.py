"""Attribute look-up and assignment."""

from __future__ import annotations

from loopfix.analysis import calls, modules, state, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import FrameMark, VariableScope
from loopfix.analysis.heap import join, present
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Either,
    Function,
    Handle,
    Holder,
    Instance,
    Map,
    Method,
    Module,
    Partial,
    Plain,
    Seq,
    Super,
    Symbol,
    Tensor,
    Unknown,
    Value,
    is_none,
    is_plain,
    marks_of,
)
from loopfix.source.chunk import Site

STATIC_ATTRIBUTES = frozenset(["shape", "dtype", "get_shape", "name", "op", "device", "graph"])
_LONGEST_PATH = 200


def get(t: Tracer, base: Value, name: str, site: Site) -> Value:
    if isinstance(base, Symbol):
        if base.name == "tf" and name == "newaxis":
            return NONE
        return Symbol(f"{base.path}.{name}") if len(base.path) < _LONGEST_PATH else UNKNOWN
    if isinstance(base, Instance):
        return _of_instance(t, base, name, site)
    if isinstance(base, Tensor):
        return tensors.attribute(t, base, name)
    if isinstance(base, Module):
        return modules.member(t, base, name) or UNKNOWN
    if isinstance(base, Either):
        return join([get(t, each, name, site) for each in base.options if not is_none(each)])
    if isinstance(base, Class):
        found = modules.class_member(t, base.lineage(), name)
        return _bind(t, found, None, base, site) if found else Method(base, name)
    if isinstance(base, Super):
        lineage = base.instance.cls.lineage()
        rest = lineage[lineage.index(base.after) + 1 :] if base.after in lineage else []
        found = modules.class_member(t, rest, name)
        instance = base.instance
        return _bind(t, found, instance, instance.cls, site) if found else Method(instance, name)
    holder = base.attributes if isinstance(base, Function) else base
    if type(holder) in (Holder, Handle) and isinstance(holder, Holder) and name in holder.slots:
        return state.note_read(t, holder, name, present(holder.slots[name]), site)
    if isinstance(base, Seq) and name in base.fields and len(base.fields) == len(base.items.values):
        return base.items.values[base.fields.index(name)]
    if isinstance(base, Decorated) and name == "python_function":
        return base.callee
    if isinstance(base, VariableScope) and name == "reuse":
        return base.state.slots["reuse"]
    return _of_data(base, name)


def _of_data(base: Value, name: str) -> Value:
    marks = marks_of(base) if not isinstance(base, Handle) else frozenset()
    if name in STATIC_ATTRIBUTES:
        marks = frozenset(mark for mark in marks if not isinstance(mark, FrameMark))
    if isinstance(base, Seq) and base.kind == "shape":
        if name in ("ndims", "rank"):
            return Const(len(base.items.values)) if base.items.exact else Plain("data")
        if name == "dims":
            return base
    if isinstance(base, Const | Plain) and name == "value":
        return base
    if is_plain(base) and name in ("shape", "size", "ndim", "T", "dtype"):
        return base if name == "T" else Plain("data", marks)
    return Method(base, name, marks)


def _of_instance(t: Tracer, instance: Instance, name: str, site: Site) -> Value:
    if name in instance.slots:
        value = present(instance.slots[name])
    elif found := modules.class_member(t, instance.cls.lineage(), name):
        may_be_hidden = UNKNOWN in instance.slots and is_plain(found)
        value = UNKNOWN if may_be_hidden else _bind(t, found, instance, instance.cls, site)
    elif name == "__dict__":
        return as_dict(instance)
    elif name == "__class__":
        return instance.cls
    else:
        value = Method(instance, name)
    if t.ctx.frame and name in state.attributes_changed_in(site.chunk.source):
        return (
            value if isinstance(value, Method) else state.note_read(t, instance, name, value, site)
        )
    return value


def as_dict(instance: Instance) -> Map:
    """A view through which attributes are set by name."""
    view = Map(instance.born)
    view.slots, instance.complete = instance.slots, False
    return view


def _bind(t: Tracer, member: Value, instance: Instance | None, cls: Class, site: Site) -> Value:
    if isinstance(member, Decorated):
        if member.kind == "staticmethod":
            return member.callee
        if member.kind == "classmethod":
            return Partial(member.callee, (cls,))
        if member.kind == "property":
            if not instance:
                return UNKNOWN
            with t.within(t.ctx._replace(converted=t.ctx.converted and None)):
                return calls.call(t, member.callee, Arguments(site, [instance]))
    if instance and isinstance(member, Function | Decorated):
        return Partial(member, (instance,))
    return member


def put(t: Tracer, base: Value, name: str, value: Value, site: Site) -> None:
    if isinstance(base, Instance | Class | Handle):
        state.store(t, base, name, value, site)
    elif isinstance(base, Function):
        state.store(t, base.attributes, name, value, site)
    elif isinstance(base, Module) and (scope := modules.scope_of(t, base)):
        state.store(t, scope, name, value, site)
    elif isinstance(base, Either):
        for option in base.options:
            put(t, option, name, Unknown(marks_of(value)), site)
        calls.hand_over(t, [value])
    else:
        calls.hand_over(t, [value])
