"""What a check tells a repair about a mistake, and what a repair tells the prover."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Literal, NamedTuple

from loopfix.core.findings import Edit
from loopfix.core.sites import Site
from loopfix.facts.context import Context, Frame
from loopfix.facts.events import Discarded, OpBuilt, Store, VariableMade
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


class MisplacedVariable(NamedTuple):
    how: Misplacement
    events: list[VariableMade]
    visit: Visit  # the creation of the variable, or of the object that owns it


class MisplacedConstant(NamedTuple):
    tensor: Tensor


class KeptTensor(NamedTuple):
    store: Store
    tensor: Tensor


class LostWrite(NamedTuple):
    event: Discarded


class Growth(NamedTuple):
    """A loop variable comes back from the body longer than it went in."""

    position: int
    name: str
    initial: Tensor
    grown: Tensor
    axis: int
    is_nested: bool


class GrowingLoop(NamedTuple):
    frame: Frame
    entered: list[Value]
    growths: list[Growth]
    followers: list[Growth]  # other loop variables, which take their shapes from those that grow


class RebuiltOps(NamedTuple):
    sites: list[list[OpBuilt]]  # the events of each op on one line


Mistake = MisplacedVariable | MisplacedConstant | KeptTensor | LostWrite | GrowingLoop | RebuiltOps


class Intent(NamedTuple):
    """How the edited program is meant to differ. In all else it must be shown to be the same."""

    # One object may stand for those of a loop's "passes", or of a traced function's "calls".
    shares: Literal["nothing", "passes", "calls"] = "nothing"
    # The write whose result was dropped takes effect, for every name that the array has.
    keeps_write: bool = False
    # What it changes on purpose. Such a repair is never safe.
    changes: str = ""


class Candidate(NamedTuple):
    """A repair that has not been judged."""

    description: str
    edits: tuple[Edit, ...]
    claims: tuple[str, ...] = ()  # the names that it binds, which no other fix may take
    intent: Intent = Intent()
    strategy: str = ""  # what a report calls it, if it is the one that the user prefers
