"""LF106: a `tf.function` or a Keras step keeps a value that the program goes on to replace."""

from __future__ import annotations

from itertools import product

from loopfix.checks.calls import follows, is_batch_size, loops_reusing, share_trace
from loopfix.checks.reporting import Reporter
from loopfix.core.sites import Site
from loopfix.facts.call_events import Called, Rebound
from loopfix.facts.context import PythonLoop, Slot, Traced
from loopfix.facts.conversion import is_numpy, type_of
from loopfix.facts.events import Event
from loopfix.facts.keras_events import ChangedBetweenSteps, StaleTrainable, Stepped
from loopfix.facts.marks import RANDOM
from loopfix.facts.queries import const_of, is_frozen_object, is_number, is_same, leaves, marks_of
from loopfix.facts.values import NONE, Const, Handle, Instance, Plain, Symbol, Tensor, Value

_COPIES = ("identity", "stop_gradient", "convert_to_tensor")
_OF_KERAS = "Keras runs a model's Python once, and keeps that graph until the next `compile`."


def check(reporter: Reporter) -> None:
    order = {event: index for index, event in enumerate(reporter.trace.events)}
    calls, changes = list(reporter.events(Called)), list(reporter.events(Rebound))
    _check_steps(reporter, order, changes)
    for call in calls:
        loops = loops_reusing(call, calls) if call.traced.captured else []
        for slot, (read, value) in call.traced.captured.items():
            if isinstance(const_of(value), str) and value not in call.traced.compared:
                continue  # it may be no more than a label
            if type_of(value).dtype == "int32" and is_batch_size(value, call):
                continue
            for change in changes:
                if (
                    change.slot != slot
                    or order[change] < order[call]
                    or not _is_change(value, change)
                    or _may_cancel(change, changes)
                ):
                    continue
                undone = [
                    order[each]
                    for each in changes
                    if each.slot == slot and order[each] > order[change]
                    if not _differs(value, each.value) and follows(change.ctx, each.ctx)
                ]
                end = min(undone, default=len(order))
                later = (each for each in calls if order[change] < order[each] < end)
                is_kept = not undone and any(_goes_on(loop, change) for loop in loops)
                is_called_again = is_kept or any(
                    share_trace(call, each) for each in later if not _still_reads(each, slot, value)
                )
                if is_called_again and slot not in call.traced.writes:
                    _report(reporter, change.site, call, slot)
            if isinstance(value, Plain) and value.counts in loops and value.counts:
                _report(reporter, read, call, slot, value.counts.site.head)
            for loop in loops if slot not in call.traced.writes else ():
                if site := _set_anew(loop, slot, value):
                    _report(reporter, site, call, slot, loop.site.head)
            for loop in loops_reusing(call, calls, remaking=True):
                if slot in loop.rebinds and _is_made_by_pass(value, call, loop):
                    _report(reporter, read, call, slot, loop.site.head)


def _check_steps(reporter: Reporter, order: dict[Event, int], changes: list[Rebound]) -> None:
    for changed in reporter.events(ChangedBetweenSteps):
        _report_step(reporter, changed.site, changed.traced, changed.slot)
    for stale in reporter.events(StaleTrainable):
        reporter.report(
            "LF106",
            "warning",
            stale.site,
            "`trainable` has changed, but the traced step goes on training the same weights",
            ctx=stale.ctx,
            related=[(stale.layer, "it has changed for this layer")],
            note=_OF_KERAS,
            advice="Call `compile` again first.",
        )
    steps = list(reporter.events(Stepped))
    for step, change in product(steps, changes):
        _, value = step.traced.captured.get(change.slot, (None, NONE))
        if order[change] < order[step] or not is_number(value) or change.slot in step.traced.writes:
            continue
        # Other data may have other shapes, and so a trace of its own.
        is_run_again = any(
            each.traced.wrapper is step.traced.wrapper
            and all(map(_is_equal, leaves(each.data), leaves(step.data)))
            for each in steps
            if order[each] > order[change] and follows(each.ctx, change.ctx)
            if change.slot in each.traced.captured
            and each.traced.captured[change.slot][1] is change.value
        )
        if is_run_again and step.traced.wrapper and _is_change(value, change):
            _report_step(reporter, change.site, step.traced, change.slot)


def _report_step(reporter: Reporter, site: Site, traced: Traced, slot: Slot) -> None:
    read = traced.captured[slot][0]
    reporter.report(
        "LF106",
        "warning",
        site,
        f"`{read.brief}` changes, but Keras's traced step keeps its first value",
        ctx=traced.ctx,
        related=[
            (traced.site.head, "the step is traced here"),
            (read, "and keeps what it reads here"),
        ],
        note=_OF_KERAS,
        advice=f"Make `{read.brief}` a variable that is not trainable, and `assign` to it.",
    )


def _may_cancel(change: Rebound, changes: list[Rebound]) -> bool:
    """Two steps by unknown amounts, such as `x /= k` and `x *= k`, may undo each other."""
    steps = {each.site for each in changes if each.slot == change.slot and each.site.is_stepped}
    return change.site in steps and len(steps) > 1 and not isinstance(change.value, Const)


def _goes_on(loop: PythonLoop, change: Rebound) -> bool:
    """Whether a later pass surely calls the same function after the change."""
    is_last = any((each.site, each.arm) in loop.last_arms for each in change.ctx.conditions)
    return loop in change.ctx.loops and not is_last and not loop.makes_functions


def _still_reads(call: Called, slot: Slot, value: Value) -> bool:
    """As it does where the change is in the other arm of a test."""
    return slot in call.traced.captured and not _differs(value, call.traced.captured[slot][1])


def _set_anew(loop: PythonLoop, slot: Slot, value: Value) -> Site | None:
    """The one place where pass after pass gives it another value, as a schedule does."""
    if not (only := loop.only_write(slot)):
        return None
    site, write = only
    tests = write.ctx.conditions[len(loop.ctx.conditions) :]
    is_drawn = RANDOM in value.marks and loop in value.marks
    varies = write.is_step(site) or loop.counter in value.marks or is_drawn
    return site if varies and all(each.site.form == "periodic" for each in tests) else None


def _is_made_by_pass(value: Value, call: Called, loop: PythonLoop) -> bool:
    """Where both it and the call's tensors follow the loop, each pass may have its own shapes."""
    if not is_frozen_object(value) or value.born < loop.born or not loop.is_summed_up:
        return False
    is_sure = not value.ctx.conditions_since(loop.ctx)
    follows_loop = loop in marks_of(*call.keyed) and _depends(value, loop)
    return is_sure and not follows_loop


def _depends(value: Value, loop: PythonLoop, depth: int = 4) -> bool:
    held = value.parts if isinstance(value, Handle) else getattr(value, "slots", {}).values()
    inner = (leaf for each in held for leaf in leaves(each) if depth)
    return loop in value.marks or any(_depends(each, loop, depth - 1) for each in inner)


def _is_change(old: Value, change: Rebound) -> bool:
    """Data that is not known may be set to what it was, unless something moves it on."""
    new = change.value
    is_moved = change.site.is_stepped or not new.marks.isdisjoint([RANDOM, *change.ctx.loops])
    if is_moved or not isinstance(old, Plain) or not isinstance(new, Plain):
        return _differs(old, new)
    is_remade = new.site and new.site == old.site and change.site.brief not in new.site.brief
    return not is_number(old) and not is_remade and _differs(old, new)


def _is_equal(old: Value, new: Value) -> bool:
    """Whether it is the same value, or a tensor that one call builds from equal constants."""
    if isinstance(old, Const) and isinstance(new, Const):
        return bool(old.value == new.value)
    if isinstance(old, Symbol) and isinstance(new, Symbol):
        return old.is_steady and old.name == new.name
    if is_same(old, new) or not isinstance(old, Tensor) or not isinstance(new, Tensor):
        return is_same(old, new)
    if new.op in _COPIES and len(new.inputs) == 1 and type(old) is Tensor:
        return _is_equal(old, new.inputs[0])
    if new.updates == "variable":  # an assignment gives its variable back
        return True
    if not old.args or not new.args or old.site != new.site or new.inputs or RANDOM in new.marks:
        return False
    ones, others = ([e for v in each.values() for e in leaves(v)] for each in (old.args, new.args))
    return len(ones) == len(others) and all(map(_is_equal, ones, others))


def _differs(old: Value, new: Value) -> bool:
    if _is_equal(old, new):
        return False
    if is_frozen_object(old):
        return is_frozen_object(new)
    if is_numpy(old):  # a copy or a shuffle is no new data
        return isinstance(new, Plain) and not is_same(old, new.picked_from or new)
    return isinstance(const_of(new), str) if isinstance(const_of(old), str) else is_number(new)


def _report(
    reporter: Reporter, site: Site, call: Called, slot: Slot, loop: Site | None = None
) -> None:
    read, value = call.traced.captured[slot]
    # A model and its optimizer that are made together are one mistake.
    mistake = call.function.state, None if isinstance(value, (Handle, Instance)) else read.node
    if mistake in reporter.broken:
        return
    reporter.broken.add(mistake)
    related = [
        (call.site.head, "the function is traced here"),
        (read, "and keeps what it reads here"),
    ]
    reporter.report(
        "LF106",
        "warning",
        site,
        f"`{read.brief}` changes, but the traced function keeps its first value",
        ctx=call.ctx,
        related=[*related, (loop, "it changes on each pass of this loop")] if loop else related,
        note="A `tf.function` runs its Python once, to build a graph that later calls run.",
        advice=f"Make the `tf.function` anew for each `{read.brief}`."
        if isinstance(value, (Handle, Instance))
        else f"Make `{read.brief}` one `tf.Variable` and `assign` to it, or pass it as a tensor.",
    )
