"""What a trace saw. The checks read this and nothing else."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from loopfix.core.findings import Finding, Mode
from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Context, Frame, PythonLoop, Region, Slot, StateMark
from loopfix.facts.dialect import Dialect
from loopfix.facts.marks import Mark
from loopfix.facts.terms import Term
from loopfix.facts.values import Const, Handle, Holder, Instance, Symbol, Tensor, Value

PythonNeed = Literal[
    "test",
    "equality",
    "index",
    "item",
    "gather",
    "method",
    "iterate",
    "unpack",
    "number",
    "length",
    "format",
    "numpy",
    "static",
    "key",
    "identity",
    "size",
    "shape",
    "dataset",
]
Misuse = Literal["axis", "unpack", "index", "arithmetic"]
Evaluator = Literal["Session.run", "eval", "run", "numpy"]


class Maker(NamedTuple):
    """A call that makes variables. A "metric" is whatever changes its own state when used."""

    kind: Literal[
        "variable", "keras_variable", "get_variable", "backend", "weight",
        "layer", "optimizer", "metric",
    ]  # fmt: skip
    value_parameter: str = ""
    builds_tensor: bool = False  # it makes its own initial tensor, in the current frame


class How(Enum):
    CALLED = auto()  # and so tied to `Use.detail`: an input's width, a file, a set of variables
    WRITTEN = auto()
    REPLACED = auto()  # a name that held it is given something that is no variable
    KEPT = auto()  # in `Use.holder`, or in a loop's results
    HANDED_OVER = auto()  # to code that the trace cannot see
    FETCHED = auto()
    NEEDED = auto()  # an update, by another op or by a run. Only a check records this
    TRACED_WITH = auto()  # as an argument of a `tf.function`
    INSPECTED = auto()  # for the attribute `Use.detail`


class Use(NamedTuple):
    """Something that may be done to an object, other than computing with its value."""

    how: How
    site: Site
    ctx: Context
    detail: Term | None = None
    holder: Holder | None = None


@dataclass(eq=False)
class Event:
    site: Site
    ctx: Context
    mode: Mode


@dataclass(eq=False)
class VariableMade(Event):
    maker: Maker
    symbol: Symbol | None  # None for `add_weight`
    args: Arguments
    value: Value  # the variable, or the object that owns variables
    initial: Value | None = None  # a callable's result, if `deferred`
    deferred: bool = False
    reused: bool = False  # `get_variable` may find it made already
    partitioned: bool = False
    repeats: bool = False  # it is made again on a second trace or iteration
    owner: Instance | Handle | None = None

    @property
    def is_local(self) -> bool:
        return "local" in getattr(self.symbol, "name", "")

    @property
    def trainable(self) -> bool | None:
        """Whether it is made to be trained; None if that is not known."""
        given = self.args.get("trainable") if self.maker.value_parameter else None
        given = given or self.args.keyword("trainable") or Const(not self.is_local)
        return given.value if isinstance(given, Const) and type(given.value) is bool else None

    def owner_since(self, moment: int) -> Instance | Handle | None:
        """The object that owns it, if that too was made since a moment."""
        return self.owner if self.owner and self.owner.born >= moment else None


@dataclass(eq=False)
class Store(Event):
    """A write to Python state, or to a collection, that is older than the frame."""

    holder: Holder
    collection: str = ""
    region: Region | None = None  # the one that the tensor has outlived
    has_fallback: bool = False  # the slot held a value before that, or a reader has a default


@dataclass(eq=False)
class Escape(Event):
    """A tensor is used after its frame has closed."""

    tensor: Tensor
    fetched: bool


@dataclass(eq=False)
class Discarded(Event):
    """A statement throws away the op that it builds."""

    tensor: Tensor


@dataclass(eq=False)
class PythonUse(Event):
    """Python needs a tensor's value."""

    kind: PythonNeed
    operand: Site
    value: Value | None = None


@dataclass(eq=False)
class Evaluation(Event):
    """`Session.run`, `.eval()`, `.run()` or `.numpy()`."""

    how: Evaluator
    fetches: Value
    has_feeds: bool


@dataclass(eq=False)
class Assignment(Event):
    """`assign` or one of its kin."""

    target: Value
    operand: Site | None
    args: Arguments


@dataclass(eq=False)
class Gathered(Event):
    """A graph's collection is read."""

    collection: str | None  # None if its name is not known


class Callback(NamedTuple):
    """How many arguments a function that is given to a loop takes."""

    least: int
    most: int | None
    definition: Site
    names: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()  # those that it never mentions, and that do not begin with `_`

    def accepts(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)


@dataclass(eq=False)
class LoopTraced(Event):
    """What entered a loop, and what came back from its body."""

    frame: Frame
    entered: list[Value]
    came_back: Value
    names: list[str] = field(default_factory=list)  # the user's, where there are any
    callbacks: dict[str, Callback] = field(default_factory=dict)  # "cond" and "body", or "step"
    updates: list[Site | None] = field(default_factory=list)  # where each is given its next value


@dataclass(eq=False)
class Mapped(Event):
    """What the function of a `map_fn` gave, and what the call expects of it."""

    frame: Frame
    expected: Value
    result: Value
    is_declared: bool  # by a signature, and not by the elements
    is_uneven: bool = False  # a crash has shown that the results differ in length


@dataclass(eq=False)
class CallbackGiven(Event):
    """What a loop or branch is given where it needs a function."""

    api: str
    parameter: str
    value: Value
    count: int | None  # of the arguments that it will get
    callback: Callback | None
    args: Arguments | None = None  # of the call
    lengths: list[int] = field(default_factory=list)  # of each argument; 0 if it is no sequence


@dataclass(eq=False)
class StepReturned(Event):
    """What a function gave, of which a loop needs a pair: an output and the next state."""

    frame: Frame
    result: Value
    state_count: int | None = None  # that a cell declares


@dataclass(eq=False)
class Misfit(Event):
    """What a loop hands to its function, or returns, is used as if it had another form."""

    use: Misuse
    value: Value
    frame: Frame
    count: int = 0  # of the names that it is unpacked to


@dataclass(eq=False)
class StartMisfit(Event):
    """An RNN lacks what it needs to start, or is given a state that does not fit its cell."""

    kind: Literal["no dtype", "no size", "no length", "count", "not copied"]
    args: Arguments
    subject: Value | None  # its input, its cell, or the state that it is given
    count: int = 0  # of the tensors in the cell's state
    option: str = ""  # of the cell, which its config leaves out
    has_default: bool = False


@dataclass(eq=False)
class LoopInput(Event):
    """What a loop is run over, or starts from."""

    api: str
    value: Value
    cell: Value | None = None  # of an RNN
    is_sequence: bool = False  # it must have a batch, a time and a feature axis


@dataclass(eq=False)
class ArrayAccess(Event):
    """A method of a TensorArray is called."""

    array: Tensor  # as it was made
    receiver: Tensor
    method: str
    args: Arguments
    overflows: bool = False  # as a traceback shows


@dataclass(eq=False)
class Awaited(Event):
    """`control_dependencies` makes what follows wait for some ops."""

    ops: Value


@dataclass(eq=False)
class LostUpdate(Event):
    """`x += y` on the target of a Python `for`, whose new value nothing reads."""

    loop: PythonLoop


@dataclass(eq=False)
class StateReplaced(Event):
    """What traced code gives depends on Python state that it reads, and then replaces."""

    region: Region
    read: StateMark
    slot: Slot
    first: Value
    final: Value
    stays: bool = False  # a second trace leaves the number as the first did


@dataclass(eq=False)
class VariableHidden(Event):
    """A traced function puts the sum of a variable and a tensor in that variable's place."""


@dataclass(eq=False)
class Collected(Event):
    """A Keras step or a graph loop adds a tensor to a list that outlives it."""


@dataclass(eq=False)
class OpBuilt(Event):
    """An op built on a later pass of a Python loop."""

    tensor: Tensor
    loop: PythonLoop
    finalized_at: tuple[Site, Context] | None


@dataclass(eq=False)
class NameTaken(Event):
    """A later pass of a Python loop makes a variable under a name that an earlier one took."""

    name: str
    loop: PythonLoop


class Dead(Mark):
    """On what is computed from the output that a `switch` or `merge` leaves without a value."""

    def __init__(
        self, site: Site, side: Literal["true", "false", "merge"], can_be_fed: bool
    ) -> None:
        super().__init__()
        self.site = site
        self.side = side
        self.can_be_fed = can_be_fed  # the predicate is a tensor, which a feed may override
        self.blurred = None


@dataclass(eq=False)
class Merged(Event):
    inputs: tuple[Value, ...]


# On the outputs of a `switch` whose predicate is not known.
SWITCHED = Mark()


@dataclass
class Trace:
    dialect: Dialect
    events: list[Event] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    ops: list[Tensor] = field(default_factory=list)  # those of frames and traced functions
    draws: list[StateMark] = field(default_factory=list)  # those that reach a loop's results
    stops: list[tuple[Site, str]] = field(default_factory=list)
    uses: dict[Value, list[Use]] = field(default_factory=dict)
    unreadable: list[Finding] = field(default_factory=list)  # the modules that it needed
    # The functions that the script led to, by file and full name, and those that it did not.
    entered: set[tuple[str, str]] = field(default_factory=set)
    entered_by_roots: set[tuple[str, str]] = field(default_factory=set)
    called: set[tuple[str, str]] = field(default_factory=set)  # surely, and with known arguments
    # The comparisons that some caller or pass gives Python's own values, or one object twice.
    plain_tests: set[Site] = field(default_factory=set)
    classes_used: set[tuple[str, str]] = field(default_factory=set)  # by the script

    def is_used(self, value: Value | None, *ways: How) -> bool:
        return value is not None and any(use.how in ways for use in self.uses.get(value, ()))
