"""LF101, of the values that a loop hands on: an RNN's first state, and a function's arguments."""

from __future__ import annotations

from loopfix.checks.contract import has_effects, inside, is_checked, variables_of
from loopfix.checks.reporting import Reporter, chain
from loopfix.checks.words import counted
from loopfix.facts.context import Frame
from loopfix.facts.conversion import type_of
from loopfix.facts.events import CallbackGiven, LoopInput, LoopTraced, Misfit, StartMisfit
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.marks import KERAS_INPUT
from loopfix.facts.queries import exact_items, is_same, leaves
from loopfix.facts.repairs import (
    FewerNames,
    MissingOption,
    Mistake,
    Swapped,
    UndeclaredStates,
    Visit,
)
from loopfix.facts.values import UNKNOWN, Handle, Tensor, Value

_COUNTERS = frozenset("i j k n t it idx index step iteration counter epoch".split())
_ORDER = {
    "fori_loop": "`fori_loop` passes the counter first, and then the state.",
    "scan": "`scan` passes the state first, and then the element.",
    "RNN": "A cell gets its input, and a tuple with one tensor for each size in `state_size`.",
}


def check(reporter: Reporter) -> None:
    for misfit in reporter.events(Misfit):
        is_sure = not misfit.ctx.conditions_since(misfit.frame.ctx)
        if (
            is_sure
            and not misfit.ctx.is_under("try", "probe")
            and misfit.frame not in reporter.broken
        ):
            _report_misfit(reporter, misfit)
    for loop in reporter.events(LoopTraced):
        if loop.frame not in reporter.broken and not loop.ctx.is_under("try", "probe"):
            _check_order(reporter, loop)
    for start in reporter.events(StartMisfit):
        if not start.ctx.is_under("try", "probe"):
            _report_start(reporter, start)
    reading = {
        frame.site.node
        for frame in reporter.trace.frames
        if frame.api.endswith("scan") and _reads_state(frame)
    }
    for event in reporter.events(LoopInput):
        if event.site.node in reading and (source := _batch_behind(event.value)):
            reporter.report(
                "LF101",
                "warning",
                event.site,
                "`scan` runs over the batch axis, so each sample goes on from the one before it",
                ctx=event.ctx,
                related=[*chain(event.ctx), (source.site, "its first axis is the batch")],
                note="`scan` takes slices along the first axis.",
                advice="Swap the batch and time axes before the scan, and back after it.",
            )


def _report_misfit(reporter: Reporter, misfit: Misfit) -> None:
    parts, api = exact_items(misfit.value), misfit.frame.api.rpartition(".")[2]
    given = "a scalar" if parts is None else f"a sequence of {counted(len(parts))}"
    use = {
        "unpack": f"is unpacked to {counted(misfit.count, 'name')}",
        "index": "has no such item",
        "axis": "has no such axis",
        "arithmetic": "is used as one tensor",
    }[misfit.use]
    advice = _ORDER.get(api, "Start the loop with values of the form that its function takes.")
    mistake: Mistake | None = _swapped(reporter, misfit) if parts is None else None
    if misfit.value is misfit.frame.returned:
        advice = "It returns all its loop variables, in order."
        loop = next((e for e in reporter.events(LoopTraced) if e.frame is misfit.frame), None)
        if loop and misfit.use == "unpack" and len(loop.names) == len(loop.entered):
            mistake = FewerNames(misfit.site, tuple(loop.names))
    else:
        reporter.note_misfed(misfit.frame)
        if api == "RNN" and misfit.use == "unpack" and len(parts or ()) == 1:
            mistake = UndeclaredStates(misfit.site, misfit.count)
    reporter.report(
        "LF101",
        "error",
        misfit.site,
        f"`{api}` hands this {given}, which {use}",
        ctx=misfit.ctx,
        related=chain(inside(misfit.frame)),
        advice=advice,
        mistake=mistake,
        raises="to unpack" if parts is not None and misfit.use == "unpack" else "",
    )


def _check_order(reporter: Reporter, loop: LoopTraced) -> None:
    frame = loop.frame
    site = frame.args.where("body_fun") if frame.args and frame.api.endswith("fori_loop") else None
    for variable in variables_of(loop) if site else ():
        sources = ancestors(variable.back, since=frame.born)
        is_counter = any(each.op == "element" and each.frame is frame for each in sources)
        is_scalar = (
            type_of(variable.back).shape == () and variable.given.declared and is_checked(frame)
        )
        # A body may well ignore its state, unless it names that as a counter.
        unread = loop.callbacks["step"].unread if loop.callbacks else ()
        is_unread = variable.name in unread and variable.name in _COUNTERS
        is_lost = is_unread and variable.start not in sources and not has_effects(reporter, frame)
        if site and is_counter and (is_scalar or is_lost) and variable.given not in sources:
            reporter.note_misfed(frame)
            reporter.report(
                "LF101",
                "error" if is_scalar else "warning",
                site,
                "this computes the next state from the counter, and not from the state",
                ctx=frame.ctx,
                related=variable.related(),
                advice=_ORDER["fori_loop"],
                mistake=Swapped(loop.callbacks["step"]) if loop.callbacks else None,
            )


def _swapped(reporter: Reporter, misfit: Misfit) -> Swapped | None:
    """The function treats a scalar that comes first as if it were the argument after it."""
    frame = misfit.frame
    given = (e for e in reporter.events(CallbackGiven) if e.args is frame.args and e.count == 2)
    function = next(given, None)
    handed = frame.bodies[-1].given if frame.bodies else []
    is_first = len(handed) > 1 and is_same(handed[-2], misfit.value)
    return Swapped(function.callback) if function and function.callback and is_first else None


def _report_start(reporter: Reporter, start: StartMisfit) -> None:
    mistake, subject = None, start.subject or UNKNOWN
    if start.kind == "no size":
        message = "this cell has no `state_size`, so the RNN cannot make its first state"
        advice = "Set `self.state_size` in the cell's `__init__`, to the width of each state."
    elif start.kind == "not copied":
        message = f"`Bidirectional` copies the cell from this config, which lacks `{start.option}`"
        advice = f"Add `{start.option}` to it."
    elif start.kind == "no length":
        message = "an RNN cannot be unrolled over a number of steps that is not known"
        advice = "Give its input a fixed length, or drop `unroll=True`."
    elif start.kind == "count":
        given = len(list(leaves(subject)))
        message = f"this needs a state of {counted(start.count)}, and is given {given}"
        advice = "An LSTM has a hidden and a cell state, and each layer and direction has its own."
    else:
        message = "with no initial state, the RNN needs a `dtype` to make one"
        advice = "Give it the dtype of its inputs."
        dtype = type_of(subject).dtype
        changes = "the state starts from zeros" + ", and float32 is a guess" * (not dtype)
        value = f"{{tf}}.{dtype or 'float32'}"
        mistake = MissingOption(Visit(start.site, start.ctx), start.args, "dtype", value, changes)
    reporter.report(
        "LF101",
        "warning" if start.has_default else "error",
        start.site,
        message,
        ctx=start.ctx,
        related=[(subject.site.head, "it is copied here")] if isinstance(subject, Handle) else [],
        advice=advice,
        mistake=mistake,
    )


def _reads_state(frame: Frame) -> bool:
    """A scan whose outputs do without its state is a map."""
    pair = exact_items(frame.result) if frame.api.startswith("keras") else None
    sources = ancestors(pair[-1] if pair else frame.result, since=frame.born)
    return any(each in sources for each in tensors_of(frame.carried))


def _batch_behind(value: Value) -> Tensor | None:
    """The batch of sequences that a layer is applied to, where the value is just that."""
    if not isinstance(value, Tensor) or value.op != "argument" or len(value.shape or ()) < 2:
        return None
    if (value.shape or ())[1] == 1:  # with no axis for time, the rows may be the steps
        return None
    source = value.link[0] if value.link else None
    if not isinstance(source, Tensor) or KERAS_INPUT not in source.marks:
        return None
    return source if source.op in ("Input", "layer") else None
