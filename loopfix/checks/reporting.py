"""What the rules share: selecting events, and writing findings."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from loopfix.core.findings import Finding, Mode, Options, Related, Severity
from loopfix.core.sites import Site
from loopfix.facts.context import Condition, Context, Frame, PythonLoop, Region, Traced
from loopfix.facts.events import ArrayAccess, Discarded, Event, Gathered, How, Trace
from loopfix.facts.graph import ancestors
from loopfix.facts.repairs import Mistake
from loopfix.facts.values import Value

E = TypeVar("E", bound=Event)
T = TypeVar("T")
_LONG_TEST = 100


class Report(NamedTuple):
    finding: Finding
    mistake: Mistake | None  # what a repair needs to know, if the rule has one
    ctx: Context
    site: Site


class Reporter:
    def __init__(self, trace: Trace, options: Options) -> None:
        self.trace = trace
        self.options = options
        self.reports: list[Report] = []
        self._reported: set[Hashable] = set()
        self._kinds: dict[type, list[Event]] = {}
        for event in trace.events:
            self._kinds.setdefault(type(event), []).append(event)
        # The loops, and the loop variables, whose contract a rule has found broken.
        self.broken: set[Hashable] = set()
        self.misfed: set[Frame] = set()  # those of the loops whose function mistakes its arguments

    def events(self, kind: type[E]) -> Iterator[E]:
        """The events of a kind, but for those in code that is expected to fail."""
        for event in self._kinds.get(kind, ()):
            if isinstance(event, kind) and not event.ctx.is_under("expected"):
                yield event

    def accesses(self) -> list[ArrayAccess]:
        """Those of TensorArrays that take effect. A write whose result is dropped does not."""
        dropped = {event.site.node for event in self.events(Discarded)}
        return [event for event in self.events(ArrayAccess) if event.site.node not in dropped]

    def note_misfed(self, *frames: Frame) -> None:
        self.broken.update(frames)
        self.misfed.update(frames)

    def has_broken(self, frame: Frame) -> bool:
        """Whether a finding says that a loop, or one of its variables, breaks its contract."""
        return not self.broken.isdisjoint([frame, *frame.carried])

    def finds_ops_by_name(self) -> bool:
        return any(each.collection == "operations" for each in self.events(Gathered))

    def is_fed(self, *values: Value | None) -> bool:
        """Whether a run may put another value in place of one that these are computed from."""
        sources = [each for value in values if value for each in ancestors(value, since=0)]
        in_graph = (each for each in sources if each.symbolic and not each.ctx.traced)
        fixed = [each for each in in_graph if each.op not in ("placeholder", "variable")]
        by_name = self.finds_ops_by_name()
        return any(by_name or self.trace.is_used(each, How.CALLED) for each in fixed)

    def enabled(self, *codes: str) -> str:
        """The first of the codes that is selected, or the empty string."""
        return next((code for code in codes if code in self.options.codes), "")

    def report(
        self,
        code: str,
        severity: Severity,
        site: Site,
        message: str,
        *,
        ctx: Context,
        label: str = "",
        related: Iterable[tuple[Site, str]] = (),
        note: str = "",
        advice: str = "",
        mistake: Mistake | None = None,
        raises: str = "",
    ) -> None:
        if code not in self.options.codes or site.node in self._reported:
            return
        self._reported.add(site.node)
        places: dict[Hashable, Related] = {}
        for other, text in related:
            if other.node is not site.node and other.form != "file":
                places.setdefault(other.node, Related(other.place, text))
        notes = (note,) if note else ()
        others = tuple(places.values())
        finding = Finding(
            code, severity, message, site.place, label, others, notes, None, advice, raises
        )
        self.reports.append(Report(finding, mistake, ctx, site))


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def noun(region: Region) -> str:
    if isinstance(region, Traced):
        return "function"
    return "loop" if isinstance(region, Frame) and region.is_loop else "branch"


def _introduce(frame: Frame) -> tuple[Site, str]:
    if frame.is_autograph:
        return frame.site, f"AutoGraph makes a graph loop of this `{frame.api}`"
    function = frame.bodies[-1].function if frame.bodies else None
    if function and function.name != "lambda" and frame.is_loop:
        return frame.site.head, f"`{function.name}` is the body of this loop"
    return frame.site.head, f"in this {noun(frame)}"


def chain(ctx: Context) -> list[tuple[Site, str]]:
    """The frames, and each call on the way from the outermost one to where `ctx` is."""
    frames, traced = ctx.frames()[::-1], ctx.traced
    steps = [_introduce(frame) for frame in frames]
    if traced and not frames:
        steps.append((traced.site.head, f"traced by {traced.tracer} from here"))
    origin = frames[0].ctx if frames else traced.ctx if traced else ctx
    opened = {frame.site.node for frame in frames}
    for call in ctx.calls_since(origin):
        entered_by_trace = traced and call.caller is traced.ctx.activation
        if call.site and call.function and call.site.node not in opened and not entered_by_trace:
            steps.append((call.site.head, f"this calls `{call.function.name}`"))
    return steps


def is_traced(event: Event) -> bool:
    """Whether the event happens while a frame or a whole function is surely being traced."""
    return is_traced_in(event.ctx, event.mode)


def is_traced_in(ctx: Context, mode: Mode) -> bool:
    if mode == "eager" or ctx.lifted:
        return False
    if ctx.traced and not ctx.traced.certain:
        # A Keras method whose callers are out of sight is taken to be traced, for its loops.
        return ctx.assumed and ctx.frame is not None
    return bool(ctx.frame or ctx.traced)


def is_sure(ctx: Context, mode: Mode) -> bool:
    """Whether code is surely traced, and runs whenever its trace does."""
    return is_traced_in(ctx, mode) and is_unconditional(ctx)


def is_unconditional(ctx: Context) -> bool:
    """Whether the code runs whenever its frame or traced function does, with no error caught."""
    frames = ctx.frames()
    start = ctx.traced.ctx if ctx.traced else frames[-1].ctx if frames else None
    if start and ctx.conditions_since(start):
        return False
    may_skip = any(loop.may_be_empty and not _is_there_to_run(loop) for loop in ctx.loops)
    return not may_skip and not ctx.is_under("try", "probe")


def recurs(test: Condition) -> bool:
    """Whether a test in a loop holds again and again, by chance or every so often."""
    return test.kind == "test" and (test.is_chance or test.site.form == "periodic")


def is_short_test(loop: PythonLoop) -> bool:
    """Whether a unit test runs it, and may be done long before a cost for each pass shows."""
    functions = filter(None, (call.function for call in loop.ctx.activation.chain()))
    is_test = any(each.owner and each.name.startswith("test") for each in functions)
    return is_test and (loop.count or 0) < _LONG_TEST


def _is_there_to_run(loop: PythonLoop) -> bool:
    """A list of things to watch or log is often empty, unlike a count or a model's weights."""
    return loop.is_counted or loop.is_over_weights
