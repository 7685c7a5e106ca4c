"""What the rules on a loop's contract share: each variable, as it enters and as it comes back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from loopfix.checks.reporting import Reporter, chain, is_traced_in
from loopfix.core.sites import Site
from loopfix.facts.context import Context, Frame
from loopfix.facts.events import Assignment, LoopTraced
from loopfix.facts.graph import ancestors
from loopfix.facts.nests import paired
from loopfix.facts.queries import exact_items
from loopfix.facts.values import Tensor, Value
from loopfix.specs import loops


class LoopVariable(NamedTuple):
    loop: LoopTraced
    position: int
    path: str  # within a nest
    given: Tensor
    back: Value

    @property
    def name(self) -> str:
        names = self.loop.names
        return names[self.position] + self.path if self.position < len(names) else ""

    @property
    def subject(self) -> str:
        return f"`{self.name}`" if self.name else f"loop variable {self.position + 1}"

    @property
    def start(self) -> Value:
        return self.given.link[0]

    @property
    def update(self) -> Site:
        """Where its next value is made, or else where that is handed on."""
        back, frame = self.back, self.loop.frame
        is_made = isinstance(back, Tensor) and back.born > frame.born and back.op != "loop_var"
        made = getattr(back, "site", None) if is_made or not isinstance(back, Tensor) else None
        return made or handed_on(self.loop, self.position)

    @property
    def builds_on_itself(self) -> bool:
        """Whether its next value is computed from its present one."""
        return self.given in ancestors(self.back, since=self.loop.frame.born)

    def related(self) -> list[tuple[Site, str]]:
        steps = chain(inside(self.loop.frame))
        if site := getattr(self.start, "site", None):
            is_fed = isinstance(self.start, Tensor) and self.start.op in ("argument", "loop_var")
            steps += [(site, "it starts here")] * (not is_fed)
        handed = handed_on(self.loop, self.position)
        return [
            *steps,
            (self.update, "its next value is made here"),
            (handed, "and handed on here"),
        ]


def inside(frame: Frame) -> Context:
    return frame.ctx._replace(frame=frame)


def handed_on(loop: LoopTraced, position: int) -> Site:
    if position < len(loop.updates) and (update := loop.updates[position]):
        return update
    returns = loop.frame.bodies[-1].returns if loop.frame.bodies else []
    return returns[0][0] if len(returns) == 1 else loop.frame.site.head


def is_checked(frame: Frame) -> bool:
    """Whether TensorFlow surely holds this loop to its contract, and no error is caught."""
    if frame.ctx.is_under("try", "probe", "expected"):
        return False
    return frame.api in loops.CONVERTING or is_traced_in(inside(frame), frame.mode)


def has_effects(reporter: Reporter, frame: Frame) -> bool:
    """Whether its body may do more than compute its results."""
    if any(each.has_effects for each in frame.bodies) or frame.may_set_shapes:
        return True
    return any(frame in event.ctx.frames() for event in reporter.events(Assignment))


def returned(loop: LoopTraced) -> tuple[Value, ...] | None:
    """One value for each loop variable. A lone one may come back with or without a list."""
    backs, count = exact_items(loop.came_back), len(loop.entered)
    if backs is not None and len(backs) == count:
        return backs
    return (loop.came_back,) if count == 1 and isinstance(loop.entered[0], Tensor) else None


def variables_of(loop: LoopTraced) -> Iterator[LoopVariable]:
    for position, pair in enumerate(zip(loop.entered, returned(loop) or (), strict=False)):
        for path, given, back in paired(*pair):
            if isinstance(given, Tensor) and given.op == "loop_var" and given.kind == "tensor":
                yield LoopVariable(loop, position, path, given, back)


def sound_loops(reporter: Reporter) -> Iterator[LoopTraced]:
    """Those whose parts fit together, so that their variables can be compared."""
    for loop in reporter.events(LoopTraced):
        if is_checked(loop.frame) and loop.frame not in reporter.broken:
            yield loop
