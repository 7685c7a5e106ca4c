"""LF206: a `tf.function` is made anew, or given a new Python number, on each pass of a loop."""

from __future__ import annotations

from loopfix.checks.calls import is_sized_by, sizes_given
from loopfix.checks.reporting import Reporter, is_short_test
from loopfix.core.sites import Site
from loopfix.facts.call_events import Called, Rebound
from loopfix.facts.context import PythonLoop
from loopfix.facts.conversion import type_of
from loopfix.facts.queries import is_none, is_number, is_tensor
from loopfix.facts.repairs import Retraced
from loopfix.facts.values import Plain, Tensor, Value

# TensorFlow's own warning needs five traces, and a few cost little.
_LONG = 10
_MANY = 100
_NOTE = "Each trace takes far longer than a run, and its graph is kept."


def check(reporter: Reporter) -> None:
    for call in reporter.events(Called):
        loop = call.ctx.loops[-1] if call.ctx.loops else None
        if not loop or call.mode != "eager" or call.ctx.conditions_since(loop.ctx) - {"try"}:
            continue
        if not call.function.state or call.only_traces:
            continue
        if call.function.state.born > loop.born:
            if _is_long(loop):
                _check_function(reporter, call, loop)
        elif not call.has_signature:
            _check_numbers(reporter, call, call.function.state.born)


def _is_long(loop: PythonLoop) -> bool:
    return (loop.count or _LONG) >= _LONG and not loop.makes_state and not is_short_test(loop)


def _check_numbers(reporter: Reporter, call: Called, made: int) -> None:
    given = call.args.bound()
    for loop in reversed(call.ctx.loops):
        is_sure = made < loop.born and not call.ctx.conditions_since(loop.ctx) - {"try"}
        # An outer loop of unknown length, such as one over epochs, may well be short.
        is_known = loop.count or loop is call.ctx.loops[-1]
        # An outer loop brings the same few numbers again, and finds their traces.
        outer = [e for e in loop.ctx.loops if made < e.born and (loop.count or _MANY) < _MANY]
        if is_sure and is_known and _is_long(loop) and not _is_needed(reporter, call, loop):
            for key, site in call.args.written.items():
                is_new = key in given and given[key].marks.issuperset(outer)
                if is_new and _is_new_each_pass(given[key], site, loop):
                    _report_number(reporter, call, loop, site)


def _is_needed(reporter: Reporter, call: Called, loop: PythonLoop) -> bool:
    """Whether the number may set a size or an option, or how many ops the graph has."""
    ops = _ops_of(reporter, call)
    sizes = (size for op in ops if op.kind != "op" for size in sizes_given(op))
    is_option = loop in call.traced.needs_python or any(loop in size.marks for size in sizes)
    is_depth = any(each.is_counted and not each.count for op in ops for each in op.ctx.loops)
    return is_option or is_depth or is_sized_by(call, loop)


def _ops_of(reporter: Reporter, call: Called) -> list[Tensor]:
    return [op for op in reporter.trace.ops if op.ctx.traced is call.traced]


def _is_new_each_pass(value: Value, given_as: Site, loop: PythonLoop) -> bool:
    if isinstance(value, Plain) and value.counts is loop:
        return True
    # A float that each pass decays or raises. A whole number, such as a size, may be for Python.
    if not is_number(value) or type_of(value).dtype != "float32":
        return False
    name = given_as.brief.rpartition(".")[2]
    writes = (loop.only_write(slot) for slot in loop.writes if slot[1] == name)
    return any(
        value in (write.old, write.new)
        and write.is_step(site)
        and not write.ctx.conditions_since(loop.ctx)
        for site, write in filter(None, writes)
    )


def _check_function(reporter: Reporter, call: Called, loop: PythonLoop) -> None:
    """One that reads the names of its pass, or serves different things, needs its traces."""
    is_long = loop.count or loop.is_counted or loop.is_over_data
    is_alike = not call.captures_pass and (loop.is_over_data or not loop.differs)
    # A new trace draws anew with NumPy, and starts the numbers of a seeded op again.
    seeds = (op.args.keyword("seed") for op in _ops_of(reporter, call) if op.args)
    is_alike = is_alike and not call.traced.draws and all(map(is_none, seeds))
    is_alike = is_alike and not is_sized_by(call, loop)
    changes = (each for each in reporter.events(Rebound) if loop in each.ctx.loops)
    is_alike = is_alike and not any(each.slot in call.traced.captured for each in changes)
    if is_long and is_alike and call.function.site in loop.remade:
        reporter.report(
            "LF206",
            "warning",
            call.function.site,
            "this `tf.function` is made anew on each pass, so each pass traces it again",
            ctx=call.ctx,
            related=[(loop.site.head, "in this loop"), (call.site.head, "it is called here")],
            note=_NOTE,
            advice="Make it once, before the loop.",
            mistake=Retraced(call, loop, None),
        )


def _dtype_needed(reporter: Reporter, call: Called, loop: PythonLoop) -> str | None:
    """As a tensor it no longer takes the dtype of those that it meets. Empty if any will do."""

    def is_given(value: Value) -> bool:
        return is_number(value) and (loop in value.marks or value in call.args.values())

    ops = _ops_of(reporter, call)
    met = [each for op in ops if any(map(is_given, op.must_agree)) for each in op.must_agree]
    dtypes = {type_of(each).dtype or "float32" for each in met if is_tensor(each)}
    casts = (op.args.first() for op in ops if op.op == "cast" and op.args)
    if not dtypes and any(map(is_given, casts)):
        return ""
    return dtypes.pop() if len(dtypes) == 1 else None


def _report_number(reporter: Reporter, call: Called, loop: PythonLoop, site: Site) -> None:
    dtype = _dtype_needed(reporter, call, loop)
    reporter.report(
        "LF206",
        "warning",
        site,
        f"`{site.brief}` is another Python number on each pass, so each pass makes a new trace",
        ctx=call.ctx,
        related=[(loop.site.head, "in this loop"), (call.function.site.head, "the function")],
        note=_NOTE,
        advice=f"Pass `tf.constant({site.brief})`.",
        mistake=None if dtype is None else Retraced(call, loop, site, dtype),
    )
