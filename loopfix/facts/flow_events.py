"""What a trace saw of AutoGraph's and Python's control flow."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopfix.core.sites import Site
from loopfix.facts.context import Frame, PythonLoop
from loopfix.facts.events import Event, VariableMade
from loopfix.facts.marks import Mark
from loopfix.facts.values import Tensor, Value


class Outcome(NamedTuple):
    """What two branches leave under one name, or give as their result."""

    name: str
    first: Value
    second: Value
    sites: tuple[Site, ...] = ()  # where they set it


@dataclass(eq=False)
class BranchesTraced(Event):
    outcomes: list[Outcome]
    test: Value | None = None  # of an `if` or a `cond`
    is_autograph: bool = True


@dataclass(eq=False)
class Exit(Event):
    """A way out of a loop, a branch or a function that a tensor decides on."""

    # "test": that of a Python `while` has become a tensor.
    kind: Literal["return", "break", "raise", "assert", "test"]
    loop: Frame | PythonLoop | None = None
    flags: list[str] = field(default_factory=list)  # the names that have become tensors


@dataclass(eq=False)
class Unset(Event):
    """A graph loop must carry a name that has no value before it."""

    # "read" in the body; "carried" by a loop that cannot make up a start; "tested" for None.
    # "rebound": a function that is the body assigns to it, and so hides the one outside.
    kind: Literal["read", "carried", "tested", "rebound"]
    name: str
    frame: Frame
    is_none: bool = False


class NoStart(Mark):
    """On the None that a name has as a graph loop begins."""

    def __init__(self, name: str, frame: Frame) -> None:
        super().__init__()
        self.blurred = None
        self.name = name
        self.frame = frame
        self.tests: list[Event] = []


@dataclass(eq=False)
class LateOptions(Event):
    """`set_loop_options` is not the first statement of its loop."""


@dataclass(eq=False)
class AlwaysAppended(Event):
    """A list gets a tensor under a tensor's test, which Python does not wait for."""


@dataclass(eq=False)
class LateBranch(Event):
    """One of the branches that a Python loop has made reads that loop's target."""

    loop: PythonLoop


@dataclass(eq=False)
class ReadyBranch(Event):
    """A branch only hands back a tensor that was made for it beforehand."""

    tensor: Tensor
    results: list[Value]  # of all the branches


@dataclass(eq=False)
class Rebound(Event):
    """A name stands for a tensor and for its data, in a loop that runs a session."""

    loop: PythonLoop
    tensor: Tensor | None = None  # that is fetched; None for the key of a feed


@dataclass(eq=False)
class UpdatedOnce(Event):
    """The last thing that a pass of an eager loop does with an object that it has made."""

    made: VariableMade
    loop: PythonLoop
    trains_older: bool  # the loop's gradients are all for what is older than it


class FirstBatch(Mark):
    """On what is computed from `next(iter(dataset))` in a loop, where the order is fixed."""

    def __init__(self, site: Site, loop: PythonLoop) -> None:
        super().__init__()
        self.site = site
        self.loop = loop
