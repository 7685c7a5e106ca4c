"""LF105: Python needs the value of a symbolic tensor."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain, is_traced, is_unconditional
from loopfix.core.sites import Site
from loopfix.facts.events import PythonUse
from loopfix.facts.repairs import PythonOnTensor
from loopfix.facts.values import Plain, Tensor, Value

# For each kind of use: what is wrong, and what to write.
_WORDING = {
    "test": ("Python cannot test `{}`, a symbolic tensor", "Use `tf.cond({}, ...)` or `tf.where`."),
    "equality": (
        "`{}` is compared as an object, not by value",
        "Use `tf.equal({0}, ...)` or `tf.not_equal({0}, ...)`, and choose with `tf.where`.",
    ),
    "index": (
        "a list or NumPy array cannot be indexed by `{}`, a symbolic tensor",
        "For numbers or tensors, use `tf.gather(values, {})`.",
    ),
    "item": (
        "`{}` is a tensor, which takes no item assignment",
        "Use `tf.tensor_scatter_nd_update({}, ...)`, or a `tf.TensorArray`.",
    ),
    "iterate": (
        "Python cannot iterate over `{}`, a symbolic tensor",
        "Use `tf.map_fn(..., {0})`, or `tf.unstack({0})` if its length is fixed.",
    ),
    "unpack": ("Python cannot unpack a symbolic tensor to `{}`", "Split it with `tf.unstack`."),
    "gather": (
        "a tensor takes one number as an index, and `{}` holds several",
        "Use `tf.gather(values, {})`.",
    ),
    "method": ("a tensor has no `{}`, which is NumPy's", "Use the op that does what `{}` does."),
    "dataset": (
        "Python cannot iterate over `{}`, a dataset of a graph",
        "Build `make_one_shot_iterator({}).get_next()` once, and run that on each pass.",
    ),
    "key": (
        "a dict cannot be searched for `{}`, a symbolic tensor",
        "Look `{}` up in a `tf.lookup.StaticHashTable`, or with `tf.gather`.",
    ),
    "identity": (
        "`{}` has become a tensor, so it never is this bool",
        "Test `{0}` or `not {0}` itself.",
    ),
    "size": (
        "`{}` is None, since that size is not known while the graph is built",
        "In place of `{}`, read the size with `tf.shape`, and loop with `tf.range` or `tf.map_fn`.",
    ),
    "shape": (
        "`{}` has a size that is not known while the graph is built",
        "In place of `{}`, read the shape with `tf.shape`.",
    ),
    "numpy": (
        "NumPy and `math` cannot compute with `{}`, a symbolic tensor",
        "Use TensorFlow's op on `{}`, or wrap that part in `tf.numpy_function`.",
    ),
    "static": (
        "this argument must be a Python value, and `{}` is a symbolic tensor",
        "Give a Python value in place of `{}`, or choose among a few with `tf.switch_case`.",
    ),
    "format": (
        "Python cannot format `{}`, a symbolic tensor",
        "Show it with `tf.print({})`, or return it and format the result.",
    ),
    "length": (
        "`len` does not take `{}`, a symbolic tensor",
        "Use `tf.shape({0})[0]`, or `{0}.shape[0]` where that is fixed.",
    ),
    "number": (
        "Python cannot make a number of `{}`, a symbolic tensor",
        "Use `tf.cast({0}, ...)`, or `tf.range({0})` in a graph loop.",
    ),
}


def check(reporter: Reporter) -> None:
    for event in reporter.events(PythonUse):
        # These go wrong wherever a graph is built.
        is_range = event.kind == "number" and event.site.head.brief.endswith("range")
        value = event.value
        is_looping = is_range or event.kind == "iterate"
        is_of_loop = is_looping or (isinstance(value, Tensor) and value.op == "loop_result")
        is_anywhere = event.mode == "graph" and (
            event.kind in ("equality", "size", "dataset") or (is_of_loop and not event.ctx.assumed)
        )
        is_anywhere &= not event.ctx.is_under("wrapper")  # which may run AutoGraph
        # What a loop with a broken contract hands its body is not what was meant.
        is_handed = isinstance(value, Tensor) and value.op == "loop_var" and event.kind != "item"
        if is_handed and getattr(value, "frame", None) in reporter.broken:
            continue
        if (is_traced(event) or is_anywhere) and is_unconditional(event.ctx):
            is_silent = event.kind in ("equality", "identity") or (
                event.kind == "key" and event.mode == "graph" and event.site.form != "item"
            )
            if is_silent and event.site in reporter.trace.plain_tests:
                continue  # it may be there to tell a tensor from those
            message, advice = _WORDING[event.kind]
            operand = event.operand.brief
            reporter.report(
                "LF105",
                "warning" if is_silent else "error",
                event.site,
                message.format(operand),
                ctx=event.ctx,
                label="has no value while the graph is built",
                related=[*chain(event.ctx), *_size_read(value)],
                advice=advice.format(operand),
                mistake=None if is_silent else PythonOnTensor(event),
            )


def _size_read(value: Value | None) -> list[tuple[Site, str]]:
    size = value.size_of if isinstance(value, Plain) else None
    return [(size[0], "the size is read here")] if size else []
