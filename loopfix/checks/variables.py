"""LF001 to LF004: a variable made in a frame, or in a traced function.

They are one decision, since the same line is a different mistake in each mode.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import libcst as cst

from loopfix.analysis.events import VariableMade
from loopfix.analysis.values import Tensor
from loopfix.checks.common import Checker, chain, grouped, head_of
from loopfix.checks.variable_cases import Case, Mistake, classify
from loopfix.core.findings import Fix, Severity, Strategy
from loopfix.fixes import create_once
from loopfix.fixes import variables as repairs
from loopfix.source import nodes
from loopfix.source.chunk import Site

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
    Mistake.DEPENDS_ON_LOOP: Wording(
        ("LF003", "LF001"),
        "error",
        "the initial value of {it} depends on the loop",
        "computed from the loop's tensors",
        "A variable is initialised once, outside the loop, where this value does not exist.",
        "Keep {it} as a plain tensor. To carry it between iterations, pass it in `loop_vars` and "
        "return its new value; `tf.tensor_scatter_nd_update` sets single items.",
    ),
    Mistake.CROSSES_FRAME: Wording(
        ("LF002", "LF001"),
        "error",
        "the initial value of {it} is made inside the {loop}",
        "made in the {loop}'s frame",
        "TensorFlow initialises variables outside the {loop}, where this tensor does not exist.",
        "Create {it} before the {loop}, or build its initial value inside a `lambda`.",
    ),
    Mistake.EACH_TRACE_IN_LOOP: _EACH_TRACE._replace(
        codes=("LF001",), message="{it} is made inside the loop"
    ),
    Mistake.EACH_TRACE: _EACH_TRACE,
    Mistake.GUARD_IN_AUTOGRAPH: Wording(
        ("LF001",),
        "error",
        "{it} is first made inside an AutoGraph loop",
        "the guard does not help here",
        "AutoGraph makes a loop variable of each attribute that the loop assigns.",
        "Move the guard above the loop.",
    ),
    Mistake.MADE_ONCE: Wording(
        ("LF001",),
        "warning",
        "{it} is made once, not on each iteration",
        "runs while the graph is built",
        "It is initialised once, and keeps its value from one iteration to the next.",
        "Create {it} before the loop, or use a plain tensor if it should start afresh.",
    ),
    Mistake.EACH_ITERATION: Wording(
        ("LF001",),
        "warning",
        "{it} is made anew on each iteration{if_traced}",
        "a new one each time",
        "Nothing that it learns is kept, and `tf.function` refuses such code.",
        "Create {it} before the loop, or use a plain tensor for a scratch value.",
    ),
}
_ABOUT_THE_VALUE = (Mistake.DEPENDS_ON_LOOP, Mistake.CROSSES_FRAME)
_IN_FUNCTION = (Mistake.EACH_TRACE_IN_LOOP, Mistake.EACH_TRACE)


def check(checker: Checker) -> None:
    dialect = checker.trace.dialect
    cases = [case for event in checker.events(VariableMade) if (case := classify(event, dialect))]
    for group in grouped(cases, lambda case: case.spot.site.node):
        group.sort(key=lambda case: case.mistake)
        gravest = group[0].mistake
        # One hoist out of a function serves its visits in and outside loops alike.
        alike = _IN_FUNCTION if gravest in _IN_FUNCTION else (gravest,)
        _report(checker, [case for case in group if case.mistake in alike])


def _report(checker: Checker, cases: list[Case]) -> None:
    mistake, event, (site, ctx) = cases[0]
    wording = _WORDING[mistake]
    is_guess = checker.trace.dialect.assumed and checker.options.mode == "auto"
    words = {
        "it": _subject(site),
        "loop": "loop" if any(frame.is_loop for frame in ctx.frames()) else "branch",
        "if_traced": ", and would fail if traced" if is_guess else "",
    }
    related = _ways_to(cases)
    if site.node is not event.site.node:
        related.append((event.site, "the variable is made here"))
    argument = event.args.node(event.maker.value_parameter)
    if argument and mistake in _ABOUT_THE_VALUE:
        site = event.site.at(argument.value)
        related += _around_value(event, site)
    can_fix = mistake is not Mistake.DEPENDS_ON_LOOP
    checker.report(
        checker.enabled(*wording.codes),
        wording.severity,
        site,
        wording.message.format_map(words),
        ctx=ctx,
        label=wording.label.format_map(words),
        related=related,
        note=wording.note.format_map(words),
        advice=wording.advice.format_map(words),
        fix=partial(_repair, cases, checker.options.strategy) if can_fix else None,
    )


def _repair(cases: list[Case], strategy: Strategy) -> Fix:
    mistake, events = cases[0].mistake, [case.event for case in cases]
    if mistake is Mistake.GUARD_IN_AUTOGRAPH:
        return create_once.fix(events[0], cases[0].spot)
    if mistake is Mistake.EACH_ITERATION:
        return repairs.in_eager_code(events)
    if mistake in _IN_FUNCTION:
        return repairs.in_function(events)
    return repairs.in_graph(events, strategy, runs_today=mistake is Mistake.MADE_ONCE)


def _subject(site: Site) -> str:
    """What to call the variable: its name in the code, if it is assigned to one."""
    for node in nodes.walk(site.chunk.tree):
        is_its_statement = type(node) is cst.Assign and node.value is site.node
        if is_its_statement and (name := nodes.dotted(nodes.targets(node)[0])):
            return f"`{name}`"
    called = nodes.dotted(head_of(site).node)
    return f"this `{called}`" if called else "this variable"


def _ways_to(cases: list[Case]) -> list[tuple[Site, str]]:
    ways = [(case.mistake, chain(case.spot.ctx)) for case in cases]
    (_, steps), *others = sorted(ways, key=lambda way: (way[0], len(way[1])))
    for _, other in others:
        if len({*steps, *other}) <= _MOST_STEPS:
            steps += other
    return steps


def _around_value(event: VariableMade, value: Site) -> list[tuple[Site, str]]:
    """The call that takes an initial value, and the one that builds it, where they are apart."""
    steps = []
    if value.place.line != event.site.place.line:
        steps.append((head_of(event.site), "the variable"))
    initial = event.initial
    if isinstance(initial, Tensor) and initial.frame and initial.args:
        steps.append((initial.site, "the value is built here"))
    return steps
