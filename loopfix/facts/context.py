"""Where the trace is: in which calls, frames, conditions and scopes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from loopfix.core.findings import Mode
from loopfix.core.sites import Parsed, Site
from loopfix.facts.marks import NO_MARKS, Mark, Marks
from loopfix.facts.values import (
    UNKNOWN,
    Const,
    Function,
    Handle,
    Holder,
    Instance,
    Scope,
    Tensor,
    Value,
)

if TYPE_CHECKING:
    from loopfix.facts.arguments import Arguments
    from loopfix.facts.events import Store
    from loopfix.facts.terms import Term

Slot = tuple[Holder, Hashable]
Changes = dict[Slot, Value]
# "test": undecided; "rare": so too, but true on one pass at most; "probe": a test of a tensor's
# type or of the mode; "try": errors are caught; "expected": they are asserted; "wrapper": under
# an unknown decorator or manager.
ConditionKind = Literal["test", "rare", "probe", "try", "expected", "wrapper"]
# What a `with` block decides: "placement" of all ops, the scope of "variables", a "tape"'s record.
BlockKind = Literal["placement", "variables", "tape"]
Relation = Literal["inside", "varies", "maybe", "shape"]  # "maybe": it may vary
TracedKind = Literal[
    "function", "dataset", "keras", "estimator", "graph", "vectorized_map", "unseen"
]


@dataclass(eq=False)
class Activation:
    """One run of a function, or of a module's or class's top level."""

    scope: Scope
    chunk: Parsed
    function: Function | None = None
    caller: Activation | None = None
    site: Site | None = None  # of the call, in the caller
    receiver: Value | None = None  # its first argument
    depth: int = 0
    called_in: Context | None = None
    returns: list[tuple[Site, Value]] = field(default_factory=list)
    yields: list[tuple[Context, Value]] = field(default_factory=list)
    given: list[Value] = field(default_factory=list)  # its arguments by position
    identity: list[object] = field(default_factory=list)
    nones: dict[str, Site] = field(default_factory=dict)  # where each name was last set to None
    has_python_test: bool = False
    returns_on_tensor: bool = False  # a tensor decides among its returns
    stops_at_yield: bool = False
    result: Value = UNKNOWN
    has_effects: bool = False  # it wrote to older state, or called something unseen
    changes_state = False  # it surely did the former
    # For each `return` that may have been taken: the earlier value of what was written since.
    exits: list[Changes] = field(default_factory=list)
    reasons: list[Term | None] = field(default_factory=list)  # what decides among its returns

    def chain(self) -> Iterator[Activation]:
        """This activation and its callers, innermost first."""
        current: Activation | None = self
        while current:
            yield current
            current = current.caller


class Condition(NamedTuple):
    """A reason why the code being traced might not run, or not as it appears to."""

    kind: ConditionKind
    site: Site
    term: Term | None = None
    arm: int = 0  # which way the test went
    is_chance: bool = False  # a random draw decides it


class Block(NamedTuple):
    kind: BlockKind
    name: str
    term: Term | None = None


class FrameMark(Mark):
    """How a value relates to a frame."""

    def __init__(self, frame: Frame, kind: Relation) -> None:
        super().__init__()
        self.frame = frame
        self.kind: Relation = kind


class StateMark(Mark):
    """Python state read, or a draw made, while a frame was traced."""

    def __init__(self, site: Site, ctx: Context, mode: Mode) -> None:
        super().__init__()
        self.site = site
        self.ctx = ctx
        self.mode = mode
        self.blurred = None
        self.settled: list[Value] = []  # what a call made of it, and would make of that again


class Region:
    """Code whose Python runs once to build a graph of its own, and the older state that it uses."""

    def __init__(self, site: Site, ctx: Context, born: int) -> None:
        self.site = site
        self.ctx = ctx
        self.born = born
        self.reads: dict[Slot, tuple[StateMark, Value]] = {}
        self.writes: dict[Slot, Store] = {}
        self.stores: dict[tuple[Holder, Value], Store] = {}
        self.emptied: set[Holder] = set()
        self.draws: list[StateMark] = []
        self.effects: Marks = NO_MARKS


class TensorIf(Region):
    """An `if` on a tensor, of which AutoGraph traces both branches."""

    def __init__(self, site: Site, ctx: Context, born: int) -> None:
        super().__init__(site, ctx, born)
        self.appends: list[Store] = []  # of older tensors, to older lists


class Frame(Region):
    """One traced body of a graph loop or branch."""

    def __init__(self, api: str, site: Site, ctx: Context, mode: Mode, born: int) -> None:
        super().__init__(site, ctx, born)
        self.api = api  # a canonical name, or "for" or "while" under AutoGraph
        self.mode = mode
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
        self.returned: Value | None = None  # by a `while_loop`, to its caller
        self.over: Literal["tensors", "dataset", "iterator"] = "tensors"
        self.condition: Value | None = None  # its test, or what it iterates over
        self.options: Arguments | None = None  # of its `set_loop_options`
        self.may_end_early = False
        self.has_short_batch = False  # the last batch of its dataset is surely smaller
        self.may_set_shapes = False  # in place, on tensors that the trace cannot name
        self.unset: dict[str, list[Site]] = {}  # what AutoGraph has no start for, and its updates
        self.zero_starts: dict[str, Tensor] = {}  # of those that nothing tests, their next values
        self.term: Term | None = None
        self.test: Term | None = None  # what the loop goes on for: its condition, or its sequence

    @property
    def is_autograph(self) -> bool:
        return self.api in ("for", "while")

    def chain(self) -> Iterator[Frame]:
        """This frame and those around it, innermost first."""
        current: Frame | None = self
        while current:
            yield current
            current = current.parent


class Traced(Region):
    """One trace of a whole function. An "unseen" one stands for callers that are out of sight."""

    def __init__(
        self, kind: TracedKind, site: Site, ctx: Context, born: int, certain: bool = True
    ) -> None:
        super().__init__(site, ctx, born)
        self.kind: TracedKind = kind
        self.certain = certain  # false for a Keras method that may only ever be called eagerly
        self.has_session = False
        self.is_step = False  # Keras runs it on batch after batch
        self.wrapper: Holder | None = None  # stands for one `tf.function`, with its own variables
        self.is_compiled = False  # XLA may compile some of it
        self.compared: set[Value] = set()  # what its Python compares
        self.needs_python: Marks = NO_MARKS  # of the values that must be Python's
        self.captured: dict[Slot, tuple[Site, Value]] = {}  # the numbers and objects that it holds

    @property
    def tracer(self) -> str:
        """What traces it, for a message."""
        names = {"function": "a tf.function", "dataset": "a Dataset", "estimator": "an Estimator"}
        return {**names, "keras": "Keras", "graph": "wrap_function"}.get(self.kind, self.kind)


class Write(NamedTuple):
    ctx: Context
    old: Value | None
    new: Value

    def is_step(self, site: Site) -> bool:
        """Whether arithmetic has moved the old value on."""
        is_kept = isinstance(self.old, Const) and self.old.value == getattr(self.new, "value", None)
        return site.is_stepped and self.old is not self.new and not is_kept


class PythonLoop(Mark):
    """A `for` or `while` that Python runs. As a mark: the value changes from pass to pass."""

    def __init__(self, site: Site, ctx: Context, born: int) -> None:
        super().__init__()
        self.site = site
        self.ctx = ctx
        self.born = born
        self.count: int | None = None
        self.steps: int | None = None  # how many evenly spaced numbers it runs over
        self.rows: int | None = None  # of the array or the range that it runs over
        self.is_counted = False  # over a range, or a `while`
        self.is_to_length = False  # its header subtracts a length, or starts from one
        self.is_spelled_out = False  # its count is written in its header, and is no setting
        self.is_over_data = False  # over the rows of a tensor, or over a dataset
        self.is_over_dataset = False
        self.is_surely_python = False  # what it runs over cannot be a tensor or a dataset
        self.is_summed_up = False  # a few passes stand for all
        self.may_be_empty = False
        self.is_over_weights = False
        self.term: Term | None = None  # of what decides its passes, unless they are known
        self.exits: list[Changes] = []  # as an activation's, for `break` and `continue`
        self.last_arms: set[tuple[Site, int]] = set()  # the branches that surely end it
        self.runs: list[Site] = []
        self.runs_prebuilt = False
        self.builds_ops = False
        self.names_variables = False  # with `get_variable`, and without reusing them
        self.has_period = False  # its first pass has left out what is done every so often
        self.makes_functions = False
        self.remade: set[Site] = set()  # the `tf.function`s that a later pass surely makes too
        self.rebinds: set[Slot] = set()  # the names that its own statements bind on every pass
        self.counter = Mark()  # of what is computed from the number of the pass
        self.counter.blurred = None
        # Where a pass gives older state a number or an array, outside any trace.
        self.writes: dict[Slot, dict[Site, Write]] = {}
        self.adds_variables = False  # to the graph's collections
        self.differs = False  # each pass has a graph, variables or tensors of its own
        self.makes_state = False  # each pass has a graph or variables of its own
        self.may_reset_graph = False
        self.session: Site | None = None  # the one that each pass opens for the default graph
        self.decided: set[Site] = set()  # its own tests that the first pass could answer
        self.has_tests = False  # what its first pass does may not be what the others do
        self.first_pass = True

    def only_write(self, slot: Slot) -> tuple[Site, Write] | None:
        """Where its passes set a slot, if that is one place. A second may undo the first."""
        writes = self.writes.get(slot, {})
        return next(iter(writes.items())) if len(writes) == 1 else None


@dataclass(eq=False)
class VariableScope(Value):
    path: str | None  # None if not known
    state: Holder  # its slot "reuse" can change after the scope is entered
    partitioned: bool = False
    initializer: Value | None = None
    sets_dtype: bool = False
    getter_reads: frozenset[str] = frozenset()  # which of "dtype" and "shape" a custom getter heeds
    is_numbered: bool = False  # it, or one around it, gets another name when opened again


class Batch(NamedTuple):
    size: int | None  # as a dimension
    length: int | None  # what stands for any other dimension that the model leaves open


class Context(NamedTuple):
    activation: Activation
    frame: Frame | None = None
    traced: Traced | None = None
    graph: Handle | None = None  # set by `as_default()`
    sessions: tuple[Handle, ...] = ()  # those of the `with` blocks around
    lifted: bool = False  # by `init_scope` or its like
    converted: bool | None = False  # by AutoGraph; None if that depends on the version
    conditions: tuple[Condition, ...] = ()
    blocks: tuple[Block, ...] = ()
    name_scopes: tuple[str, ...] = ()
    loops: tuple[PythonLoop, ...] = ()
    variable_scope: VariableScope | None = None
    replay: bool = False  # tracing again, to see what happens a second time
    # The file and full name of the outermost function, if no caller of it is in sight.
    root: tuple[str, str] | None = None
    training: Value | None = None  # what Keras hands down to sublayers
    tensor_ifs: tuple[TensorIf, ...] = ()
    never_converted: bool = False  # by `do_not_convert`, for all that it calls
    compiled: bool = False  # by XLA, for certain
    batch: Batch | None = None  # of the step that Keras is tracing

    @property
    def assumed(self) -> bool:
        return self.root is not None

    # These two run for each call and branch, at a third of the cost of `_replace`.
    def in_call(self, activation: Activation) -> Context:
        return tuple.__new__(Context, (activation, *self[1:]))

    def with_conditions(self, conditions: tuple[Condition, ...]) -> Context:
        fields = list(self)
        fields[_CONDITIONS] = conditions
        return tuple.__new__(Context, fields)

    def is_under(self, *kinds: ConditionKind) -> bool:
        return any(condition.kind in kinds for condition in self.conditions)

    def is_in(self, name: str) -> bool:
        return any(block.name == name for block in self.blocks)

    def receiver_before(self, moment: int) -> Instance | None:
        """The object of the innermost method that is running, among those made before a moment."""
        for call in self.activation.chain():
            is_method = call.function and call.function.owner
            if is_method and isinstance(call.receiver, Instance) and call.receiver.born < moment:
                return call.receiver
        return None

    def is_in_initializer_of(self, instance: Value) -> bool:
        calls = (call for call in self.activation.chain() if call.receiver is instance)
        return any(call.function and call.function.name == "__init__" for call in calls)

    def frames(self) -> list[Frame]:
        return list(self.frame.chain()) if self.frame else []

    def loop_frames(self) -> list[Frame]:
        return [frame for frame in self.frames() if frame.is_loop]

    def regions(self) -> list[Region]:
        return [*self.frames(), *self.tensor_ifs, *([self.traced] if self.traced else [])]

    def conditions_since(self, earlier: Context) -> set[ConditionKind]:
        return {condition.kind for condition in self.conditions[len(earlier.conditions) :]}

    def calls_since(self, earlier: Context) -> list[Activation]:
        """The calls entered since an earlier context, outermost first."""
        depth = earlier.activation.depth
        return [call for call in self.activation.chain() if call.depth > depth][::-1]

    def cached_calls(self) -> list[Activation]:
        """The running calls whose decorator may remember a result, and skip them next time."""
        calls = self.activation.chain()
        return [call for call in calls if call.function and call.function.may_be_cached]

    def route(self, site: Site) -> tuple[object, ...]:
        """What tells this visit of a site from a visit by another way."""
        # A second trace that is less sure of its tests than the first proves nothing.
        return (
            site.node,
            len(self.conditions),
            sum(loop.may_be_empty for loop in self.loops),
            *(call.site.node for call in self.activation.chain() if call.site),
        )


_CONDITIONS = Context._fields.index("conditions")
