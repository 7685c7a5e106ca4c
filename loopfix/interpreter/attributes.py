"""Attribute look-up and assignment."""

from __future__ import annotations

import re

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.events import How
from loopfix.facts.queries import is_none, is_plain, marks_of, options_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Term
from loopfix.facts.values import (
    ABSENT,
    NONE,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Either,
    Function,
    Handle,
    Instance,
    Map,
    Method,
    Module,
    Partial,
    Seq,
    Super,
    Symbol,
    Tensor,
    Unknown,
    Value,
)
from loopfix.interpreter import havoc, modules
from loopfix.interpreter.heap import join, present
from loopfix.interpreter.machine import Machine

_LONGEST_PATH = 200
_MANGLED = re.compile(r"_[A-Z]\w*?(__[^\W_]\w*)(?<!__)")


def is_private(name: str) -> bool:
    return name[:2] == "__" != name[-2:]


def as_written(name: str) -> str:
    """Attributes are kept by the name that their class uses: `__x` for `_Model__x`."""
    return match[1] if "__" in name and (match := _MANGLED.fullmatch(name)) else name


def _check_private(t: Machine, name: str) -> None:
    """Python gives such a name its meaning only within a class."""
    scope = t.ctx.activation.scope
    if is_private(name) and not scope.is_class and "." not in scope.name:
        t.notes.fails(f"`{name}` would be read outside its class")


def get(t: Machine, base: Value, name: str, site: Site) -> Value:
    if name[:1] == "_" and isinstance(base, (Instance, Class)):
        _check_private(t, name)
        name = as_written(name)
    if isinstance(base, Instance):
        return _of_instance(t, base, name, site)
    if isinstance(base, Symbol):
        return _of_library(t, f"{base.path}.{name}") if len(base.path) < _LONGEST_PATH else UNKNOWN
    if found := t.attribute(base, name, site):
        return found
    if isinstance(base, Module):
        return modules.member(t, base, name) or _computed(t, base, name, site)
    if isinstance(base, Either):
        return join([get(t, each, name, site) for each in base.options if not is_none(each)])
    if isinstance(base, Class):
        found = modules.class_member(t, base.lineage(), name)
        return _bind(t, found, None, base, site) if found else Method(base, name)
    if isinstance(base, Super):
        lineage, instance = base.instance.cls.lineage(), base.instance
        rest = lineage[lineage.index(base.after) + 1 :] if base.after in lineage else []
        found = modules.class_member(t, rest, name)
        return _bind(t, found, instance, instance.cls, site) if found else Method(instance, name)
    holder = base.attributes if isinstance(base, Function) else base
    if isinstance(base, (Function, Handle)) and name in (slots := getattr(holder, "slots", {})):
        return t.loaded(holder, name, present(slots[name]), site)  # type: ignore[arg-type]
    # A nested function may be a wrapper that has taken another's name.
    if isinstance(base, Function) and name == "__name__" and not base.closure.parent:
        return Const(base.name)
    if isinstance(base, Seq) and name in base.fields and len(base.fields) == len(base.items.values):
        return base.items.values[base.fields.index(name)]
    if isinstance(base, Const) and base.value is None:
        t.notes.fails(f"it would read `{name}` of None")
    return Method(base, name, frozenset() if isinstance(base, Handle) else marks_of(base))


def _of_library(t: Machine, path: str) -> Value:
    if path not in t.patched.slots:
        return t.symbol(path)
    patches = options_of(t.patched.slots[path])
    return t.one_of([t.symbol(path) if each is ABSENT else each for each in patches])


def _computed(t: Machine, module: Module, name: str, site: Site) -> Value:
    """What a module's own `__getattr__` gives."""
    fallback = modules.member(t, module, "__getattr__") if t.recorder else None
    return havoc.opaque_call(t, site, fallback, {0: Const(name)}) if fallback else UNKNOWN


def _is_intercepted(t: Machine, lineage: list[Value], instance: Instance, name: str) -> bool:
    """Whether Python asks the class before it looks among the object's own attributes."""
    member = modules.class_member(t, lineage, name) if name in instance.slots else None
    is_property = isinstance(member, Decorated) and member.kind == "property"
    hook = modules.class_member(t, lineage, "__getattribute__")
    return bool(is_property or hook or _of_descriptor(t, member, "__set__"))


def _of_instance(t: Machine, instance: Instance, name: str, site: Site) -> Value:
    assigned = instance.slots.get("__class__")
    lineage = (assigned if isinstance(assigned, Class) else instance.cls).lineage()
    if t.recorder and _is_intercepted(t, lineage, instance, name):
        return havoc.opaque_call(t, site, instance, {0: Const(name)})
    if name in instance.slots:
        value = t.read_slot(instance, name)
    elif found := modules.class_member(t, lineage, name):
        may_be_hidden = not instance.is_complete and isinstance(found, Const)
        value = instance.slots[UNKNOWN] if may_be_hidden else found
        if is_none(value) and instance.ctx.assumed:  # it is left for a subclass to set
            value = UNKNOWN
        value = _bind(t, value, instance, instance.cls, site)
        if isinstance(found, Decorated) and found.kind == "cached_property":
            t.store(instance, name, value, getattr(found.callee, "site", site))
    elif name == "__dict__":
        return as_dict(t, instance)
    elif name == "__class__":
        return instance.cls
    elif fallback := modules.class_member(t, lineage, "__getattr__"):
        with t.within(t.ctx if instance.is_complete else t.under("test", site)):
            return t.call_implicitly(fallback, Arguments(site, [instance, Const(name)]))
    else:
        if instance.is_complete and not instance.cls.foreign_bases() and name[:2] != "__":
            t.notes.fails(f"`{instance.cls.name}` would have no attribute `{name}`")
        if t.recorder:
            t.use(instance, How.INSPECTED, site, Term(name))
        return Method(instance, name)
    return t.loaded(instance, name, value, site)


def as_dict(t: Machine, instance: Instance) -> Map:
    """A view through which attributes are set by name."""
    view = Map(instance.born)
    view.slots = instance.slots
    return view


def _bind(t: Machine, member: Value, instance: Instance | None, cls: Class, site: Site) -> Value:
    if isinstance(member, Decorated):
        if member.kind == "staticmethod":
            return member.callee
        if member.kind == "classmethod":
            return Partial(member.callee, (cls,))
        if member.kind in ("property", "cached_property"):
            given = Arguments(site, [instance or UNKNOWN])
            return t.call_implicitly(member.callee, given) if instance else member
    if getter := _of_descriptor(t, member, "__get__"):
        may_be_hidden = instance and not instance.is_complete  # by what it stored there before
        with t.within(t.under("test", site) if may_be_hidden else t.ctx):
            return t.call_implicitly(getter, Arguments(site, [member, instance or NONE, cls]))
    if instance and isinstance(member, (Function, Decorated)):
        return Partial(member, (instance,))
    return member


def _of_descriptor(t: Machine, member: Value | None, method: str) -> Value | None:
    if not isinstance(member, Instance):
        return None
    return modules.class_member(t, member.cls.lineage(), method)


def put(t: Machine, base: Value, name: str, value: Value, site: Site) -> None:
    t.attribute_set(base, name)
    name = as_written(name) if isinstance(base, (Instance, Class)) else name
    if isinstance(base, Instance):
        _put_in_instance(t, base, name, value, site)
    elif isinstance(base, Class) or (isinstance(base, Handle) and base.kind == "namespace"):
        t.store(base, name, value, site)
    elif isinstance(base, Function):
        t.store(base.attributes, name, value, site)
    elif isinstance(base, Module) and (scope := t.load(base)):
        t.store(scope, name, value, site)
    elif isinstance(base, Either):
        for option in base.options:
            if not is_none(option) and option is not ABSENT:
                put(t, option, name, join([get(t, option, name, site), value]), site)
    elif isinstance(base, Seq):
        t.notes.fails(f"`{site.brief}` cannot be assigned to")
    elif isinstance(base, Handle):
        t.notes.writes([Shared.OBJECTS])  # the library reads it
        # A setter may put a tensor's value in a variable, as that of a learning rate does.
        t.store(base, name, Unknown(value.marks) if type(value) is Tensor else value, site)
    else:
        havoc.change_in_place(t, site, base, [value])
        if isinstance(base, Symbol) and base.is_tensorflow:
            t.heap.write(t.patched, f"{base.path}.{name}", value)
        # For a proof, it may be any object that has such an attribute.
        for each in t.instances if not t.ctx.assumed else ():
            if name in each.slots:
                t.heap.write(each, name, t.one_of([each.slots[name], value]))


def _put_in_instance(t: Machine, instance: Instance, name: str, value: Value, site: Site) -> None:
    lineage = instance.cls.lineage()
    member = modules.class_member(t, lineage, name) if name not in instance.slots else None
    if isinstance(member, Decorated) and member.kind == "property":
        if setter := member.state and member.state.slots.get("setter"):
            t.call_implicitly(setter, Arguments(site, [instance, value]))
        else:
            t.notes.fails(f"`{site.brief}` cannot be assigned to")
        return
    if member and (setter := _of_descriptor(t, member, "__set__")):
        t.call_implicitly(setter, Arguments(site, [member, instance, value]))
        return
    own = [each for each in lineage if isinstance(each, Class)]
    if t.recorder:
        _note_refusals(t, own, name, site)
    if any("__setattr__" in each.slots for each in own):
        converted = havoc.opaque_call(t, site, instance, {name: value})
        value = converted if is_plain(value) or type(value) is Tensor else value
    if name == "__dict__":  # any attribute may come with it
        havoc.opaque_call(t, site, instance, {name: value})
    if isinstance(old := instance.slots.get(name) or member, Const) and _is_one_of_many(
        t, instance
    ):
        value = t.one_of([old, value])
    t.store(instance, name, value, site)


def _is_one_of_many(t: Machine, instance: Instance) -> bool:
    """Whether it stands for all that a loop has made, and its caller may have picked one."""
    is_many = any(loop.is_summed_up and loop not in t.ctx.loops for loop in instance.ctx.loops)
    return is_many and t.ctx.activation.receiver is not instance


def _note_refusals(t: Machine, classes: list[Class], name: str, site: Site) -> None:
    """Why an instance of the first of these may not take an attribute."""
    if any(each.is_frozen for each in classes):
        t.notes.fails(f"`{site.brief}` cannot be assigned to")
    if all("__slots__" in each.slots for each in classes) and not classes[0].foreign_bases():
        t.notes.doubts(f"`__slots__` may leave no room for `{name}`")
    if any("__getattr__" in each.slots for each in classes):
        t.notes.doubts(f"`{name}` may hide an attribute that `__getattr__` supplies")
