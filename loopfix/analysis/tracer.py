"""The state of one trace: its context, heap, budget and events."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum, auto

import libcst as cst

from loopfix.analysis.context import Activation, Context, Frame
from loopfix.analysis.events import Event, Trace, VariableMade
from loopfix.analysis.heap import Changes, Heap, join
from loopfix.analysis.values import (
    ABSENT,
    UNKNOWN,
    Class,
    Function,
    Holder,
    Lazy,
    Scope,
    Value,
)
from loopfix.core.findings import Mode, Options
from loopfix.facts.dialect import Dialect
from loopfix.source.chunk import Site, chunk_of
from loopfix.source.document import Source
from loopfix.source.imports import Resolver

# Expressions evaluated before calls are no longer entered, per function traced or per loop.
STEPS_PER_FUNCTION = 3_000
STEPS_PER_LOOP = 10_000


class Flow(Enum):
    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()
    RAISE = auto()


class Tracer:
    def __init__(self, entry: Source, resolver: Resolver, options: Options, dialect: Dialect):
        self.entry = entry
        self.resolver = resolver
        self.options = options
        self.dialect = dialect
        self.trace = Trace(dialect)
        self.heap = Heap()
        self.ctx = Context(Activation(Scope(None, 0), chunk_of(entry, 0, 0)))
        self.now = 1
        self.root_started = 0
        self.steps_left = STEPS_PER_FUNCTION
        self.idle_calls: Counter[Hashable] = Counter()
        self._visits: Counter[cst.CSTNode] = Counter()
        self.loading = False
        self.modules: dict[str, Scope] = {}
        self.leads_to_loop: set[str] = set()
        self.defined: list[Function] = []
        self.entered: set[cst.CSTNode] = set()
        self.entered_items: set[int] = set()  # of the entry file, by offset
        self.runs_eagerly: set[cst.CSTNode] = set()
        self.constructed: set[Class] = set()
        self.opened: set[cst.CSTNode] = set()
        self.known_frames: set[cst.CSTNode] = set()  # traced already, with better callers
        self.remade: set[tuple[object, ...]] = set()
        # The default graph's collections, variable names and finalization.
        self.graph_state = Holder(0)

    def tick(self) -> int:
        """A birth time. What a module makes on import is older than everything else."""
        self.now += 1
        return 0 if self.loading else self.now

    def site(self, node: cst.CSTNode) -> Site:
        return Site(self.ctx.activation.chunk, node)

    @property
    def mode(self) -> Mode:
        ctx = self.ctx
        if self.options.mode != "auto":
            return self.options.mode
        if ctx.traced and ctx.traced.kind == "function":
            return "function"
        if ctx.graph or self.dialect.graph:
            return "graph"
        return "function" if ctx.traced else "eager"

    @property
    def frame(self) -> Frame | None:
        """The frame that new ops belong to."""
        return None if self.ctx.lifted else self.ctx.frame

    @property
    def builds_graph(self) -> bool:
        if self.mode != "function":
            return self.mode == "graph"
        return not self.ctx.lifted and bool(self.ctx.traced or self.ctx.frame)

    def emit(self, event: Event) -> None:
        if not self.loading and not self.ctx.replay:
            self.trace.events.append(event)

    def stop(self, site: Site, reason: str) -> None:
        if self.ctx.frame and not self.ctx.replay:
            self.trace.stops.append((site, reason))

    @contextmanager
    def within(self, ctx: Context) -> Iterator[None]:
        saved, self.ctx = self.ctx, ctx
        try:
            yield
        finally:
            self.ctx = saved

    @contextmanager
    def budget(self, steps: int) -> Iterator[None]:
        """Give a block steps of its own. A share counts outside too, to bound the whole."""
        saved, self.steps_left = self.steps_left, steps
        try:
            yield
        finally:
            self.steps_left = saved - (steps - self.steps_left) // 10

    def budget_for(self, site: Site) -> AbstractContextManager[None]:
        """A loop or trace has steps of its own when first met, and whenever a script runs it."""
        self._visits[site.node] += not self.ctx.replay
        is_outermost = not any(frame.is_loop for frame in self.ctx.frames())
        is_funded = self._visits[site.node] <= 1 or (is_outermost and not self.ctx.assumed)
        return self.budget(STEPS_PER_LOOP) if is_funded else nullcontext()

    @contextmanager
    def and_undo(self) -> Iterator[None]:
        started = self.now + 1
        with self.heap.watch() as before:
            try:
                yield
            finally:
                self.heap.undo(before, started)

    def force(self, value: Value) -> Value:
        if not isinstance(value, Lazy):
            return value
        if compute := value.compute:
            value.compute = None  # so that a cycle ends in an unknown value
            with self.importing():
                value.value = compute()
        return value.value

    @contextmanager
    def importing(self) -> Iterator[None]:
        saved, self.loading = self.loading, True
        try:
            with self.heap.for_good(), self.budget(STEPS_PER_FUNCTION // 4):
                yield
        finally:
            self.loading = saved

    def check_repeats(self, first_event: int, run: Callable[[], object]) -> None:
        """Run code a second time, as TensorFlow would, and note the variables made again."""
        made = [e for e in self.trace.events[first_event:] if isinstance(e, VariableMade)]
        if not made or self.ctx.replay:
            return
        self.remade = set()
        with self.and_undo(), self.within(self.ctx._replace(replay=True)):
            run()
        for event in made:
            event.repeats |= event.ctx.route(event.site) in self.remade

    def fork(
        self, branches: Sequence[Callable[[], Flow]], ctx: Context, *, all_run: bool = False
    ) -> list[Flow]:
        """Trace each branch from the present state, and leave the join of their outcomes."""
        outcomes: list[tuple[Flow, Changes]] = []
        for branch in branches:
            started = self.now + 1
            with self.heap.watch() as before, self.within(ctx):
                flow = branch()
                outcomes.append((flow, self.heap.undo(before, started)))
        survivors = [each for each in outcomes if each[0] is not Flow.RAISE] or outcomes
        continuing = [each for each in survivors if each[0] is not Flow.RETURN] or survivors
        for slot in dict.fromkeys(slot for _, changes in survivors for slot in changes):
            holder, key = slot
            current = holder.slots.get(key, ABSENT)
            relevant = continuing if holder is ctx.activation.scope else survivors
            values = [changes.get(slot, current) for _, changes in relevant]
            if all(value is ABSENT for value in values):
                # A closure that a branch returned still needs that branch's locals.
                values = [changes[slot] for _, changes in survivors if slot in changes]
            self.heap.write(holder, key, join([*map(self.force, values)], all_run=all_run))
        return [flow for flow, _ in outcomes]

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
