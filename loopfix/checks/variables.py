"""LF001 to LF004: a variable made in a frame, or in a traced function.

They are one decision, since the same line is a different mistake in each mode.
"""

from __future__ import annotations

from typing import NamedTuple

from loopfix.checks.reporting import Reporter, chain, grouped
from loopfix.checks.variable_cases import Case, classify, restart_method
from loopfix.core.findings import Severity
from loopfix.core.sites import Site
from loopfix.facts.events import Assignment, How, VariableMade
from loopfix.facts.repairs import MisplacedVariable, Misplacement
from loopfix.facts.values import Instance, Tensor

# Further ways to the same variable are shown while the report stays this short.
_MOST_STEPS = 10


class Wording(NamedTuple):
    codes: tuple[str, ...]  # the most specific first
    severity: Severity
    message: str
    label: str
    note: str
    advice: str


_EACH_TRACE = Wording(
    ("LF004",),
    "error",
    "{it} is made on every trace of the function",
    "made each time the function is traced",
    "A traced function may create variables on its first call only.",
    "Create {it} once, outside the traced code: in `__init__` or `build` for a layer or module. "
    "For a value that starts afresh on each call, use a plain tensor.",
)
_WORDING = {
    Misplacement.DEPENDS_ON_LOOP: Wording(
        ("LF003", "LF001"),
        "error",
        "the initial value of {it} depends on the loop",
        "computed from the loop's tensors",
        "A variable is initialised once, outside the loop, where this value does not exist.",
        "Keep {it} as a plain tensor. To carry it between iterations, pass it in `loop_vars` and "
        "return its new value; `tf.tensor_scatter_nd_update` sets single items.",
    ),
    Misplacement.CROSSES_FRAME: Wording(
        ("LF002", "LF001"),
        "error",
        "the initial value of {it} is made inside the {loop}",
        "made in the {loop}'s frame",
        "TensorFlow initialises variables outside the {loop}, where this tensor does not exist.",
        "Create {it} before the {loop}, or build its initial value inside a `lambda`.",
    ),
    Misplacement.EACH_TRACE_IN_LOOP: _EACH_TRACE._replace(
        codes=("LF001",), message="{it} is made inside the loop"
    ),
    Misplacement.EACH_TRACE: _EACH_TRACE,
    Misplacement.GUARD_IN_AUTOGRAPH: Wording(
        ("LF001",),
        "error",
        "{it} is first made inside an AutoGraph loop",
        "the guard does not help here",
        "AutoGraph makes a loop variable of each attribute that the loop assigns.",
        "Move the guard above the loop.",
    ),
    Misplacement.MADE_ONCE: Wording(
        ("LF001",),
        "warning",
        "{it} is made once, not on each iteration",
        "runs while the graph is built",
        "It is initialised once, and keeps its value from one iteration to the next.",
        "Create {it} before the loop, or use a plain tensor if it should start afresh.",
    ),
    Misplacement.EACH_ITERATION: Wording(
        ("LF001",),
        "warning",
        "{it} is made anew on each iteration{if_traced}",
        "a new one each time",
        "Nothing that it learns is kept, and `tf.function` refuses such code.",
        "Create {it} before the loop, or use a plain tensor for a scratch value.",
    ),
    Misplacement.EACH_CALL: Wording(
        ("LF004",),
        "warning",
        "{it} is made anew on each call, so it never learns",
        "new weights each time",
        "The model does not list its weights, and `fit` or `tf.function` refuses such code.",
        "Create {it} in `__init__`.",
    ),
}
_FOR_A_RESULT = "To TensorFlow 1 a loop's result is a part of it. Pass it through `tf.identity`."
_ABOUT_THE_VALUE = (Misplacement.DEPENDS_ON_LOOP, Misplacement.CROSSES_FRAME)
_IN_FUNCTION = (Misplacement.EACH_TRACE_IN_LOOP, Misplacement.EACH_TRACE)


def check(reporter: Reporter) -> None:
    trace = reporter.trace
    cases = [case for event in reporter.events(VariableMade) if (case := classify(event, trace))]
    for group in grouped(cases, lambda case: case.visit.site.node):
        group.sort(key=lambda case: case.how)
        gravest = group[0].how
        # One hoist out of a function serves its visits in and outside loops alike.
        alike = _IN_FUNCTION if gravest in _IN_FUNCTION else (gravest,)
        _report(reporter, [case for case in group if case.how in alike])


def _report(reporter: Reporter, cases: list[Case]) -> None:
    how, event, visit = cases[0]
    site, ctx = visit
    wording = _WORDING[how]
    is_guess = reporter.trace.dialect.assumed and reporter.options.mode == "auto"
    words = {
        "it": _subject(site, event),
        "loop": "loop" if any(frame.is_loop for frame in ctx.frames()) else "branch",
        "if_traced": ", and would fail if traced" if is_guess else "",
    }
    related = _ways_to(cases)
    if site.node is not event.site.node:
        related.append((event.site, "the variable is made here"))
    argument = event.args.where(event.maker.value_parameter)
    if argument and how in _ABOUT_THE_VALUE:
        site = argument
        related += _around_value(event, site)
    reporter.report(
        reporter.enabled(*wording.codes),
        wording.severity,
        site,
        wording.message.format_map(words),
        ctx=ctx,
        label=wording.label.format_map(words),
        related=related,
        note=wording.note.format_map(words),
        advice=wording.advice.format_map(words) if ctx.frames() or ctx.traced else _FOR_A_RESULT,
        mistake=_mistake(reporter, cases),
    )


def _mistake(reporter: Reporter, cases: list[Case]) -> MisplacedVariable:
    (how, event, visit), events = cases[0], [case.event for case in cases]
    uses = [use for each in events for use in reporter.trace.uses.get(each.value, ())]
    written = {use.site for use in uses if use.how is How.WRITTEN}
    writes = []
    for each in reporter.events(Assignment) if written else ():
        # What one write gives may be written to again.
        if each.site in written or getattr(each.target, "site", None) in written:
            written.add(each.site)
            writes.append(each)
    restarts_by = restart_method(event, reporter.trace)
    return MisplacedVariable(how, events, visit, restarts_by, uses, writes)


def _subject(site: Site, event: VariableMade) -> str:
    """What to call the variable: its name in the code, or else the name of its kind."""
    if site.name_given:
        return f"`{site.name_given}`"
    made = event.value if site.node is event.site.node else event.owner
    name = made.cls.name if isinstance(made, Instance) else getattr(made, "name", "")
    kind = (name or getattr(made, "call", "")).rpartition(".")[2]
    called = site.head.brief
    is_dotted = all(part.isidentifier() for part in called.split("."))
    if is_dotted and kind in called.split("."):
        return f"this `{called}`"
    return f"this `{kind}`" if kind[:1].isupper() else "this variable"


def _ways_to(cases: list[Case]) -> list[tuple[Site, str]]:
    ways = [(case.how, chain(case.visit.ctx)) for case in cases]
    (_, steps), *others = sorted(ways, key=lambda way: (way[0], len(way[1])))
    for _, other in others:
        if len({*steps, *other}) <= _MOST_STEPS:
            steps += other
    return steps


def _around_value(event: VariableMade, value: Site) -> list[tuple[Site, str]]:
    """The call that takes an initial value, and the one that builds it, where they are apart."""
    steps = []
    if value.place.line != event.site.place.line:
        steps.append((event.site.head, "the variable"))
    initial = event.initial
    if isinstance(initial, Tensor) and initial.frame and initial.args:
        steps.append((initial.site, "the value is built here"))
    return steps
