"""LF112: a TensorArray is too small, is read or written twice, or is given what it cannot hold."""

from __future__ import annotations

from itertools import combinations, product

from loopfix.checks.reporting import Reporter, chain, grouped, is_unconditional
from loopfix.checks.words import shape_text
from loopfix.core.sites import Site
from loopfix.facts.call_events import Called
from loopfix.facts.context import Frame
from loopfix.facts.conversion import type_of
from loopfix.facts.dtypes import differ, sure_dtype
from loopfix.facts.events import ArrayAccess, Evaluation
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.indices import run_of, sum_of, writes_past_end
from loopfix.facts.queries import const_of, exact_items, is_none, is_tensor, marks_of
from loopfix.facts.repairs import MissingOption, Mistake, Visit, WrongOperand
from loopfix.facts.types import DYNAMIC, Shape
from loopfix.facts.values import Const, Tensor, Value
from loopfix.specs import lookup

_WHOLE_READS = ("stack", "concat")
FILLS = ("unstack", "scatter", "split")  # these may set the size
_BY_ROW = ("reduce_", "arg", "matmul", "softmax", "log_softmax", "cast", "identity", "squeeze")


def check(reporter: Reporter) -> None:
    sure = [e for e in reporter.accesses() if _is_in_graph(e) and is_unconditional(e.ctx)]
    for access in reporter.accesses():
        if not access.ctx.is_under("try", "probe"):
            _check_crossing(reporter, access)
    for accesses in grouped(sure, lambda access: access.array):
        for access in accesses:
            _check_types(reporter, access, accesses)
            _check_batches(reporter, access, accesses)
            if not any(each.method in FILLS for each in accesses):
                _check_size(reporter, access)
        if accesses[0].mode == "graph" and not reporter.trace.dialect.control_flow_v2:
            _check_repeats(reporter, accesses)
    eager = [e for e in reporter.accesses() if _is_eager(e) and is_unconditional(e.ctx)]
    for accesses in grouped(eager, lambda access: access.array):
        _check_repeats(reporter, _never_refilled(accesses))


def _is_eager(access: ArrayAccess) -> bool:
    return access.mode == "eager" and not access.ctx.assumed and not access.array.symbolic


def _never_refilled(accesses: list[ArrayAccess]) -> list[ArrayAccess]:
    """Eager code may write a place again, so only reads that no write comes back to count."""

    def is_ahead(write: ArrayAccess, read: ArrayAccess) -> bool:
        gap = sum_of(write.args.get("index")).beyond(sum_of(read.args.get("index")))
        return write.method == "write" and bool(_loops(write)) and (gap or 0) > 0

    reads = [each for each in accesses if each.method == "read" and run_of(each.args.get("index"))]
    later = accesses[accesses.index(reads[0]) :] if reads else []
    # With a declared shape, an emptied place is stacked as zeros on purpose.
    is_declared = bool(later) and _option(later[0].array, "element_shape", False) is not False
    kept = [each for each in later if each.method in _WHOLE_READS and not is_declared]
    looped = {*later, *filter(_loops, accesses)}
    writes = [each for each in looped if each.method not in ("read", "size", *_WHOLE_READS)]
    return [each for each in reads if all(is_ahead(write, each) for write in writes)] + kept


def _is_in_graph(access: ArrayAccess) -> bool:
    traced = access.ctx.traced
    is_traced = not traced or traced.certain or (access.ctx.assumed and bool(access.ctx.frame))
    return access.array.symbolic and is_traced


def _report(
    reporter: Reporter,
    access: ArrayAccess,
    message: str,
    advice: str,
    mistake: Mistake | None = None,
    other: tuple[Site, str] | None = None,
) -> None:
    if access.array not in reporter.broken:
        reporter.broken.add(access.array)
        related = [*chain(access.ctx), (access.array.site, "the array is made here")]
        related += [other] if other else []
        reporter.report(
            "LF112",
            "error",
            access.site,
            message,
            ctx=access.ctx,
            related=related,
            advice=advice,
            mistake=mistake,
        )


def _option(array: Tensor, name: str, default: object) -> object:
    """None if it is not known."""
    given = array.args.get(name) if array.args else None
    return default if is_none(given) else const_of(given)


def _with_option(array: Tensor, name: str, value: str, changes: str) -> Mistake | None:
    visit = Visit(array.site, array.ctx)
    return MissingOption(visit, array.args, name, value, changes) if array.args else None


def _check_crossing(reporter: Reporter, access: ArrayAccess) -> None:
    array, traced = access.array, access.ctx.traced
    calls = list(reporter.events(Called))
    if access.receiver.op == "returned array":
        made_in = array.ctx.activation
        _report(
            reporter,
            access,
            "a TensorArray comes back from a `tf.function` as a bare tensor",
            "Stack it inside the function, and return that.",
            other=(made_in.returns[0][0], "it is returned here") if made_in.returns else None,
        )
    carried = tensors_of(each for frame in access.ctx.loop_frames() for each in frame.carried)
    call = next((each for each in calls if each.traced is traced), None)
    is_eager = not array.symbolic and not array.ctx.traced and not access.ctx.lifted
    if call and is_eager and access.method == "write" and any(e.array is array for e in carried):
        _report(
            reporter,
            access,
            "a TensorArray that was made eagerly cannot be carried through a graph loop",
            "Make the array inside the `tf.function`.",
            other=(call.site, "the function is called here"),
        )


def _check_types(reporter: Reporter, access: ArrayAccess, accesses: list[ArrayAccess]) -> None:
    array, index, value = access.array, access.args.get("index"), access.args.get("value")
    name, visit = access.site.subject, Visit(access.site, access.ctx)
    if access.method in ("read", "write") and index and is_tensor(index):
        dtype, where = type_of(index).dtype, access.args.where("index")
        if dtype not in (None, "int32"):
            cast = WrongOperand(visit, where, "int32") if where and "int" in str(dtype) else None
            message = f"a TensorArray takes an int32 index, and this one is {dtype}"
            _report(reporter, access, message, "`tf.cast` it to `tf.int32`.", cast)
    if access.method != "write" or not value or not is_tensor(value):
        return
    dtype = sure_dtype(value, lookup.gives_float)
    if differ(array.dtype, dtype):
        changes = "all that is read from the array gets the new dtype"
        retyped = _with_option(array, "dtype", f"{{tf}}.{dtype}", changes)
        message = f"`{name.brief}` holds {array.dtype}, and is given {dtype}"
        advice = "Make the array with the dtype of its elements."
        _report(reporter, access, message, advice, retyped if type_of(value).dtype else None)
    shape = type_of(value).shape
    for held in _element_shapes(access, accesses):
        if shape is not None and _conflict(held, shape):
            message = (
                f"`{name.brief}` holds elements of {shape_text(held)}, "
                f"and is given {shape_text(shape)}"
            )
            _report(reporter, access, message, "Give every element the same shape.")


def _check_batches(reporter: Reporter, stack: ArrayAccess, accesses: list[ArrayAccess]) -> None:
    writes = (e for e in accesses if e.method == "write" and _surely_with(e, stack))
    for write in writes if stack.method == "stack" else ():
        frame, value = write.ctx.frame, write.args.get("value")
        is_whole = frame and not frame.may_end_early and not _repeats_itself(write)
        if frame and frame.has_short_batch and is_whole and _has_rows(value, frame):
            message = (
                f"the last batch is smaller, so `{stack.site.subject.brief}` cannot be stacked"
            )
            other = write.site, "each batch is written here"
            _report(reporter, stack, message, "Join the batches with `concat()`.", other=other)


def _has_rows(value: Value | None, frame: Frame) -> bool:
    """Whether it has a row for each sample of a loop's batch."""
    while isinstance(value, Tensor) and (value.shape or ())[:1] == (DYNAMIC,):
        if value.op == "element":
            return value.frame is frame
        rows = [each for each in value.inputs if DYNAMIC in (each.shape or ())]
        spec = lookup.spec_of(value.call)
        is_kept = not spec or spec.elementwise or value.op.startswith(_BY_ROW)
        value = rows[0] if rows and is_kept and value.op != "slice" else None
    return False


def _element_shapes(access: ArrayAccess, accesses: list[ArrayAccess]) -> list[Shape]:
    """The one that the array declares, and those that it has taken from earlier writes."""
    array = access.array
    declared = exact_items(array.args.get("element_shape")) if array.args else None
    shapes: list[Shape | None] = [None if declared is None else tuple(map(const_of, declared))]
    if _option(array, "infer_shape", True) is True:
        earlier = accesses[: accesses.index(access)]
        writes = (each for each in earlier if each.method == "write" and _surely_with(each, access))
        shapes += [type_of(value).shape for each in writes if (value := each.args.get("value"))]
    return [shape for shape in shapes if shape is not None]


def _conflict(first: Shape, second: Shape) -> bool:
    sizes = (pair for pair in zip(first, second, strict=False) if None not in pair)
    return len(first) != len(second) or any(a != b and min(a or 0, b or 0) >= 0 for a, b in sizes)


def _branches(access: ArrayAccess) -> list[object]:
    return [*(f for f in access.ctx.frames() if not f.is_loop), *access.ctx.tensor_ifs]


def _surely_with(first: ArrayAccess, second: ArrayAccess) -> bool:
    """Whether neither lies in a branch or behind a test that the array's making does not."""
    made = first.array.ctx
    outer = [*made.frames(), *made.tensor_ifs]
    return all(
        all(each in outer for each in _branches(access)) and not access.ctx.conditions_since(made)
        for access in (first, second)
    )


def _check_size(reporter: Reporter, access: ArrayAccess) -> None:
    array = access.array
    if _option(array, "dynamic_size", False) is not False:
        return
    # An inner loop whose bound follows the index may not run on the last pass.
    run = run_of(access.args.get("index"))
    inner = [each for each in _loops(access) if run and each.born > run.frame.born]
    may_skip = run and run.frame.varies in marks_of(*(e.condition for e in inner if e.condition))
    is_short = writes_past_end(access, trusts_index=_surely_with(access, access) and not may_skip)
    limits = [
        array.args.get("size") if array.args else None,
        *(e.condition for e in _loops(access)),
    ]
    if (access.overflows or is_short) and not access.ctx.compiled and not reporter.is_fed(*limits):
        changes = "the array grows, where its size or the index may be the mistake"
        message = f"this writes past the end of `{access.site.subject.brief}`, which cannot grow"
        advice = "Make the array large enough, or give it `dynamic_size=True`."
        _report(
            reporter, access, message, advice, _with_option(array, "dynamic_size", "True", changes)
        )


def _loops(access: ArrayAccess) -> list[Frame]:
    """Those whose iterations share the array."""
    return [each for each in access.ctx.loop_frames() if each.born > access.array.born]


def _overlap(first: ArrayAccess, second: ArrayAccess) -> bool:
    """Whether two accesses surely meet at some place, if each loop has a few iterations."""
    if second.method in _WHOLE_READS:
        return True
    indices = [each.args.get("index") for each in (first, second)]
    runs = list(map(run_of, indices))
    indices[0] = indices[0] or Const(0)  # `unstack` writes from the first place on
    starts = [run.first if run else sum_of(index) for run, index in zip(runs, indices, strict=True)]
    if runs[0] and runs[1] and runs[0].frame is runs[1].frame:
        gap = sum_of(indices[0]).beyond(sum_of(indices[1]))
        return gap is not None and abs(gap) <= 1
    return starts[0].beyond(starts[1]) == 0


def _run_together(first: ArrayAccess, second: ArrayAccess) -> bool:
    """Each run of a TF1 graph has an array of its own, so the one must need the other."""
    is_before_loop = first.method != "read" and not _loops(first)
    if first.mode == "eager" or is_before_loop or {*_loops(first)} & {*_loops(second)}:
        return True
    sources = ancestors(second.receiver, since=first.array.born)
    return any(each.result_of in _loops(first) for each in sources)


def _are_fetched_apart(reporter: Reporter, first: ArrayAccess, second: ArrayAccess) -> bool:
    """A run leaves out the parts of a loop that its fetches do not need."""
    both = {first.site, second.site}
    runs = (ancestors(each.fetches, since=first.array.born) for each in reporter.events(Evaluation))
    needed = [both.intersection(each.site for each in run) for run in runs]
    is_each_alone = all({site} in needed for site in both)
    return first.mode == "graph" and is_each_alone and both not in needed


def _never_runs(access: ArrayAccess) -> bool:
    """Whether its loop starts past its bound, as one does for a phase that is switched off."""
    run = run_of(access.args.get("index"))
    return bool(run and run.bound and (run.first.beyond(run.bound) or 0) > 0)


def _repeats_itself(access: ArrayAccess) -> bool:
    # A loop on a flag may end after one pass.
    loops = [each for each in _loops(access) if getattr(each.condition, "op", "") != "loop_var"]
    return bool(loops) and sum_of(access.args.get("index")).base is None


def _check_repeats(reporter: Reporter, accesses: list[ArrayAccess]) -> None:
    """In a TF1 graph each place takes one write. There and eagerly, a read empties it."""
    if not accesses:
        return
    array = accesses[0].array
    sure = [each for each in accesses if _surely_with(each, each) and not _never_runs(each)]
    writes = [each for each in sure if each.method == "write"]
    reads = [each for each in sure if each.method == "read"]
    if _option(array, "clear_after_read", True) is not True:
        reads = []
    wholes = [each for each in sure if each.method in _WHOLE_READS]
    fills = [each for each in sure if each.method == "unstack"]
    pairs = [*product(fills, writes), *combinations(writes, 2)]
    pairs += [*combinations(reads, 2), *product(reads, wholes)]
    pairs = [pair for pair in pairs if any(map(_loops, pair)) and _run_together(*pair)]
    twice = [pair for pair in pairs if _overlap(*pair) and not _are_fetched_apart(reporter, *pair)]
    twice += [(each, each) for each in (*writes, *reads) if _repeats_itself(each)]
    for first, second in twice:
        name = second.site.subject.brief
        other = first.site, f"this {'reads' if first in reads else 'writes'} the same place"
        if first not in reads:
            message = f"a place of `{name}` is written twice, which a TF1 graph does not allow"
            _report(reporter, second, message, "Write each place once.", other=other)
        else:
            changes = "the array keeps its elements, and so needs more memory"
            kept = _with_option(array, "clear_after_read", "False", changes)
            message = f"a place of `{name}` is read twice, and the first read clears it"
            _report(
                reporter, second, message, "Give the array `clear_after_read=False`.", kept, other
            )
