"""What a check tells a repair about a mistake, and what a repair tells the prover."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from loopfix.core.findings import Edit
from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.call_events import Called
from loopfix.facts.context import Context, Frame, PythonLoop
from loopfix.facts.events import (
    Assignment,
    Callback,
    CallbackGiven,
    Discarded,
    LoopTraced,
    OpBuilt,
    PythonUse,
    Store,
    Use,
    VariableMade,
)
from loopfix.facts.types import Shape
from loopfix.facts.values import Tensor, Value


class Visit(NamedTuple):
    """An expression as one trace met it."""

    site: Site
    ctx: Context


class Misplacement(IntEnum):
    """What is wrong with where a variable is made. The gravest first."""

    DEPENDS_ON_LOOP = auto()
    CROSSES_FRAME = auto()
    EACH_TRACE_IN_LOOP = auto()
    EACH_TRACE = auto()
    GUARD_IN_AUTOGRAPH = auto()
    MADE_ONCE = auto()
    EACH_ITERATION = auto()
    EACH_CALL = auto()
    EACH_PASS = auto()


class MisplacedVariable(NamedTuple):
    how: Misplacement
    events: list[VariableMade]
    visit: Visit  # the creation of the variable, or of the object that owns it
    restarts_by: str = ""  # the method that starts it afresh, if it is one call's running total
    uses: Sequence[Use] = ()
    writes: Sequence[Assignment] = ()  # those of the uses that are an `assign` or its kin


class MisplacedConstant(NamedTuple):
    tensor: Tensor
    is_a_flag: bool = False  # that it is stored may be meant to show that its frame ran


class KeptTensor(NamedTuple):
    store: Store
    tensor: Tensor


class LostWrite(NamedTuple):
    event: Discarded


class LostCopy(NamedTuple):
    site: Site  # of the call that gives it


class Growth(NamedTuple):
    """A loop variable comes back from the body longer than it went in."""

    position: int
    name: str
    initial: Tensor
    grown: Tensor
    axis: int | None  # None if it loses its whole shape
    is_nested: bool


class GrowingLoop(NamedTuple):
    frame: Frame
    entered: list[Value]
    growths: list[Growth]
    followers: list[Growth]  # other loop variables, which take their shapes from those that grow
    is_tf1: bool


class RebuiltOps(NamedTuple):
    sites: list[list[OpBuilt]]  # the events of each op on one line


class WrongStart(NamedTuple):
    """A loop variable starts with another dtype than the loop gives it."""

    loop: LoopTraced
    position: int
    start: Value
    dtype: str  # that it needs
    path: str = ""  # within a nest


class WrongResult(NamedTuple):
    """A loop variable comes back with another dtype than it has."""

    loop: LoopTraced
    position: int
    handed: Visit  # the body's `return`, or the target that it is assigned to
    dtype: str
    path: str = ""


class WrongOperand(NamedTuple):
    """A value needs a cast where an op or an array takes it."""

    user: Visit
    operand: Site | int  # its expression, or its place among the user's operands
    dtype: str


class WideArguments(NamedTuple):
    """A traced function that computes in float32 is given float64."""

    function: Visit
    names: tuple[str, ...]


class Alternatives(NamedTuple):
    mistakes: tuple[Mistake, ...]


class MissingOption(NamedTuple):
    """A call needs another value for one of its options, or needs it gone."""

    call: Visit
    args: Arguments
    parameter: str
    value: str  # Python text, with `{tf}` for TensorFlow's name; empty to remove the option
    changes: str


class PythonLoopInGraph(NamedTuple):
    """A Python loop that should be a graph loop."""

    loop: PythonLoop
    flags: tuple[str, ...] = ()  # the bools in the test of a `while` that become tensors


class PythonOnTensor(NamedTuple):
    event: PythonUse


class EarlyValue(NamedTuple):
    visit: Visit  # of a `.numpy()`


class NoStartValue(NamedTuple):
    """A name that a loop carries is unset or None before it, or only one branch sets it."""

    visit: Visit  # of the loop's header, or of the test
    name: str
    like: Tensor  # what the body gives it


class EarlyReturn(NamedTuple):
    visit: Visit  # in a graph loop


class OtherBrackets(NamedTuple):
    """The body returns a list for a tuple, or a tuple for a list."""

    returned: Site


class NotReturned(NamedTuple):
    """The body returns one value fewer than it has parameters."""

    returned: Site
    names: tuple[str, ...]
    tested: tuple[int, ...]  # the positions of those that the condition reads
    counters: tuple[int, ...]  # of those, the integers that it holds below a bound


class FewerNames(NamedTuple):
    """A condition's parameters, or the targets of the loop's results, leave some variables out."""

    listed: Site
    names: tuple[str, ...]  # that the body gives them


class UncarriedOutput(NamedTuple):
    """The function of a `tf.scan` gives an output after its state."""

    frame: Frame
    is_paired: bool  # with the state as one value, and not at the end of the state's tuple


class UndeclaredStates(NamedTuple):
    """A cell unpacks several states, and has one size."""

    unpacked: Site
    states: int


class UnpairedState(NamedTuple):
    """A cell does not return its output and a list of all its states."""

    returned: Site
    states: int


class CalledEarly(NamedTuple):
    sites: tuple[Site, ...]  # of the values that stand where branches should


class OtherArity(NamedTuple):
    event: CallbackGiven


class Swapped(NamedTuple):
    """A function takes its two arguments in the other order."""

    callback: Callback


class OtherRank(NamedTuple):
    """A loop variable comes back with more or fewer axes."""

    loop: LoopTraced
    position: int
    path: str  # within a nest
    handed: Visit
    before: Shape
    after: Shape
    is_bound: bool = False  # the loop goes on while it is above a limit


class ManyAnswers(NamedTuple):
    """A condition has a bool for each row."""

    test: Visit
    loop: Frame | None


class Unrecorded(NamedTuple):
    tape: Site
    loss: Site  # which is computed after the tape's block


class ReplacedVariable(NamedTuple):
    loop: Site
    name: str


class Unwatched(NamedTuple):
    tape: Site  # in its `with`
    source: Site


class Retraced(NamedTuple):
    call: Called
    loop: PythonLoop
    argument: Site | None  # the Python number; None if it is the function that is made anew
    dtype: str = ""


class RepeatedCell(NamedTuple):
    site: Site  # of `[cell] * n`


Mistake = (
    MisplacedVariable | MisplacedConstant | KeptTensor | LostWrite | GrowingLoop | RebuiltOps
    | WrongStart | WrongResult | WrongOperand | Alternatives | MissingOption | PythonLoopInGraph
    | PythonOnTensor | EarlyValue | NoStartValue | EarlyReturn | OtherBrackets
    | CalledEarly | OtherArity | Swapped | OtherRank | ManyAnswers
    | UncarriedOutput | UndeclaredStates | UnpairedState | WideArguments
    | Unrecorded | ReplacedVariable
    | Unwatched | FewerNames | NotReturned | LostCopy | Retraced | RepeatedCell
)  # fmt: skip


class Intent(NamedTuple):
    """How the edited program is meant to differ. In all else it must be shown to be the same."""

    # One object may stand for those of a loop's "passes", or of a traced function's "calls".
    shares: Literal["nothing", "passes", "calls"] = "nothing"
    # The write whose result was dropped takes effect, for every name that the array has.
    keeps_write: bool = False
    # A loop variable starts from the same number, as a float.
    retypes_start: bool = False
    # What it changes on purpose. Such a repair is never safe.
    changes: str = ""
    # It alters what the code around it gets, so a mistake that appears then is of its making.
    reaches_far: bool = False


class Candidate(NamedTuple):
    """A repair that has not been judged."""

    description: str
    edits: tuple[Edit, ...]
    claims: tuple[str, ...] = ()  # the names that it binds, which no other fix may take
    intent: Intent = Intent()
    strategy: str = ""  # what a report calls it, if it is the one that the user prefers
