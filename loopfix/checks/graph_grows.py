"""LF202: ops are built on every pass of a Python loop that runs a session."""

from __future__ import annotations

from collections import Counter
from math import prod

from loopfix.checks.reporting import Reporter, grouped, is_short_test, recurs
from loopfix.core.sites import Site
from loopfix.facts.context import Condition, Context, PythonLoop
from loopfix.facts.events import How, NameTaken, OpBuilt, Trace
from loopfix.facts.graph import ancestors
from loopfix.facts.marks import FOUND, UNSEEN
from loopfix.facts.queries import is_handle, is_plain, marks_of
from loopfix.facts.repairs import RebuiltOps
from loopfix.facts.shared import Shared
from loopfix.facts.values import Tensor, Variable
from loopfix.specs import lookup

# A loop with fewer passes than this, each building something else, is building a graph.
_LONG = 10
_HANDFUL = 5
# So is one over a table with fewer rows than this, such as the cases of a test.
_LONG_TABLE = 100


def check(reporter: Reporter) -> None:
    for taken in reporter.events(NameTaken):
        _report_taken(reporter, taken)
    by_loop = grouped(reporter.events(OpBuilt), lambda event: event.loop)
    for built in by_loop:
        _check_rebuilt(reporter, built)
    growing = (_growing(built, reporter.trace) for built in by_loop)
    events = [event for built in growing for event in built]
    consumed = {
        source.site.node
        for event in events
        for source in event.tensor.inputs
        if source.site.node is not event.site.node
    }
    last = [e for e in events if e.site.node not in consumed and _is_used(e, reporter.trace)]
    for group in grouped(last, _line):
        sites = grouped(group, lambda event: event.site.node)
        event = max(sites[0], key=lambda each: each.loop.born)
        loop = event.loop
        related = _way_from(loop, event.ctx)
        related += [(each[0].site, "and this") for each in sites[1:]]
        related += [(source.site, "this is built again too") for source in _sources(event)]
        related.append((loop.runs[0].head, "the session runs here"))
        finalized = event.finalized_at is not None
        feeding = ", and feed a `tf.placeholder` with each value that changes"
        feeding *= loop in event.tensor.marks and event.tensor.op != "Saver"
        reporter.report(
            "LF202",
            "error" if finalized else "warning",
            event.site,
            "this op is built after the graph was finalized"
            if finalized
            else "this op is added to the graph on every pass of the loop",
            ctx=event.ctx,
            label="a new node each time",
            related=related,
            note="Nodes are never removed from a graph, so the program gets ever slower.",
            advice=f"Build `{event.site.brief}` once, before the loop{feeding}.",
            mistake=RebuiltOps(sites),
        )


def _way_from(loop: PythonLoop, ctx: Context) -> list[tuple[Site, str]]:
    calls = (call.site for call in ctx.calls_since(loop.ctx))
    steps = [(site.head, "through this call") for site in calls if site]
    return [(loop.site.head, "each pass of this loop builds it again"), *steps]


def _report_taken(reporter: Reporter, event: NameTaken) -> None:
    if event.loop not in reporter.broken and not event.ctx.is_under("try"):
        reporter.broken.add(event.loop)
        built = "the model is built" if event.loop.runs else "this is made"
        reporter.report(
            "LF202",
            "error",
            event.site,
            f"{built} again on each pass, and the graph has `{event.name}` already",
            ctx=event.ctx,
            related=_way_from(event.loop, event.ctx),
            advice="Begin each pass with `tf.reset_default_graph()`, or build the model once."
            if event.loop.runs
            else "Give its scope `reuse=tf.AUTO_REUSE`, or give each pass a scope of its own.",
        )


def _check_rebuilt(reporter: Reporter, built: list[OpBuilt]) -> None:
    """A session of its own starts each pass afresh, but the graph keeps all the earlier ones."""
    loop = built[0].loop
    is_long = loop.is_counted and (loop.count or 0) >= _LONG
    if not loop.session or not is_long or loop.may_reset_graph or loop in reporter.broken:
        return
    sure = (each for each in built if not _tests(each) and not is_handle(each.ctx.graph, "graph"))
    runs = (each for each in sure if reporter.trace.is_used(each.tensor, How.FETCHED))
    if event := next((each for each in runs if "initializer" not in each.tensor.op), None):
        reporter.broken.update(event.ctx.loops)
        reporter.report(
            "LF202",
            "warning",
            event.site,
            "this is built again on each pass, and a new session does not empty the graph",
            ctx=event.ctx,
            related=[*_way_from(loop, event.ctx), (loop.session.head, "it gets the whole graph")],
            advice="Begin each pass with `tf.reset_default_graph()`, or build the model once.",
        )


def _line(event: OpBuilt) -> tuple[str, int]:
    """The arms of one test are one mistake, and must be mended together."""
    tests = [each.site for each in _tests(event) if each.kind == "test"]
    place = next((site for site in tests if site.form != "periodic"), event.site).place
    return place.path, place.line


def _sources(event: OpBuilt) -> list[Tensor]:
    """The ops of the same pass that feed an op, on other lines."""
    found: dict[Tensor, None] = {}
    pending = list(event.tensor.inputs)
    while pending and len(found) < 8:
        tensor = pending.pop()
        if tensor.born > event.loop.born and tensor not in found:
            found[tensor] = None
            pending += tensor.inputs
    return [tensor for tensor in found if tensor.site.place.line != event.site.place.line]


def _growing(built: list[OpBuilt], trace: Trace) -> list[OpBuilt]:
    """Of the ops that one loop builds."""
    fetched = (event for event in built if trace.is_used(event.tensor, How.FETCHED))
    arms = {(test.site, test.arm) for event in fetched for test in _tests(event)[-1:]}
    # Whichever way these go, the pass builds an op.
    idle_tests = {site for site, arm in arms if arm == 1 and (site, 0) in arms}
    grows = [event for event in built if _is_repeated(event, idle_tests) and _grows(event)]
    return [] if _builds_different_things(built, set(grows)) else grows


def _tests(event: OpBuilt) -> tuple[Condition, ...]:
    return event.ctx.conditions[len(event.loop.ctx.conditions) :]


def _is_repeated(event: OpBuilt, idle_tests: set[Site]) -> bool:
    if any((each.site, each.arm) in event.loop.last_arms for each in _tests(event)):
        return False
    return all(
        test.kind == "try" or (test.kind == "test" and (recurs(test) or test.site in idle_tests))
        for test in _tests(event)
    )


def _builds_different_things(built: list[OpBuilt], growing: set[OpBuilt]) -> bool:
    """Whether a loop is short, and its passes do not all build the same ops."""
    loop = built[0].loop
    if not loop.count or loop.count >= _LONG or loop.runs_prebuilt:
        return False
    per_site = Counter(event.site.node for event in built)
    is_uneven = not loop.is_counted and min(per_site.values()) < loop.count - 1
    return is_uneven or any(loop in e.tensor.marks and e not in growing for e in built)


def _grows(event: OpBuilt) -> bool:
    loop, tensor = event.loop, event.tensor
    if loop.differs or not loop.runs or event.ctx.traced or event.ctx.graph is not loop.ctx.graph:
        return False
    if loop.site.form not in ("for", "while"):
        return False  # a comprehension builds a list of different things
    is_few = is_short_test(event.ctx.loops[0]) and not event.finalized_at
    if is_few or _is_handful(event) or _only_wraps(tensor):
        return False
    spec = lookup.spec_of(tensor.call) if loop.adds_variables else None
    if spec and Shared.COLLECTIONS in spec.reads:
        return False  # it has to cover the variables of its pass
    if event.finalized_at or loop not in tensor.marks:
        return True
    saves_parts = tensor.op == "Saver" and (loop.count or _LONG) < _LONG
    if saves_parts or not _feeds_data_only(tensor, loop):
        return False
    if loop.count and (FOUND in tensor.marks or _picks_part(tensor, loop)):
        return loop.count >= _LONG_TABLE
    if (loop.steps or 0) >= _LONG or (loop.rows or 0) >= _LONG_TABLE:
        return True
    if not loop.count and _reads_own_file(tensor, loop):
        return True
    if not (loop.is_counted or loop.count) and (event.ctx.assumed or UNSEEN in tensor.marks):
        return False  # it may be a short list of different things
    least = _LONG if loop.is_counted else _LONG_TABLE
    is_long = loop.count >= least if loop.count else loop.site.form == "while"
    return is_long or loop.runs_prebuilt or (tensor.updates == "variable" and loop.is_counted)


def _picks_part(tensor: Tensor, loop: PythonLoop) -> bool:
    """Whether each pass is for another part of the graph, such as one class of the logits."""
    slices = (each for each in ancestors(tensor, since=loop.born) if each.op == "slice")
    return any(loop in e.marks and e.inputs and loop not in e.inputs[0].marks for e in slices)


def _reads_own_file(tensor: Tensor, loop: PythonLoop) -> bool:
    """Whether the loop goes through files, which are data however many there are."""
    reads = (each for each in ancestors(tensor, since=loop.born) if each.op == "read_file")
    return any(loop in each.marks for each in reads)


def _only_wraps(tensor: Tensor) -> bool:
    parts = tensor.args.values() if tensor.args else ()
    return tensor.op == "SparseTensor" and not any(map(is_plain, parts))


def _is_handful(event: OpBuilt) -> bool:
    """A few passes that are spelled out, and that train nothing, will not become many."""
    loops = event.ctx.loops
    is_few = (
        all(each.is_spelled_out for each in loops) and prod(e.count or 0 for e in loops) <= _HANDFUL
    )
    trains = event.tensor.updates or any(each.runs_prebuilt for each in loops)
    return is_few and not trains and not event.finalized_at


def _is_used(event: OpBuilt, trace: Trace) -> bool:
    """An op that the loop does not run may be part of a graph that is still being built."""
    is_fetched = trace.is_used(event.tensor, How.FETCHED)
    return is_fetched or event.tensor.op in ("Saver", "metric") or event.finalized_at is not None


def _feeds_data_only(tensor: Tensor, loop: PythonLoop) -> bool:
    """Whether each pass applies the op to the same graph, and only Python data changes."""
    if tensor.updates == "variable":
        return (
            bool(tensor.inputs)
            and loop not in tensor.inputs[0].marks
            and (isinstance(tensor.inputs[0], Variable) or tensor.inputs[0].born < loop.born)
        )
    # No placeholder can stand for an option such as the size of a window.
    spec, args = lookup.spec_of(tensor.call), tensor.args
    options = [args.get(name) for name in spec.static] if spec and args else []
    return loop not in marks_of(*filter(None, options))
