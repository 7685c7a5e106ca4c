"""When a `tf.function` surely runs a graph that it has traced before."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.facts.call_events import Called
from loopfix.facts.call_keys import call_key, has_known_type, key_of
from loopfix.facts.context import Context, PythonLoop
from loopfix.facts.conversion import type_of
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.queries import const_of, is_number, leaves, options_of
from loopfix.facts.types import is_fixed
from loopfix.facts.values import ABSENT, Const, Function, Holder, Tensor, Value, Variable

_TENSORS = ("step", "indices", "ids")  # of a summary and of a lookup
_SIZES = frozenset(["shape", "dims", "start", "num_rows"])


def share_trace(first: Called, later: Called) -> bool:
    """Whether, where the later call is made, it runs the graph of the first."""
    is_alike = first.function.state is later.function.state and first.key == later.key
    return is_alike and follows(later.ctx, first.ctx)


def loops_reusing(call: Called, calls: list[Called], *, remaking: bool = False) -> list[PythonLoop]:
    """The Python loops around a call whose passes all run its first trace.

    `remaking`: those too that make variables.
    """
    wrapper = call.function.state
    return [
        loop
        for loop in call.ctx.loops
        if wrapper and wrapper.born < loop.born and loop.count != 1
        if remaking or not loop.makes_state
        if (_repeats(call, loop) if loop.is_summed_up else _is_repeated(call, loop, calls))
    ]


def _is_repeated(call: Called, loop: PythonLoop, calls: list[Called]) -> bool:
    """Each pass of a short loop is traced, so its calls can be compared."""
    passes = [each for each in calls if each.site == call.site and loop in each.ctx.loops]
    types = {tuple(map(type_of, each.keyed)) for each in passes}
    is_alike = all(each.key == call.key for each in passes)
    return len(passes) > 1 and (is_alike or (len(types) == 1 and _repeats(call, loop)))


def _repeats(call: Called, loop: PythonLoop) -> bool:
    """Whether the next pass gives the same objects and numbers, and tensors of the same types."""
    if not all(_is_steady(each, loop) for each in call.keyed):
        return False
    if call.has_signature:
        return True
    is_unchanged = call_key(call.args) == call.key  # a list may have grown since
    is_kept = all(key_of(old) == key_of(new) for old, new in _replaced(call, loop))
    return is_unchanged and is_kept and not is_sized_by(call, loop)


def _is_steady(value: Value, loop: PythonLoop) -> bool:
    if isinstance(value, (Holder, Variable)):
        return value.born <= loop.born
    if isinstance(value, Function):
        return loop not in value.ctx.loops
    if isinstance(value, Tensor) and value.op == "get_next":
        return all(map(is_fixed, (value.shape or ())[1:]))  # else the pass may pick a size
    is_row = isinstance(value, Tensor) and value.op == "part" and value.born <= loop.born
    return is_row or loop not in value.marks or has_known_type(value) or _is_batch(value, loop)


def _is_batch(value: Value, loop: PythonLoop) -> bool:
    """Data that each pass fetches has few shapes, unless the number of the pass goes into it."""
    is_scalar = isinstance(value, Const) or is_number(value) or getattr(value, "kind", "") == "text"
    return not is_scalar and loop.counter not in value.marks


def _replaced(call: Called, loop: PythonLoop) -> Iterator[tuple[Value, Value]]:
    """The arguments in whose places a pass may leave something else, each with that."""
    for write in (write for each in loop.writes.values() for write in each.values()):
        if write.old and (write.old in call.keyed or write.new in call.keyed):
            yield write.old, write.new
    scope, given = loop.ctx.activation.scope, call.args.bound()
    for key, site in call.args.written.items():
        name, *attributes = site.brief.split(".")
        is_rebound = type(given.get(key)) is Tensor and (scope, name) in loop.rebinds
        if key in given and (attributes or is_rebound):
            lasts = options_of(scope.slots.get(name, ABSENT))
            for attribute in attributes:
                held = (e.slots.get(attribute, ABSENT) for e in lasts if isinstance(e, Holder))
                lasts = tuple(option for each in held for option in options_of(each))
            yield from ((given[key], each) for each in lasts if each is not ABSENT)


def is_sized_by(call: Called, loop: PythonLoop) -> bool:
    """Whether an argument's shape may follow the loop, or a number that the trace has captured."""
    made = (each for value in call.args.values() for each in ancestors(value, since=loop.born))
    sizes = (size for each in made if each.born > loop.born for size in sizes_given(each))
    captured = [value for _, value in call.traced.captured.values()]
    return any(loop in size.marks or size in captured for size in sizes)


def is_batch_size(number: Value, call: Called) -> bool:
    """Another one comes with a trace of its own."""
    batches = (each for each in tensors_of(call.keyed) if each.op == "get_next")
    return any(each.shape and each.shape[0] == const_of(number, 0) for each in batches)


def sizes_given(op: Tensor) -> list[Value]:
    """The whole numbers among its arguments, apart from its data."""
    given = op.args.bound() if op.args else {}
    data = {next(iter(given), None), *_TENSORS} - _SIZES
    options = (each for name, each in given.items() if name not in data)
    numbers = (leaf for each in options for leaf in leaves(each) if not isinstance(leaf, Tensor))
    return [e for e in numbers if type_of(e).dtype != "float32" and e not in op.must_agree]


def follows(later: Context, earlier: Context) -> bool:
    """Whether, where the later code runs, the earlier has run too."""
    count = len(earlier.conditions)
    return later.root == earlier.root and later.conditions[:count] == earlier.conditions


def is_reused(call: Called, calls: list[Called]) -> bool:
    """Whether some later call runs the graph that this one traces."""
    later = calls[calls.index(call) + 1 :]
    return bool(loops_reusing(call, calls)) or any(share_trace(call, each) for each in later)
