"""When a `tf.function` runs a graph that it has traced before, and when it traces another."""

from __future__ import annotations

from collections.abc import Hashable

from loopfix.facts.call_events import Called
from loopfix.facts.context import Context, PythonLoop
from loopfix.facts.conversion import type_of
from loopfix.facts.graph import ancestors, tensors_of
from loopfix.facts.queries import const_of, identity, leaves
from loopfix.facts.types import STATIC
from loopfix.facts.values import UNKNOWN, Const, Function, Holder, Plain, Tensor, Value, Variable

_SIZES = ("shape", "dims", "start", "num_rows")


def signature(call: Called) -> tuple[Hashable, ...]:
    """Calls that surely share a trace have the same one."""
    given = call.args.positional[:1] if call.has_signature else call.args.values()
    values = [leaf for value in given for leaf in leaves(value)]
    if call.has_signature:
        values = [each for each in values if not isinstance(each, (Tensor, Plain, Const))]
    names = () if call.has_signature else tuple(sorted(call.args.keywords))
    return call.function.state, names, *map(_key, values)


def _key(value: Value) -> Hashable:
    if isinstance(value, Const):
        return repr(value.value)
    typed = type_of(value)
    is_known = typed.dtype and _has_known_shape(value)
    if isinstance(value, (Tensor, Plain)) and not isinstance(value, Variable) and is_known:
        return typed
    return identity(value) if isinstance(value, Tensor) else value


def _has_known_shape(value: Value) -> bool:
    shape = type_of(value).shape
    return shape is not None and not {None, STATIC} & set(shape)


def loops_reusing(call: Called, *, remaking: bool = False) -> list[PythonLoop]:
    """The Python loops around a call whose passes all run its first trace.

    `remaking`: those too that make variables. An object of the pass always needs its own trace.
    """
    wrapper = call.function.state
    given = [leaf for value in call.args.values() for leaf in leaves(value)]
    python = [each for each in given if _is_python(each)]
    made = [each.born for each in given if isinstance(each, (Holder, Variable))]
    made_in = [loop for each in given if isinstance(each, Function) for loop in each.ctx.loops]
    return [
        loop
        for loop in call.ctx.loops
        if wrapper and wrapper.born < loop.born and loop.count != 1
        if (remaking or not loop.makes_state) and loop not in made_in
        if max(made, default=0) <= loop.born
        if call.has_signature or not any(loop in each.marks for each in python)
        if call.has_signature or not (is_sized_by(call, loop) or _is_resized(call, loop))
    ]


def is_sized_by(call: Called, loop: PythonLoop) -> bool:
    """Whether an argument's shape may follow the loop, or a number that the trace has captured."""
    made = (each for value in call.args.values() for each in ancestors(value, since=loop.born))
    sizes = (size for each in made if each.born > loop.born for size in _sizes_given(each))
    captured = [value for _, value in call.traced.captured.values()]
    return any(loop in size.marks or size in captured for size in sizes)


def is_size_of_argument(number: Value, call: Called) -> bool:
    """As a batch size may be. Another one then comes with a trace of its own."""
    given = [leaf for value in call.args.values() for leaf in leaves(value)]
    counters = {loop.counter for loop in call.ctx.loops if loop in number.marks}
    if any(counters & each.marks and not _has_known_shape(each) for each in given):
        return not call.has_signature
    batches = (each for each in tensors_of(call.args.values()) if each.op == "get_next")
    return any(each.shape and each.shape[0] == const_of(number, 0) for each in batches)


def _sizes_given(op: Tensor) -> list[Value]:
    """The whole numbers among its arguments, apart from its data."""
    given = op.args.bound() if op.args else {}
    first = next(iter(given), None)
    options = (each for name, each in given.items() if name != first or name in _SIZES)
    numbers = (leaf for each in options for leaf in leaves(each) if not isinstance(leaf, Tensor))
    return [each for each in numbers if type_of(each).dtype != "float32"]


def _is_resized(call: Called, loop: PythonLoop) -> bool:
    """Whether a pass may leave a tensor of another shape under the name of an argument."""
    scope, given = loop.ctx.activation.scope, call.args.bound()
    pairs = (
        (given[key], scope.slots.get(site.brief, UNKNOWN))
        for key, site in call.args.written.items()
        if type(given.get(key)) is Tensor and (scope, site.brief) in loop.rebinds
    )
    return any(_key(old) != _key(new) for old, new in pairs)


def _is_python(value: Value) -> bool:
    return isinstance(value, Const) or (
        isinstance(value, Plain) and value.kind in ("number", "text")
    )


def follows(later: Context, earlier: Context) -> bool:
    """Whether, where the later code runs, the earlier has run too."""
    count = len(earlier.conditions)
    return later.root == earlier.root and later.conditions[:count] == earlier.conditions


def is_reused(call: Called, calls: list[Called]) -> bool:
    """Whether some later call runs the graph that this one traces."""
    later = calls[calls.index(call) + 1 :]
    return bool(loops_reusing(call)) or any(
        signature(each) == signature(call) and follows(each.ctx, call.ctx) for each in later
    )
