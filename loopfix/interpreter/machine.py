"""The state of one trace, and all that the interpreter asks of the library that it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum, auto

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import (
    Activation,
    Block,
    BlockKind,
    Changes,
    Condition,
    ConditionKind,
    Context,
    PythonLoop,
    Write,
)
from loopfix.facts.events import How, Misuse, PythonNeed, Trace, Use
from loopfix.facts.marks import RANDOM
from loopfix.facts.terms import CHOICE, Term
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Class,
    Const,
    Either,
    Function,
    Holder,
    Instance,
    Items,
    Lazy,
    Module,
    Plain,
    Scope,
    Value,
    Variable,
)
from loopfix.interpreter.heap import Heap, Written, join, present
from loopfix.interpreter.recorder import LogRecorder, Recorder
from loopfix.source.chunk import chunk_of
from loopfix.source.document import Source
from loopfix.source.imports import Resolver

# Expressions evaluated before calls are no longer entered.
STEPS_PER_FUNCTION = 3_000
_DATA = (Const, Plain)

Fill = Callable[[Class], None]  # binds the members of a class whose header is parsed alone


class Flow(IntEnum):
    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()
    RAISE = auto()


class Language(ABC):
    """Python's own recursion, which the interpreter's modules reach through the machine."""

    @abstractmethod
    def evaluate(self, node: cst.CSTNode) -> Value: ...
    @abstractmethod
    def run(self, block: Sequence[cst.CSTNode]) -> Flow: ...
    @abstractmethod
    def assign(self, target: cst.CSTNode, value: Value) -> None: ...
    @abstractmethod
    def call(self, callee: Value, args: Arguments) -> Value: ...
    @abstractmethod
    def define(self, node: cst.FunctionDef | cst.ClassDef, fill: Fill | None = None) -> Value: ...
    @abstractmethod
    def load(self, module: Module) -> Scope | None: ...


class Library(ABC):
    """What a library adds to Python. None means that it has nothing to say."""

    @abstractmethod
    def symbol(self, path: str) -> Value: ...
    @abstractmethod
    def unbound_name(self, name: str, stars: Sequence[Value]) -> Value | None: ...
    @abstractmethod
    def acts_on_import(self, path: str) -> bool:
        """Whether a module may change the library's settings as it is imported."""

    @abstractmethod
    def call_library(self, callee: Value, args: Arguments) -> Value | None: ...
    @abstractmethod
    def call_implicitly(self, callee: Value, args: Arguments) -> Value:
        """A call that Python makes itself: of a constructor, or of a property."""

    @abstractmethod
    def new_object(self, cls: Class, args: Arguments) -> Value | None: ...
    @abstractmethod
    def constructed(self, instance: Instance, args: Arguments) -> None: ...
    @abstractmethod
    def refusal(self, function: Function, args: Arguments) -> str:
        """Why a function is not worth entering, or the empty string."""

    @abstractmethod
    def entering(self, activation: Activation, run: Callable[[], None]) -> None: ...
    @abstractmethod
    def lost_sight(self, site: Site, reason: str, callee: Value) -> None: ...
    @abstractmethod
    def attribute(self, base: Value, name: str, site: Site) -> Value | None: ...
    @abstractmethod
    def item(self, base: Value, parts: list[Value], site: Site) -> Value | None: ...
    @abstractmethod
    def items(self, value: Value) -> Items | None: ...
    @abstractmethod
    def operator(self, name: str, operands: list[Value], site: Site) -> Value | None: ...
    @abstractmethod
    def typed(self, result: Plain, operation: str, operands: list[Value]) -> Plain:
        """The result of an operation on plain data, with its type."""

    @abstractmethod
    def misfit(self, use: Misuse, value: Value, site: Site, count: int = 0) -> None:
        """An operation fails on a value of this form. `count`: the names that it is unpacked to."""

    @abstractmethod
    def compared(self, name: str, left: Value, right: Value, site: Site) -> Value | None: ...
    @abstractmethod
    def needs_value(self, need: PythonNeed, value: Value, site: Site, operand: Site) -> bool:
        """Python looks into a value. True if the library stands in, and traces every branch."""

    @abstractmethod
    def staged(self, name: str, operands: list[Value], site: Site) -> Value:
        """The result of `not`, `and` or a conditional, where the library stood in."""

    @abstractmethod
    def staged_loop(self, node: cst.For | cst.While, subject: Value) -> Flow | None: ...
    @abstractmethod
    def staged_if(self, node: cst.If, test: Value, arms: list[Callable[[], Flow]]) -> Flow: ...

    @abstractmethod
    def exits(self, node: cst.Break | cst.Return | cst.Raise) -> None: ...

    @abstractmethod
    def asserted(self, site: Site) -> None:
        """An `assert` has a test for which the library stood in."""

    @abstractmethod
    def tested_again(self, loop: PythonLoop, node: cst.While, test: Value) -> None:
        """The test of a `while`, which held at first, after a pass."""

    @abstractmethod
    def looping(self, loop: PythonLoop, run: Callable[[], Flow]) -> Flow: ...

    @abstractmethod
    def recursed(self, running: Activation, site: Site) -> None: ...

    @abstractmethod
    def updated(self, node: cst.AugAssign, old: Value) -> None: ...

    @abstractmethod
    def read_unbound(self, name: str, site: Site) -> None: ...

    @abstractmethod
    def captured(self, holder: Holder, key: Hashable, value: Value, site: Site) -> None:
        """A function that the library traces reads a name of a scope around it."""

    @abstractmethod
    def repeats_surely(self) -> bool:
        """Whether a `while` with an undecided test is taken for a loop, and not for a guard."""

    @abstractmethod
    def enter_block(self, manager: Value, site: Site) -> tuple[Context, Value] | None: ...
    @abstractmethod
    def discarded(self, value: Value, node: cst.CSTNode, is_unread: Callable[[], bool]) -> None: ...
    @abstractmethod
    def stored(self, holder: Holder, key: Hashable, added: Value, site: Site) -> None: ...
    @abstractmethod
    def attribute_set(self, base: Value, name: str) -> None: ...
    @abstractmethod
    def loaded(self, holder: Holder, key: Hashable, value: Value, site: Site) -> Value: ...
    @abstractmethod
    def consumed(self, source: Holder, value: Value, site: Site) -> Value: ...


class _Within:
    """A class, as a generator would cost three times as much on each call and branch."""

    __slots__ = ("_other", "_t")

    def __init__(self, t: Machine, ctx: Context) -> None:
        self._t, self._other = t, ctx

    def __enter__(self) -> None:
        self._t.ctx, self._other = self._other, self._t.ctx

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._t.ctx = self._other


class Machine(Language, Library):
    def __init__(self, entry: Source, resolver: Resolver, trace: Trace, *, proving: bool) -> None:
        self.entry = entry
        self.resolver = resolver
        self.trace = trace
        self.heap = Heap(lambda: self.now)
        self.ctx = Context(Activation(Scope(None, 0), chunk_of(entry, 0, 0)))
        self.now = 1
        self.steps_left = STEPS_PER_FUNCTION
        self.loading = False
        self.imports_late = False  # after code that a fix may move something to
        self.modules: dict[str, Scope] = {}
        self.wanted: set[str] = set()  # the definitions whose use leads to something of note
        self.patched = Holder(0)  # what the program has put in place of a library's names
        self.defined: list[Function] = []
        # The functions that unseen code can call, by name in their module, or with their object.
        self.escaped: dict[tuple[Function, Instance | None], None] = {}
        self.escaped_names: set[tuple[Scope, str]] = set()
        self.instances: list[Instance] = []  # only in a proof
        self.notes = Recorder()
        self.recorder: LogRecorder | None = None
        if proving:
            self.notes = self.recorder = LogRecorder(self.heap, lambda: (self.ctx, self.loading))
            self.recorder.log.uses = trace.uses

    def tick(self) -> int:
        """A birth time. What a module makes on import is older than everything else."""
        self.now += 1
        return 0 if self.loading else self.now

    def site(self, node: cst.CSTNode) -> Site:
        return tuple.__new__(Site, (self.ctx.activation.chunk, node))  # at half the cost of `Site`

    def under(self, kind: ConditionKind, site: Site, subject: Value | None = None) -> Context:
        """The present context, for code that depends on a value or on the current step."""
        is_chance = subject is not None and RANDOM in subject.marks
        condition = Condition(kind, site, self.notes.term(subject), 0, is_chance)
        return self.ctx.with_conditions((*self.ctx.conditions, condition))

    def in_block(self, ctx: Context, kind: BlockKind, name: str, term: Term | None) -> Context:
        return ctx._replace(blocks=(*ctx.blocks, Block(kind, name, term)))

    def use(
        self,
        value: Value,
        how: How,
        site: Site,
        detail: Term | None = None,
        holder: Holder | None = None,
    ) -> None:
        self.trace.uses.setdefault(value, []).append(Use(how, site, self.ctx, detail, holder))

    def has_effect(self, since: int = -1) -> None:
        """The running calls that are younger than a moment do more than compute a result."""
        activation: Activation | None = self.ctx.activation
        while activation and activation.scope.born > since:
            activation.changes_state |= since >= 0
            activation.has_effects, activation = True, activation.caller

    def store(
        self, holder: Holder, key: Hashable, value: Value, site: Site, added: Value | None = None
    ) -> None:
        """The program writes to a slot. `added` is the new part of the value, if not all is."""
        for loop in self.ctx.loops:
            if holder.born <= loop.born and not self.ctx.traced and isinstance(value, _DATA):
                write = Write(self.ctx, holder.slots.get(key), value)
                loop.writes.setdefault((holder, key), {}).setdefault(site, write)
        old = holder.slots.get(key) if self.recorder else None
        if isinstance(old, Variable) and not isinstance(value, Variable):
            self.use(old, How.REPLACED, site, holder=holder)
        self.heap.write(holder, key, value)
        if holder is not self.ctx.activation.scope:
            self.has_effect(holder.born)
        self.stored(holder, key, added or value, site)

    def within(self, ctx: Context) -> _Within:
        return _Within(self, ctx)

    @contextmanager
    def budget(self, steps: int) -> Iterator[None]:
        """Give a block steps of its own. A share counts outside too, to bound the whole."""
        saved, self.steps_left = self.steps_left, steps
        try:
            yield
        finally:
            self.steps_left = saved - (steps - self.steps_left) // 10

    @contextmanager
    def and_undo(self) -> Iterator[None]:
        heap = self.heap
        exposure = set(heap.exposed), dict(heap.stale)
        with heap.watch() as before:
            try:
                yield
            finally:
                heap.undo(before)
                heap.exposed, heap.stale = exposure

    def force(self, value: Value) -> Value:
        if not isinstance(value, Lazy):
            return value
        if compute := value.compute:
            value.compute = None  # so that a cycle ends in an unknown value
            with self.importing():
                value.value = compute()
                if value.then:
                    value.then(value.value)
        return value.value

    def read_slot(self, holder: Holder, name: str) -> Value:
        value = holder.slots[name]
        if type(value) is Lazy:
            value = self.force(value)
        if type(value) is not Either:
            return UNKNOWN if value is ABSENT else value
        if ABSENT in value.options:
            self.notes.doubts(f"`{name}` might not be set where it is read")
        return present(value)

    @contextmanager
    def importing(self) -> Iterator[None]:
        saved, self.loading = self.loading, True
        try:
            with (
                self.heap.for_good(),
                self.budget(STEPS_PER_FUNCTION // 4),
                self.notes.step("import", Site(self.ctx.activation.chunk, None)),
            ):
                yield
        finally:
            self.loading = saved

    def fork(
        self, branches: Sequence[Callable[[], Flow]], ctx: Context, *, all_run: bool = False
    ) -> list[Flow]:
        """Trace each branch from the present state, and leave the join of their outcomes."""
        outcomes: list[tuple[Flow, Changes]] = []
        for number, branch in enumerate(branches):
            with self.heap.watch() as before, self.within(self._on_branch(ctx, number)):
                flow = branch()
                outcomes.append((flow, self.heap.undo(before)))
        survivors = [each for each in outcomes if each[0] is not Flow.RAISE] or outcomes
        continuing = [each for each in survivors if each[0] is not Flow.RETURN] or survivors
        reason = ctx.conditions[-1].term if ctx is not self.ctx else None
        for slot in {slot: None for _, changes in survivors for slot in changes}:
            holder, key = slot
            current = holder.slots.get(key, ABSENT)
            relevant = continuing if holder is ctx.activation.scope else survivors
            values = [changes.get(slot, current) for _, changes in relevant]
            if values.count(ABSENT) == len(values):
                # A closure that a branch returned still needs that branch's locals.
                values = [changes[slot] for _, changes in survivors if slot in changes]
            self.heap.write(holder, key, self.one_of(values, reason, all_run=all_run))
        return [flow for flow, _ in outcomes]

    def _on_branch(self, ctx: Context, number: int) -> Context:
        last = ctx.conditions[-1] if ctx.conditions and ctx is not self.ctx else None
        if not last or not (number or last.term):
            return ctx
        term = last.term and Term.of(f"branch {number}", last.term)
        taken = Condition(last.kind, last.site, term, number, last.is_chance)
        return ctx.with_conditions((*ctx.conditions[:-1], taken))

    def one_of(
        self, values: Sequence[Value], *reasons: Term | None, all_run: bool = False
    ) -> Value:
        """Their join, in a proof with what decides among them."""
        if len(values) == 1:
            return self.force(values[0])
        if Lazy in map(type, values):
            values = [*map(self.force, values)]
        value = join(values, all_run=all_run)
        if self.recorder and not value.term and value not in values:
            return self.notes.derive(value, CHOICE, Term.of("if", *filter(None, reasons)), *values)
        return value

    def choose(
        self, options: Sequence[Callable[[], Value]], ctx: Context, *, all_run: bool = False
    ) -> Value:
        """`fork` for expressions."""
        results: list[Value] = []

        def branch(option: Callable[[], Value]) -> Callable[[], Flow]:
            def run() -> Flow:
                results.append(option())
                return Flow.NEXT

            return run

        self.fork([branch(option) for option in options], ctx, all_run=all_run)
        return join(results) if results else UNKNOWN

    def interrupted(self, written: Written) -> None:
        """After an error that may have come at any point of an attempt."""
        for (holder, key), values in written.items():
            self.heap.write(holder, key, self.one_of([*values], self.notes.term()))

    def rejoin(self, exits: list[Changes], older_than: int, *more: Term | None) -> None:
        """Where paths that left early meet the rest: what was written since may not have been."""
        if not exits:
            return
        reasons = [*(condition.term for condition in self.ctx.conditions), *more]
        for trail in exits:
            self.heap.close_trail(trail)
        for trail in exits:
            for (holder, key), old in list(trail.items()):
                if holder.born < older_than:
                    both = [old, holder.slots.get(key, ABSENT)]
                    self.heap.write(holder, key, self.one_of(both, *reasons))
        exits.clear()
