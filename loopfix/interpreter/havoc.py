"""Code that the trace does not see may change, keep and call all that it can reach."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import partial

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.events import How
from loopfix.facts.marks import OPAQUE, PROBED, UNSEEN, Marks
from loopfix.facts.queries import blurred, leaves, marks_of, options_of, settled
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Either,
    Function,
    Handle,
    Holder,
    Instance,
    Items,
    Lazy,
    Map,
    Method,
    Module,
    Parameter,
    Partial,
    Plain,
    Scope,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter.heap import maybe
from loopfix.interpreter.machine import Machine
from loopfix.source import nodes
from loopfix.source.chunk import chunk_at
from loopfix.source.memo import by_node

_ANY_CALL = (Shared.OBJECTS, Shared.COLLECTIONS, Shared.ENVIRONMENT, Shared.FILES)
_LEAVES = frozenset([Const, Symbol, Unknown, Parameter])
_REBINDS = (cst.Global, cst.Nonlocal)


def opaque_call(t: Machine, site: Site, callee: Value, args: Mapping[int | str, Value]) -> Value:
    """The one treatment of a call that has no record, and of one that is not entered."""
    receiver: dict[int | str, Value] = (
        {"self": callee.receiver} if isinstance(callee, Method) else {}
    )
    values = [callee, *receiver.values(), *args.values()]
    result: Value = Unknown(result_marks(values) | {OPAQUE, *t.ctx.loops})
    if not t.recorder:
        havoc(t, site, values)
        return result
    with t.notes.call("call", site, {**receiver, "callee": callee, **args}, Role.OPAQUE):
        t.notes.writes((*_ANY_CALL, *_settings_in_reach(t, callee)))
        havoc(t, site, values)
        return t.notes.derive(result, "", t.notes.term())


def run_special_methods(t: Machine, site: Site, values: Iterable[Value]) -> None:
    """In a proof: Python looks into values, and a class of the project's may answer with code."""
    for value in values if t.recorder else ():
        for each in options_of(value):
            if isinstance(each, Instance) and each.cls.special_methods():
                opaque_call(t, site, each, {})


def _settings_in_reach(t: Machine, callee: Value) -> list[Shared]:
    """Set-up comes before the first op, and not from within a loop or a trace."""
    if t.ctx.frame or t.ctx.traced:
        return []
    if isinstance(callee, Method) and isinstance(callee.receiver, (Handle, Tensor, Plain)):
        return []
    is_project_code = isinstance(callee, Function) and not t.ctx.assumed
    cells = [] if t.notes.started and not is_project_code else [Shared.RUNTIME, Shared.POLICY]
    # Every call of the libraries that sets a seed says so in its name.
    keeps_seed = isinstance(callee, Symbol) and callee.is_steady and "seed" not in callee.name
    return cells if keeps_seed else [*cells, Shared.SEED]


def change_in_place(t: Machine, site: Site, target: Value, added: Iterable[Value] = ()) -> None:
    """A write to something whose contents the trace does not hold."""
    for option in options_of(target):
        is_own_data = isinstance(option, Plain) and all(
            isinstance(each, Plain) and each not in t.heap.exposed for each in option.sources
        )
        kept = [leaf for each in added for leaf in leaves(each) if _is_object(leaf)]
        if isinstance(option, Plain) and is_own_data and not kept:
            t.has_effect()
            t.notes.changes(option)
        elif not isinstance(option, Const):
            is_environment = isinstance(option, Symbol) and option.name == "os.environ"
            set_up = [Shared.RUNTIME] * (is_environment and not t.notes.started)
            t.notes.writes([Shared.OBJECTS, Shared.COLLECTIONS, Shared.ENVIRONMENT, *set_up])
            havoc(t, site, [option, *added])


def _is_object(value: Value) -> bool:
    return isinstance(value, Variable) or not isinstance(value, (Const, Plain, Unknown, Tensor))


def result_marks(values: list[Value]) -> Marks:
    """The marks of what unseen code computes from values."""
    marks = blurred(marks_of(*values)) | {UNSEEN}
    for value in values:
        for leaf in leaves(value):
            if isinstance(leaf, Tensor):
                return marks | {PROBED}
    return marks


def havoc(t: Machine, site: Site, values: Iterable[Value]) -> None:
    """Forget what the values reach, and what unseen code was given before."""
    t.has_effect()
    reach = _Reach(t, site)
    for value in values:
        reach.visit(value, is_direct=True)
    while t.heap.stale:
        reach.visit(next(iter(t.heap.stale)))


def havoc_names(t: Machine, site: Site, module: Scope, words: Iterable[str]) -> None:
    """Whoever imports a module may change what its names lead to, or call what rebinds them."""
    lazies = ((name, each) for name, each in module.slots.items() if isinstance(each, Lazy))
    rebinders = [str(name) for name, each in lazies if "global" in each.words()]
    _Reach(t, site).names(module, [*words, *rebinders], sorted(words))


def _havoc_later(t: Machine, site: Site, value: Value) -> None:
    _Reach(t, site).visit(value)


class _Reach:
    def __init__(self, t: Machine, site: Site) -> None:
        self.t = t
        self.site = site
        self.seen: set[Hashable] = set()

    def visit(self, value: Value, *, is_direct: bool = False) -> None:
        heap = self.t.heap
        if type(value) in _LEAVES and not value.sources:
            return
        if value in self.seen:
            heap.stale.pop(value, None)  # type: ignore[call-overload]
            return
        self.seen.add(value)
        if isinstance(value, Tensor):
            value.has_no_rank = False  # its shape can be set in place
        if isinstance(value, (Variable, Handle, Instance, Class)):
            self.t.use(value, How.HANDED_OVER, self.site)
        elif isinstance(value, Tensor) and is_direct and self.t.recorder:
            self.t.use(value, How.CALLED, self.site)
        if isinstance(value, Class):
            self._methods(value, None)
            self._settings(value, is_direct=is_direct)
        elif isinstance(value, Holder):
            if is_direct or value not in heap.exposed or value in heap.stale:
                self._holder(value, is_direct)
        elif isinstance(value, Function):
            self._function(value, is_direct=is_direct)
        else:
            if isinstance(value, Plain) and self.t.recorder:
                heap.exposed.add(value)
            # A check has blurred what it exposed before, and an unknown value may be many things.
            is_direct = is_direct and (bool(self.t.recorder) or not value.sources)
            for inner in _held_by(value):
                self.visit(inner, is_direct=is_direct)

    def _holder(self, holder: Holder, is_direct: bool) -> None:
        heap = self.t.heap
        heap.exposed.add(holder)
        if isinstance(holder, Seq):
            self._sequence(holder)
        elif isinstance(holder, Scope):
            for name in holder.rebound_unseen:
                self._slot(holder, name, is_direct=False)
        else:
            for key in list(holder.slots):
                self._slot(holder, key, is_direct=is_direct)
            if UNKNOWN not in holder.slots and isinstance(holder, (Map, Instance)):
                heap.write(holder, UNKNOWN, self._unknown(UNKNOWN))
        if isinstance(holder, Instance):
            self._methods(holder.cls, holder)
            self._behind_methods(holder.cls)
        for part in holder.parts if isinstance(holder, Handle) else ():
            self.visit(part)
        heap.stale.pop(holder, None)

    def _sequence(self, sequence: Seq) -> None:
        values = sequence.items.values
        for value in (*values, *sequence.resumes):
            self.visit(value)
        is_mutable = sequence.kind in ("list", "deque", "set", "iterator")
        if is_mutable and not (values and values[-1].volatile):
            kept = [maybe(v) for v in values if not isinstance(v, (Const, Plain, Unknown))]
            self.t.heap.write(sequence, None, Items((*kept, self._unknown(sequence)), exact=False))

    def _slot(self, holder: Holder, key: Hashable, *, is_direct: bool) -> None:
        t = self.t
        value = holder.slots.get(key, ABSENT)
        if value.volatile and type(value) is Unknown and not value.sources:
            return  # as most slots are, from the second opaque call on
        value = t.force(value)
        self.visit(value)
        if value.volatile:
            return
        if type(value) is Tensor:
            # What replaces a tensor is taken for a tensor too, of no frame that is known.
            if t.recorder or (is_direct and value.store):
                other = value.changed(store=None, volatile=True, term=None)
                t.heap.write(holder, key, t.notes.derive(other, "changed by", t.notes.term()))
        elif any(isinstance(each, (Const, Plain, Unknown)) for each in options_of(value)):
            t.heap.write(holder, key, self._unknown(value))

    def _unknown(self, old: Value) -> Value:
        unknown = Unknown(blurred(marks_of(old)))
        unknown.volatile = True
        return self.t.notes.derive(unknown, "changed by", self.t.notes.term())

    def _methods(self, cls: Class, instance: Instance | None) -> None:
        for each in cls.lineage() if self.t.recorder else ():
            for name, member in each.slots.items() if isinstance(each, Class) else ():
                is_wanted = name in self.t.wanted and name != "__init__"
                method = self.t.force(member) if is_wanted else None
                while isinstance(method, Decorated):
                    method = method.callee
                if isinstance(method, Function):
                    self.t.escaped[method, instance] = None

    def _behind_methods(self, cls: Class) -> None:
        """Whoever has an object may call its methods, and so reach the names that they use."""
        for each in cls.lineage() if self.t.recorder else ():
            if not isinstance(each, Class) or not each.parent or (each, "methods") in self.seen:
                continue
            self.seen.add((each, "methods"))
            for name, member in list(each.slots.items()):
                if name == "__init__":
                    continue
                if isinstance(member, Lazy) and member.kind == "definition":
                    self._definition(each.parent, member)
                elif isinstance(function := getattr(member, "callee", member), Function):
                    self._closure(function, is_direct=False)

    def _settings(self, cls: Class, *, is_direct: bool) -> None:
        """A class that is itself handed over may be a namespace, whose data is set anew."""
        for name, each in list(cls.slots.items()) if is_direct else ():
            if not isinstance(each, Lazy) or each.kind == "assignment":
                self._slot(cls, name, is_direct=False)

    def _function(self, function: Function, *, is_direct: bool) -> None:
        self.t.escaped[function, None] = None
        self._closure(function, is_direct=is_direct)

    def _closure(self, function: Function, *, is_direct: bool) -> None:
        for value in function.defaults.values():
            self.visit(value)
        chunk, node = function.site
        read, rebound, attributes = _free_names(node, chunk_at(chunk).local_names(node))
        for name in rebound:
            self._rebind(function.closure.owner_of(name) or function.closure.module, name)
        self.names(function.closure, read, attributes if is_direct else None)

    def _rebind(self, scope: Scope, name: str) -> None:
        scope.rebound_unseen[name] = None
        self.t.heap.exposed.add(scope)
        self._slot(scope, name, is_direct=True)

    def names(self, scope: Scope, names: Iterable[str], attributes: Iterable[str] | None) -> None:
        """Only a function that is itself handed over, with its `attributes`, loads modules."""
        t, names = self.t, frozenset(names)
        # Most words are attributes and locals, which a module does not have.
        for name in sorted(names if scope.parent else filter(scope.slots.__contains__, names)):
            owner = scope.owner_of(name)
            value = owner.slots.get(name) if owner else None
            if not owner or not value or (owner, name) in self.seen:
                continue
            self.seen.add((owner, name))
            if isinstance(value, Lazy) and value.kind == "definition":
                # Its words say what it reaches, at less cost than parsing it.
                if (owner, name) not in t.escaped_names or value not in t.heap.exposed:
                    t.escaped_names.add((owner, name))
                    t.heap.exposed.add(value)
                    self._definition(owner, value)
                words = value.words() if attributes else frozenset()
                if "class" not in words or words.isdisjoint(attributes or ()):  # else it may be set
                    continue
            if isinstance(value, Lazy) and value.kind == "assignment" and value.compute:
                value.then = value.then or partial(_havoc_later, t, self.site)
                continue
            is_import = isinstance(value, Lazy) and value.kind == "import"
            value = settled(value) if is_import and attributes is None else t.force(value)
            self.visit(value)
            if isinstance(value, Module) and (module := t.modules.get(value.file)):
                self.names(module, names, None)
            for attribute in attributes or ():
                holder = t.load(value) if isinstance(value, Module) else value
                if isinstance(holder, Scope) and attribute in holder.slots:
                    self._rebind(holder, attribute)

    def _definition(self, scope: Scope, definition: Lazy) -> None:
        words = definition.words()
        if "global" in words and isinstance(function := self.t.force(definition), Function):
            self._function(function, is_direct=False)
        else:
            self.names(scope, words, None)


def _held_by(value: Value) -> Iterable[Value]:
    if isinstance(value, Either):
        return value.options
    if isinstance(value, Items):
        return value.values
    if isinstance(value, Partial):
        return value.callee, *value.positional, *value.keywords.values()
    if isinstance(value, Decorated):
        return (value.callee,)
    if isinstance(value, Tensor) and value.op == "slice" and value.origin:
        return (value.origin,)
    # Sets have no order, and the log must have one.
    sources = sorted(value.sources - {value, UNKNOWN}, key=_age) if value.sources else []
    # What a project's object inherits from a library is taken for data, until it is called.
    if isinstance(value, Method) and not isinstance(value.receiver, (Instance, Class)):
        return value.receiver, *sources
    return sources


def _age(value: Value) -> tuple[int, int, int]:
    return getattr(value, "born", 0), getattr(value, "serial", 0), value.labelled


@by_node
def _free_names(
    function: nodes.Callable, own: frozenset[str]
) -> tuple[frozenset[str], list[str], list[str]]:
    """The outer names that it reads, those that it rebinds, and the attributes that it sets."""
    words, rebound, attributes = set(), [], []
    for node in nodes.walk(function):
        if type(node) is cst.Name:
            words.add(node.value)
        elif type(node) in _REBINDS:
            rebound += sorted(nodes.words(node))
        elif targets := nodes.own_targets(node):
            attributes += [each.attr.value for each in targets if type(each) is cst.Attribute]
    return frozenset(words) - own, rebound, attributes
