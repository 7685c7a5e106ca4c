"""What a trace saw of gradients and tapes."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import PythonLoop
from loopfix.facts.events import Event
from loopfix.facts.marks import Mark
from loopfix.facts.values import Handle, Tensor, Value


@dataclass(eq=False)
class GradientAsked(Event):
    target: Value
    sources: Value | None  # None for all the variables that can be trained
    result: Tensor | None = None


class Detached(Mark):
    """On what is computed from the `.numpy()` of a tensor, taken while a tape records."""

    def __init__(self, site: Site, tensor: Tensor) -> None:
        super().__init__()
        self.site = site
        self.tensor = tensor
        self.blurred = None


@dataclass(eq=False)
class TapeUsed(Event):
    tape: Handle
    method: str  # "enter" for a `with`
    args: Arguments | None = None  # of a `gradient` with no options, by a tape that stayed in sight
    # The loops in which the tape's name is not rebound, or for a `watch`, the tensor's.
    steady_in: tuple[PythonLoop, ...] = ()
    watched: Value | None = None
    # By loop and name: the sources that each pass replaces afterwards, where, and what they were.
    stepped: dict[tuple[PythonLoop, str], tuple[Site, Value]] = field(default_factory=dict)
