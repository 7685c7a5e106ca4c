"""LF114: a loop carries a state that its function never reads, or never changes."""

from __future__ import annotations

from loopfix.checks.contract import LoopVariable, handed_on, has_effects, inside, variables_of
from loopfix.checks.reporting import Reporter, chain, grouped
from loopfix.facts.context import Frame
from loopfix.facts.events import LoopTraced
from loopfix.facts.graph import ancestors, walk
from loopfix.facts.indices import run_of
from loopfix.facts.marks import RANDOM
from loopfix.facts.queries import exact_items, is_same, marks_of
from loopfix.facts.values import UNKNOWN, Tensor

_PICKS = ("slice", "gather", "gather_nd", "read", "take", "embedding_lookup")


def check(reporter: Reporter) -> None:
    for loop in reporter.events(LoopTraced):
        if not loop.callbacks or reporter.has_broken(loop.frame):
            continue
        variables = list(variables_of(loop))
        for variable in (each for each in variables if _starts_over(reporter, each)):
            reporter.report(
                "LF114",
                "warning",
                variable.update,
                f"this is computed from the start value, and not from {variable.subject}",
                ctx=inside(loop.frame),
                related=variable.related(),
                note="Every iteration begins again, and knows nothing of the one before.",
                advice=f"Compute the next value from {variable.subject}.",
            )
    # A cell that some caller gives a state of its own may keep that on purpose.
    cells = (each for each in reporter.events(LoopTraced) if each.frame.api == "keras.layers.RNN")
    for uses in grouped(cells, lambda each: handed_on(each, 0).node):
        if all(map(_is_idle_cell, uses)) and not reporter.has_broken((loop := uses[0]).frame):
            reporter.report(
                "LF114",
                "warning",
                handed_on(loop, 0),
                "the cell hands its state on unchanged, so every step reads zeros",
                ctx=inside(loop.frame),
                related=chain(inside(loop.frame)),
                advice="Return the new state.",
            )


def _starts_over(reporter: Reporter, variable: LoopVariable) -> bool:
    """Whether its next value comes from its start, and from no other state than a counter."""
    loop, back, frame = variable.loop, variable.back, variable.loop.frame
    body = loop.callbacks.get("body") or loop.callbacks.get("step")
    if not body or not isinstance(back, Tensor) or back.born < frame.born:
        return False
    sources = walk(back, lambda each: each.inputs if each.born > frame.born else ())
    is_drawn = any(each.frame is frame and _is_draw(each) for each in sources)
    # One that starts several variables is only a number, such as a zero.
    is_shared = sum(each.start is variable.start for each in variables_of(loop)) > 1
    if variable.start not in sources or is_shared or is_drawn or frame.maybe in back.marks:
        return False
    tested = ancestors(frame.condition or UNKNOWN, since=frame.born)
    if frame.varies not in back.marks and not variable.name.startswith("_"):
        # Where another result takes it in, its first value may be special on purpose.
        results = (each.back for each in variables_of(loop) if each.given not in tested)
        is_used = any(variable.given in ancestors(each, since=frame.born) for each in results)
        return not is_used and not has_effects(reporter, frame)
    # A search tries one candidate after another, until the test accepts one.
    is_tested = any(
        back in ancestors(each.back, since=frame.born) or each.back in sources
        for each in variables_of(loop)
        if each.given in tested and not run_of(each.given)
    )
    carried = (each for each in sources if each.op == "loop_var" and each.frame is frame)
    is_unread = variable.name.partition("[")[0] in body.unread and not is_tested
    if not is_unread or _is_closed_form(back, frame):
        return False
    # `tf.scan` often serves as a map, with any start of the right shape.
    return frame.api != "tf.scan" and all(map(run_of, carried))


def _is_closed_form(value: Tensor, frame: Frame) -> bool:
    """Whether it is a formula in the counter, as a schedule is, and picks no step's data by it."""
    ops = ancestors(value, since=frame.born)
    is_counted = any(op.op == "loop_var" and run_of(op) for op in ops)
    return is_counted and not any(op.op in _PICKS and frame.varies in op.marks for op in ops)


def _is_draw(op: Tensor) -> bool:
    return RANDOM in op.marks and op.op != "layer" and RANDOM not in marks_of(*op.inputs)


def _is_idle_cell(loop: LoopTraced) -> bool:
    variables = list(variables_of(loop))
    return len(variables) == len(loop.entered) and all(map(_stays_zero, variables))


def _stays_zero(variable: LoopVariable) -> bool:
    frame = variable.loop.frame
    output = (exact_items(frame.result) or [frame.result])[0]
    is_zero = isinstance(variable.start, Tensor) and variable.start.op == "zeros"
    is_read = variable.given in ancestors(output, since=frame.born)
    return is_zero and is_read and is_same(variable.given, variable.back)
