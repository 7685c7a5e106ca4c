"""What a trace saw. The checks read this and nothing else."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from loopfix.analysis.values import Mark

if TYPE_CHECKING:
    from loopfix.analysis.api import Maker
    from loopfix.analysis.arguments import Arguments
    from loopfix.analysis.context import Context, Frame, PythonLoop, StateMark
    from loopfix.analysis.values import Handle, Holder, Instance, Symbol, Tensor, Value
    from loopfix.core.findings import Mode
    from loopfix.facts.dialect import Dialect
    from loopfix.source.chunk import Site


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


@dataclass(eq=False)
class Store(Event):
    """A write to Python state, or to a collection, that is older than the frame."""

    holder: Holder
    collection: str = ""


@dataclass(eq=False)
class Escape(Event):
    """A tensor is used after its frame has closed."""

    tensor: Tensor
    fetched: bool


@dataclass(eq=False)
class Dropped(Event):
    """A statement throws away the update that it builds."""

    tensor: Tensor


@dataclass(eq=False)
class PythonUse(Event):
    """Python needs a tensor's value: "test", "equality", "index", "item", "iterate", "number"."""

    kind: str
    operand: Site


@dataclass(eq=False)
class Evaluation(Event):
    """`Session.run`, `.eval()`, `.run()` or `.numpy()`."""

    how: str
    fetches: Value
    has_feeds: bool


@dataclass(eq=False)
class CarriedAssignment(Event):
    """An assignment to what was a variable before it became a loop variable."""

    operand: Site


@dataclass(eq=False)
class Mismatch(Event):
    """A part of a `while_loop` has the wrong length for its loop variables."""

    frame: Frame
    part: str  # "cond", "body", "return" or "shape_invariants"
    found: str
    expected: int
    definition: Site | None = None


@dataclass(eq=False)
class Growth(Event):
    """A loop variable comes back from the body longer than it went in."""

    frame: Frame
    position: int
    initial: Tensor
    axis: int
    name: str = ""


@dataclass(eq=False)
class FrozenState(Event):
    """The body reads Python state and then replaces it, as if it ran on every iteration."""

    read: StateMark


@dataclass(eq=False)
class OpBuilt(Event):
    """An op built on a later pass of a Python loop."""

    tensor: Tensor
    loop: PythonLoop
    finalized_at: tuple[Site, Context] | None


class Dead(Mark):
    """On what is computed from the output that a `switch` or `merge` leaves without a value."""

    def __init__(self, site: Site, side: str, can_be_fed: bool) -> None:
        super().__init__()
        self.site = site
        self.side = side  # "true", "false", or "merge"
        self.can_be_fed = can_be_fed  # the predicate is a tensor, which a feed may override
        self.blurred = None


@dataclass(eq=False)
class Merged(Event):
    """A `merge` of several inputs that are all live."""

    live: int


@dataclass
class Trace:
    dialect: Dialect
    events: list[Event] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    frame_tensors: list[Tensor] = field(default_factory=list)
    draws: list[StateMark] = field(default_factory=list)  # those that reach a loop's results
    stops: list[tuple[Site, str]] = field(default_factory=list)
