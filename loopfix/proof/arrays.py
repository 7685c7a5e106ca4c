"""A write to a TensorArray that begins to take effect must arrive, and must be allowed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import combinations

from loopfix.facts.conversion import type_of
from loopfix.facts.graph import feeding, tensors_of, walk
from loopfix.facts.indices import bounds_of, loop_counted, sum_of
from loopfix.facts.queries import array_of, const_of, is_none, is_plain, leaves
from loopfix.facts.terms import Log, Role, Term
from loopfix.facts.types import is_fully_fixed
from loopfix.facts.values import NONE, UNKNOWN, Const, Seq, Tensor, Value, Variable
from loopfix.proof.claim import Claim, Verdict, named, touches, wrong
from loopfix.proof.graphs import is_in_graph
from loopfix.proof.matching import Matcher
from loopfix.proof.rewrites import is_closed
from loopfix.specs import lookup

_READS = (".read", ".stack", ".gather", ".concat")
_STORES = (".write", ".scatter", ".unstack", ".split")
_COPYING = ("gather", "embedding_lookup")
_ACCESSES = (*_STORES, *_READS)


def check(matcher: Matcher, claim: Claim) -> Iterator[Verdict]:
    log = matcher.before
    renewed = dict(zip(_updates(log), _updates(matcher.after), strict=False))
    writes = [step for step in _updates(log) if touches(step.site, claim.mended)]
    if not claim.intent.keeps_write or not writes:
        return
    if {pair.old for pair in matcher.pairs}.isdisjoint(writes):
        yield wrong("nothing would read the array that it gives")
    for write in writes:
        assert isinstance(write.value, Tensor)
        if write.site and (name := write.site.name_given):
            yield Verdict(f"`{name}` may be meant as a second version of the array")
        array, traced = write.value.array, write.ctx and write.ctx.traced
        for read in _stale_reads(matcher.after, renewed.get(write)):
            yield Verdict(f"{named(read.site)} would still read the array from before the write")
        if not _is_handed_on(renewed.get(write)):
            yield Verdict("the next iteration would still get the array from before the write")
        declared = array.args.get("element_shape") if array and array.args else None
        loops = write.value.ctx.loop_frames()
        is_fixed = (
            isinstance(declared, Seq)
            and is_plain(declared)
            and not any(map(is_none, leaves(declared)))
        )
        if not is_fixed and any(each.over == "dataset" for each in loops):
            yield Verdict("a loop over a dataset would forget the shape of the array's elements")
        grows = array and array.args and const_of(array.args.get("dynamic_size") or NONE, True)
        if grows and traced and traced.is_compiled:
            yield wrong("XLA cannot make an array grow")
        is_open = any(each.api != "for" for each in loops)
        if is_open and traced and traced.is_compiled and write.value.ctx.is_in("GradientTape"):
            yield Verdict("XLA may need a bound on the loop, once a gradient goes through it")
        if _has_rival(log, write.value):
            yield Verdict("another line writes to the array too, so this one may be a leftover")
        # Keras decides for itself whether XLA compiles a model.
        may_grow = bool(grows) and not (traced and traced.kind in ("keras", "unseen"))
        if not (array and _fits(write.value, array, may_grow=may_grow)):
            yield Verdict(f"{named(write.site)} may write outside the array, which fails")
        if not (array and _suits(write, array) and _is_like_others(log, write)):
            yield Verdict(
                f"{named(write.site)} may give the array another dtype or shape, and fail"
            )
    if any(map(is_in_graph, writes)):
        yield from _single_writes(log, writes)
        yield from _single_reads(log, writes)
        yield from _own_buffers(writes)


def _updates(log: Log) -> list[Term]:
    return [step for step in log.steps if getattr(step.value, "updates", "") == "array"]


def _stale_reads(log: Log, mended: Term | None) -> Iterator[Term]:
    """Those that come after the write, or in its loop, and are of a version that lacks it."""
    write = mended and mended.value
    if not isinstance(write, Tensor) or not (array := write.array):
        return
    loops = {each for each in write.ctx.loop_frames() if each.born > array.born}
    for read in (step for step in log.steps if step.head in _READS):
        made, version = read.value, read.parts["self"].thing.value or UNKNOWN
        if not isinstance(made, Tensor) or array_of(version) is not array:
            continue
        is_later = made.born > write.born or not loops.isdisjoint(made.ctx.frames())
        if is_later and not _has_write(version, write):
            yield read


def _is_handed_on(mended: Term | None) -> bool:
    """Whether each loop that shares the array carries a version that has the write."""
    write = mended and mended.value
    if not isinstance(write, Tensor) or not (array := write.array):
        return True
    for loop in (each for each in write.ctx.loop_frames() if each.born > array.born):
        backs = [back for each in tensors_of(loop.carried) for back in each.link[1:]]
        if not any(_has_write(back, write) for back in backs):
            return False
    return True


def _has_write(version: Value, write: Tensor) -> bool:
    return any(each.site == write.site for each in walk(version, _earlier_versions))


def _earlier_versions(array: Tensor) -> list[Tensor]:
    return tensors_of([*array.inputs[:1], *array.link])


def _has_rival(log: Log, write: Tensor) -> bool:
    """Whether the array is full already, or the same pass writes to the same place or its end."""
    others = (
        e.value for e in _updates(log) if isinstance(e.value, Tensor) and e.site != write.site
    )
    is_filled = any(e.op == "unstack" for e in walk(write, _earlier_versions))
    return is_filled or any(
        (_follows(write, other) or _follows(other, write)) and not _differ_in_place(write, other)
        for other in others
        if other.op == "write" and other.array is write.array and other.frame is write.frame
    )


def _follows(later: Tensor, earlier: Tensor) -> bool:
    return earlier in walk(later, lambda each: each.inputs[:1])


def _differ_in_place(first: Tensor, second: Tensor) -> bool:
    one, other = (sum_of(each.args.get("index") if each.args else None) for each in (first, second))
    return bool(one.beyond(other))


def _suits(write: Term, array: Tensor) -> bool:
    """Whether each value is known to have the array's dtype, and one and the same shape."""
    dtype, shape = type_of(_value_given(write))
    # An open size of a loop's value may be another one on each iteration.
    return write.head == ".write" and dtype == array.dtype is not None and is_fully_fixed(shape)


def _is_like_others(log: Log, write: Term) -> bool:
    """An array that infers no shape takes any, and fails only as its items are joined."""
    assert isinstance(write.value, Tensor)
    array = write.value.array
    if not array or not array.args or const_of(array.args.get("infer_shape") or Const(True)):
        return True
    stores = (step for step in log.steps if step.head in _STORES and step.role is Role.OP)
    others = (e for e in stores if array_of(e.parts["self"].value or UNKNOWN) in (array, None))
    shape = type_of(_value_given(write)).shape
    return all(e.head == ".write" and type_of(_value_given(e)).shape == shape for e in others)


def _value_given(write: Term) -> Value:
    args = getattr(write.value, "args", None)
    return (args and args.get("value")) or UNKNOWN


def _fits(write: Tensor, array: Tensor, *, may_grow: bool) -> bool:
    """Whether the index is a number or a counter, from 0 or more to below the size."""
    index = write.args.get("index") if write.args else None
    if isinstance(index, Tensor) and index.op == "size" and may_grow:
        return True
    first, last = bounds_of(index)
    excess = last and array.args and last.beyond(sum_of(array.args.get("size")))
    is_below = type(excess) is int and excess < 0
    return first.base is None and first.offset >= 0 and (may_grow or is_below)


def _single_writes(log: Log, mended: list[Term]) -> Iterator[Verdict]:
    """TensorFlow 1 refuses a write to a place of an array that was written or read before."""
    accesses = [step for step in log.steps if step.head in _ACCESSES and step.role is Role.OP]
    for write in (step for step in mended if step in accesses):
        assert isinstance(write.value, Tensor)
        if not _moves_on(write.value):
            yield Verdict(f"{named(write.site)} may write to one place twice, which fails")
        for other in accesses:
            is_after = other.head in _READS and not (other.ctx and other.ctx.frame)
            roots = {array_of(each.parts["self"].value or UNKNOWN) for each in (write, other)}
            is_rival = other is not write and not is_after and (len(roots) == 1 or None in roots)
            if is_rival and not _are_apart(write, other):
                yield Verdict(f"{named(other.site)} may use the same place, which then fails")


def _single_reads(log: Log, mended: list[Term]) -> Iterator[Verdict]:
    """A read clears its place, so a second one would fail even after the write."""
    for array in dict.fromkeys(getattr(each.value, "array", None) for each in mended):
        if array and array.args and const_of(array.args.get("clear_after_read")) is False:
            continue
        reads = [
            step
            for step in log.steps
            if step.head in _READS and array_of(step.parts["self"].value or UNKNOWN) is array
        ]
        for read in (each for each in reads if _may_repeat(each)):
            yield Verdict(f"{named(read.site)} may read one place twice, which fails")
        for first, second in combinations(reads, 2):
            is_retrace = _route(first) == _route(second) and not _is_repeated(first, array)
            if not is_retrace and not _are_apart(first, second):
                yield Verdict(f"{named(second.site)} may read a place that is already cleared")


def _is_repeated(read: Term, array: Tensor | None) -> bool:
    return bool(read.ctx and array and any(loop.born > array.born for loop in read.ctx.loops))


def _may_repeat(read: Term) -> bool:
    op = read.value
    if not isinstance(op, Tensor) or read.head not in (".read", ".gather"):
        return False
    array = array_of(read.parts["self"].value or UNKNOWN)
    return read.head == ".gather" or not _moves_on(op.changed(array=array))


def _own_buffers(mended: list[Term]) -> Iterator[Verdict]:
    """An array keeps no copy, and a reference variable hands out its own memory."""
    for write in mended:
        sources = walk(_value_given(write), _may_share_with)
        if any(isinstance(each, Variable) or each.updates == "variable" for each in sources):
            yield Verdict(f"{named(write.site)} may store a variable's memory, which then changes")


def _may_share_with(op: Tensor) -> list[Tensor]:
    """Any op may hand on its operand's memory, unless it is known to compute new numbers."""
    computes = len(op.must_agree) > 1 or lookup.gives_float(op.call) or op.op.startswith(_COPYING)
    return [] if computes else feeding(op)


def _route(access: Term) -> Hashable:
    return access.ctx.route(access.site) if access.ctx and access.site else access


def _are_apart(first: Term, second: Term) -> bool:
    indices = [_index(first), _index(second)]
    return all(map(is_closed, indices)) and indices[0].head != indices[1].head


def _index(access: Term) -> Term:
    return access.parts.get(0) or access.parts.get("index") or access


def _moves_on(write: Tensor) -> bool:
    """Whether each iteration that shares the array writes at the loop's own counter."""
    counted, array = loop_counted(write.args.get("index") if write.args else None), write.array
    loops = [each for each in write.ctx.loop_frames() if not array or array.born < each.born]
    return not loops or [counted] == loops
