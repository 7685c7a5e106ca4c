"""Where the trace is: in which calls, frames, conditions and scopes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from loopfix.analysis.values import (
    NO_MARKS,
    UNKNOWN,
    Function,
    Handle,
    Holder,
    Mark,
    Marks,
    Scope,
    Value,
)
from loopfix.core.findings import Mode
from loopfix.source.chunk import Chunk, Site

if TYPE_CHECKING:
    from loopfix.analysis.arguments import Arguments
    from loopfix.analysis.events import Store
    from loopfix.analysis.heap import Slot


@dataclass(eq=False)
class Activation:
    """One run of a function, or of a module's or class's top level."""

    scope: Scope
    chunk: Chunk
    function: Function | None = None
    caller: Activation | None = None
    site: Site | None = None  # of the call, in the caller
    receiver: Value | None = None  # its first argument
    depth: int = 0
    called_in: Context | None = None
    returns: list[tuple[Site, Value]] = field(default_factory=list)
    yields: list[tuple[Context, Value]] = field(default_factory=list)
    identity: list[object] = field(default_factory=list)
    stops_at_yield: bool = False
    result: Value = UNKNOWN
    has_effects: bool = False  # it wrote to older state, or called something unseen

    def chain(self) -> Iterator[Activation]:
        """This activation and its callers, innermost first."""
        current: Activation | None = self
        while current:
            yield current
            current = current.caller


class Condition(NamedTuple):
    """A reason why the code being traced might not run, or not as it appears to."""

    # "test": undecided; "probe": a test of a tensor's type or of the mode; "try": errors are
    # caught; "expected": they are asserted; "wrapper": under an unknown decorator or manager.
    kind: str
    site: Site


class FrameMark(Mark):
    """How a value relates to a frame: "inside", "varies", "maybe" (varies) or "shape"."""

    def __init__(self, frame: Frame, kind: str) -> None:
        super().__init__()
        self.frame = frame
        self.kind = kind


class StateMark(Mark):
    """Python state read, or a draw made, while a frame was traced."""

    def __init__(self, site: Site, ctx: Context, mode: Mode) -> None:
        super().__init__()
        self.site = site
        self.ctx = ctx
        self.mode = mode
        self.blurred = None


class Frame:
    """One traced body of a graph loop or branch."""

    def __init__(self, api: str, site: Site, ctx: Context, mode: Mode, born: int) -> None:
        self.api = api  # a canonical name, or "for" or "while" under AutoGraph
        self.site = site
        self.ctx = ctx
        self.mode = mode
        self.born = born
        self.parent = None if ctx.lifted else ctx.frame
        self.is_loop = True
        self.is_open = True
        self.inside = FrameMark(self, "inside")
        self.varies = FrameMark(self, "varies")
        self.maybe = FrameMark(self, "maybe")
        self.shape = FrameMark(self, "shape")
        self.inside.blurred = None
        self.varies.blurred = self.shape.blurred = self.maybe
        self.own_marks = frozenset([self.inside, self.varies, self.maybe, self.shape])
        self.args: Arguments | None = None
        self.bodies: list[Activation] = []
        self.carried: list[Value] = []
        self.result: Value = UNKNOWN
        self.reads: dict[Slot, tuple[StateMark, Value]] = {}
        self.writes: dict[Slot, Store] = {}
        self.stores: dict[tuple[Holder, Value], Store] = {}
        self.draws: list[StateMark] = []
        self.effects: Marks = NO_MARKS
        self.relaxes_shapes = False

    @property
    def is_autograph(self) -> bool:
        return self.api in ("for", "while")

    def chain(self) -> Iterator[Frame]:
        """This frame and those around it, innermost first."""
        current: Frame | None = self
        while current:
            yield current
            current = current.parent


@dataclass(eq=False)
class Traced:
    """One trace of a "function", a "dataset" function, a "keras" method or an "estimator" hook."""

    kind: str
    site: Site
    ctx: Context
    born: int
    certain: bool = True  # false for a Keras method that may only ever be called eagerly
    has_session: bool = False
    draws: list[StateMark] = field(default_factory=list)

    @property
    def tracer(self) -> str:
        """What traces it, for a message."""
        names = {"function": "a tf.function", "dataset": "a Dataset", "estimator": "an Estimator"}
        return names.get(self.kind, "Keras" if self.kind == "keras" else self.kind)


class PythonLoop(Mark):
    """A `for` or `while` that Python runs. As a mark: the value changes from pass to pass."""

    def __init__(self, site: Site, ctx: Context, born: int) -> None:
        super().__init__()
        self.site = site
        self.ctx = ctx
        self.born = born
        self.count: int | None = None
        self.is_counted = False  # over a range, or a `while`
        self.runs: list[Site] = []
        self.runs_prebuilt = False
        self.builds_ops = False
        self.adds_to_collections = False
        self.differs = False  # each pass has a graph, variables or tensors of its own
        self.first_pass = True


@dataclass(eq=False)
class VariableScope(Value):
    path: str | None  # None if not known
    state: Holder  # its slot "reuse" can change after the scope is entered
    partitioned: bool = False


class Context(NamedTuple):
    activation: Activation
    frame: Frame | None = None
    traced: Traced | None = None
    graph: Handle | None = None  # set by `as_default()`
    lifted: bool = False  # by `init_scope` or its like
    converted: bool | None = False  # by AutoGraph; None if that depends on the version
    conditions: tuple[Condition, ...] = ()
    managers: tuple[str, ...] = ()  # the `with` blocks that affect where ops go
    name_scopes: tuple[str, ...] = ()
    loops: tuple[PythonLoop, ...] = ()
    variable_scope: VariableScope | None = None
    replay: bool = False  # tracing again, to see what happens a second time
    assumed: bool = False  # no caller of the outermost function is in sight

    def under(self, kind: str, site: Site) -> Context:
        return self._replace(conditions=(*self.conditions, Condition(kind, site)))

    def is_under(self, *kinds: str) -> bool:
        return any(condition.kind in kinds for condition in self.conditions)

    def frames(self) -> list[Frame]:
        return list(self.frame.chain()) if self.frame else []

    def conditions_since(self, earlier: Context) -> set[str]:
        return {condition.kind for condition in self.conditions[len(earlier.conditions) :]}

    def calls_since(self, earlier: Context) -> list[Activation]:
        """The calls entered since an earlier context, outermost first."""
        depth = earlier.activation.depth
        return [call for call in self.activation.chain() if call.depth > depth][::-1]

    def route(self, site: Site) -> tuple[object, ...]:
        """What tells this visit of a site from a visit by another way."""
        # A second trace that is less sure of its tests than the first proves nothing.
        return (
            site.node,
            len(self.conditions),
            *(call.site.node for call in self.activation.chain() if call.site),
        )
