"""Keep the log for a proof: give each value its term, and each mutable thing its version."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import count

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.context import Context
from loopfix.facts.queries import options_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import CONTENTS, Log, Role, Term
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Class,
    Const,
    Either,
    Function,
    Handle,
    Holder,
    Instance,
    Items,
    Lazy,
    Map,
    Module,
    Plain,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter.cached_results import CachedResults
from loopfix.interpreter.heap import Heap
from loopfix.interpreter.snapshots import Snapshots
from loopfix.source import nodes, scopes

_NO_STEP = nullcontext()
_MOST_STEPS = 10_000
# A step on a large object copies all that it holds, which would fill the memory.
_VALUES_PER_STEP = 6
_SELF_EVIDENT = (Const, Lazy, Function, Class, Module)
_VALUE_LIKE = ("initializer", "dataset", "namedtuple")
# These go through a generator at once, and do not keep it.
_CONSUMERS = frozenset(
    "list tuple set frozenset dict sum min max any all next sorted join extend update".split()
)


class TooLongError(Exception):
    """The trace for a proof has used up its steps."""


class Recorder:
    """What the trace tells the log. This one keeps none, as a check needs none."""

    log: Log | None = None
    started = False  # the library has built something, so the time for set-up is past

    def step(self, head: str, site: Site) -> AbstractContextManager[None]:
        """Begin a computation. The values made in it get their terms from its operands."""
        return _NO_STEP

    def call(
        self, head: str, site: Site, args: Mapping[int | str, Value], role: Role, whole: bool = True
    ) -> AbstractContextManager[None]:
        """A step whose operands are known when it begins. `whole`: it may look into them unseen."""
        return _NO_STEP

    def next_pass(self, site: Site, loop: Term | None) -> AbstractContextManager[None]:
        """A step whose values differ from those of the loop's other passes."""
        return _NO_STEP

    def labelled(self, value: Value) -> Value:
        return value

    def new_object(self, value: Value, name: str) -> None: ...

    def observe(self, value: Value, name: str = "observe") -> None:
        """What the program goes on to do depends on a value, in a way that is not traced."""

    def operand(self, value: Value, key: str | None = None) -> Value:
        """The current step depends on a value."""
        return value

    def derive(self, value: Value, head: str, *parts: Value | Term | None) -> Value:
        """A value whose term is stated, and does not depend on the current step."""
        return value

    def pick(self, value: Value) -> Value:
        """One of the many that a value stands for; which one is up to the current step."""
        return value

    def term(self, value: Value | None = None) -> Term | None:
        """The term of a value as it is now, or else of the current step."""
        return None

    def is_a(self, role: Role) -> None:
        """Say what kind of computation the current step is."""

    def reads(self, cells: Iterable[Shared]) -> None: ...
    def writes(self, cells: Iterable[Shared]) -> None: ...
    def fails(self, reason: str) -> None: ...
    def doubts(self, reason: str) -> None: ...
    def gap(self, reason: str) -> None: ...

    def changes(self, data: Plain) -> None:
        """The current step changes an array, or other data, in place."""

    def is_fresh(self, data: Value) -> None:
        """Data that shares no memory with the current step's operands."""


class _Step:
    __slots__ = ("count", "head", "is_call", "operands", "passes", "site", "term")

    def __init__(self, head: str, site: Site | None) -> None:
        self.head = head
        self.site = site
        self.operands: list[Value] = []
        self.term: Term | None = None
        self.count = 0  # of the values labelled
        self.passes = 0
        self.is_call = False


def _uses_up(user: cst.CSTNode | None, generator: cst.CSTNode) -> bool:
    """Whether a call takes all of a generator's items before it goes on."""
    if not isinstance(user, cst.Call):
        return False
    callee = user.func
    name = callee.attr.value if isinstance(callee, cst.Attribute) else nodes.dotted(callee)
    return name in _CONSUMERS or any(arg.star and arg.value is generator for arg in user.args)


def _is_set_anew(holder: Holder, key: Hashable, old: Value) -> bool:
    """What unseen code may change is unknown from then on, whenever that code runs."""
    new = holder.slots.get(key, ABSENT)
    last = new.values[-1] if isinstance(new, Items) and new.values else new
    return not last.volatile and not isinstance(old, Lazy)


class LogRecorder(Recorder):
    log: Log

    def __init__(self, heap: Heap, context: Callable[[], tuple[Context, bool]]) -> None:
        """`context` gives the trace's context, and whether a module is being loaded on demand."""
        self.log = Log()
        self.most_steps = _MOST_STEPS
        self._steps_taken = 0
        self._heap = heap
        self._labels = count(1)
        self._context = context
        self._steps = [_Step("start", None)]
        # In the heap, so that a branch's writes are undone and joined like any other.
        self._versions = Holder(0)
        self._snapshots = Snapshots(self.label, self._version, heap)
        self._cached = CachedResults()
        heap.label = self.label

    @property
    def _is_loading(self) -> bool:
        return self._context()[1]

    @property
    def spent(self) -> int:
        return max(self._steps_taken, self._snapshots.size // _VALUES_PER_STEP)

    @contextmanager
    def step(self, head: str, site: Site) -> Iterator[None]:
        self._steps_taken += not self._is_loading
        if self.spent > self.most_steps:
            raise TooLongError
        step = _Step(head, site)
        self._steps.append(step)
        try:
            if head == "GeneratorExp":
                with self._lazily(site):
                    yield
            else:
                yield
        finally:
            self._steps.pop()
        if step.term and step.term.role.is_ordered and not self._is_loading:
            self.log.effects.append(step.term)

    @contextmanager
    def _lazily(self, site: Site) -> Iterator[None]:
        """A generator expression is traced where it is written, so its writes come too early."""
        serial, user = Holder(0).serial, self._steps[-2].site
        with self._heap.watch() as changes:
            yield
        own = scopes.loop_names(site.node)
        if not _uses_up(user and user.node, site.node) and any(
            holder.serial < serial and key not in own and _is_set_anew(holder, key, old)
            for (holder, key), old in changes.items()
            if type(holder) is not Holder or isinstance(key, Plain)  # an array's version
        ):
            self.gap(f"the generator at line {site.place.line} does its work as it is used")

    @contextmanager
    def call(
        self, head: str, site: Site, args: Mapping[int | str, Value], role: Role, whole: bool = True
    ) -> Iterator[None]:
        is_repeated = bool(self._context()[0].loops)
        snapshot = self._snapshots.of_arguments(args, whole=whole, is_repeated=is_repeated)
        with self.step(head, site):
            step = self._steps[-1]
            step.operands, step.is_call = list(args.values()), True
            step.term = self._placed(Term(head, snapshot), site)
            self.is_a(role)
            self.may_raise()
            yield

    @contextmanager
    def next_pass(self, site: Site, loop: Term | None) -> Iterator[None]:
        passes = self._steps[-1].passes = self._steps[-1].passes + 1
        with self.step("pass", site):
            term = Term.of("pass", Term.literal(passes), *filter(None, [loop]))
            self._steps[-1].term = self._placed(term, site)
            yield

    def labelled(self, value: Value) -> Value:
        return self.label(value)

    def new_object(self, value: Value, name: str) -> None:
        value.term = self._placed(Term(name), self._steps[-1].site)
        value.term.role, value.term.value = Role.OBJECT, value

    def observe(self, value: Value, name: str = "observe") -> None:
        for function in self._cached.changed(self._version):
            self.gap(f"`{function.name}` may hand back one object each time, and that is changed")
        if not self._is_loading:
            term = Term(name, self._snapshots.of_arguments({0: value}, whole=True))
            term.role = Role.EFFECT
            self.log.effects.append(self._placed(term, self._steps[-1].site))

    def may_raise(self) -> None:
        if (term := self._steps[-1].term) and not self._is_loading:
            self.log.steps.append(term)

    def _placed(self, term: Term, site: Site | None) -> Term:
        ctx, is_loading = self._context()
        # What is loaded on demand really ran at import, whenever the trace asks for it.
        term.site, term.ctx = site, None if is_loading else ctx
        term.position = len(self.log.effects)
        return term

    def _current(self) -> Term:
        step = self._steps[-1]
        if not step.term:
            operands, step.term = list(step.operands), self._placed(Term(step.head), step.site)
            step.term.parts.update(enumerate(map(self._snapshots.of, operands)))
        return step.term

    def term(self, value: Value | None = None) -> Term:
        return self._snapshots.of(value) if value else self._current()

    def operand(self, value: Value, key: str | None = None) -> Value:
        value, step = self.label(value), self._steps[-1]
        step.operands.append(value)
        if key or (step.term and step.is_call):
            parts = self._current().parts
            parts[key or f"result {len(parts)}"] = self._snapshots.of(value)
        elif step.term and step.term.role is Role.PURE and step.head != "pass":
            step.term = None  # what is labelled from now on depends on this too
        return value

    def result(self, value: Value) -> Value:
        """What the current step gives."""
        self._cached.follow(self._context()[0])
        if value.volatile:
            read = Term.of(CONTENTS, self.term(value))
            read.reads[Shared.OBJECTS] = self._version(Shared.OBJECTS)
            return value.changed(volatile=False, term=self._placed(read, self._steps[-1].site))
        return self.label(value)

    def label(self, value: Value) -> Value:
        if value.term or isinstance(value, _SELF_EVIDENT) or value is ABSENT:
            return value
        if isinstance(value, Symbol) and value.is_steady:
            return value
        step, term = self._steps[-1], self._current()
        step.count += 1
        is_object = isinstance(value, Instance) or (
            isinstance(value, Handle) and value.kind not in _VALUE_LIKE
        )
        if step.count > 1 or (is_object and not term.role.has_identity):
            term = self._placed(Term.of("part", term, Term.literal(step.count)), step.site)
            term.role = Role.OBJECT if is_object else Role.PURE
        return self._give(value, term, step.operands)

    def _give(self, value: Value, term: Term, operands: Iterable[Value]) -> Value:
        value = Unknown() if value is UNKNOWN else value
        value.term, value.labelled = term, next(self._labels)
        term.value = term.value or value
        if isinstance(value, (Seq, Map)):
            value.slots.update({key: self._part(term, key, v) for key, v in value.slots.items()})
        elif isinstance(value, Items):
            value.values = tuple(self._part(term, *pair) for pair in enumerate(value.values))
        elif isinstance(value, Either):
            value.options = tuple(self._part(term, *pair) for pair in enumerate(value.options))
        elif _is_mutable_data(value):
            own = UNKNOWN if isinstance(value, Unknown) else value
            sources = value.sources.union([own], *map(_sources, operands))
            is_data = isinstance(value, Plain)
            value.sources = frozenset(s for s in sources if not (is_data and type(s) is Variable))
        return value

    def _part(self, whole: Term, key: Hashable, value: Value) -> Value:
        if value.term or isinstance(value, (*_SELF_EVIDENT, Symbol)) or value is ABSENT:
            return value
        term = Term.of("part", whole, Term.literal(None if key is UNKNOWN else key))
        if isinstance(value, (Instance, Handle)):
            self._placed(term, whole.site).role = Role.OBJECT
        return self._give(value, term, self._steps[-1].operands)

    def derive(self, value: Value, head: str, *parts: Value | Term | None) -> Value:
        if isinstance(value, _SELF_EVIDENT) or value is ABSENT:
            return value
        terms = [p if isinstance(p, Term) else self.term(p) for p in parts if p]
        values = [part for part in parts if isinstance(part, Value)]
        term = self._placed(Term.of(head, *terms), self._steps[-1].site) if head else terms[0]
        return self._give(value, term, values)

    def pick(self, value: Value) -> Value:
        if isinstance(value, Seq) and value.kind == "tuple":
            return value.like(map(self.pick, value.items.values), value.born)
        if value is not ABSENT and (
            isinstance(value, (Plain, Unknown, Either)) or type(value) is Tensor
        ):
            value = self.label(value)
            return self.derive(value.changed(), "one of", self._current(), value)
        return value

    def is_a(self, role: Role) -> None:
        self._current().role = role

    def _version(self, cell: Hashable) -> Term:
        version = None if self._is_loading else self._versions.slots.get(cell)
        return (version.term if version else None) or Term("as at first")

    def reads(self, cells: Iterable[Shared]) -> None:
        for cell in cells:
            self.log.reads.add(cell)
            self._current().reads.setdefault(cell, self._version(cell))

    def writes(self, cells: Iterable[Shared]) -> None:
        if self._is_loading:
            return
        term = self._current()
        if term.role is not Role.OPAQUE:
            term.role = Role.EFFECT
        for cell in cells:
            term.writes += (cell,)
            if term.role is Role.EFFECT:
                self.log.writes.add(cell)
            self._heap.write(self._versions, cell, Value().changed(term=term))

    def changes(self, data: Plain) -> None:
        for source in data.sources:
            if isinstance(source, Plain):
                write = Term.of("write", self._current(), self._version(source))
                self._placed(write, self._steps[-1].site)
                self._heap.write(self._versions, source, Value().changed(term=write))

    def is_fresh(self, data: Value) -> None:
        if _is_mutable_data(self.label(data)):
            data.sources = frozenset([data])

    def fails(self, reason: str) -> None:
        if not self._is_loading:
            self.log.failures.append(reason)

    def doubts(self, reason: str) -> None:
        if not self._is_loading:
            self.log.doubts.append(reason)

    def gap(self, reason: str) -> None:
        self.log.gaps.append(reason)


def _is_mutable_data(value: Value) -> bool:
    return isinstance(value, Unknown) or (
        isinstance(value, Plain) and value.kind in ("array", "data")
    )


def _sources(value: Value) -> frozenset[Value]:
    """The mutable things that a result may be part of, if it was computed from a value."""
    if isinstance(value, Either):
        return value.sources.union(*map(_sources, options_of(value)))
    if isinstance(value, (Seq, Map)):
        held = value.items.values if isinstance(value, Seq) else value.slots.values()
        inner = (
            frozenset([each]) if isinstance(each, (Holder, Variable)) else each.sources
            for each in held
        )
        return value.sources.union(*inner)
    if isinstance(value, Variable):
        return frozenset([value])
    if isinstance(value, Symbol) and not value.is_steady:
        return frozenset([UNKNOWN])
    return value.sources
