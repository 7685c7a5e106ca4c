"""LF113: a loop under `jit_compile=True` does what XLA cannot."""

from __future__ import annotations

from loopfix.checks.contract import inside, sound_loops, variables_of
from loopfix.checks.gradient_paths import asked_for, differentiated, reached
from loopfix.checks.reporting import Reporter, chain, is_unconditional
from loopfix.checks.shape_changes import axis_concatenated
from loopfix.checks.tensor_array_misuse import FILLS
from loopfix.facts.context import Frame
from loopfix.facts.events import ArrayAccess
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.graph import ancestors
from loopfix.facts.indices import run_of, writes_past_end
from loopfix.facts.queries import is_none
from loopfix.facts.values import Tensor
from loopfix.specs import lookup, loops

_PRODUCTS = ("Multiply", "MatrixMultiply", "Divide", "multiply", "matmul", "matvec")


def check(reporter: Reporter) -> None:
    for op in reporter.trace.ops:
        is_lacking = op.call in loops.NOT_IN_XLA and op.ctx.loop_frames()
        if op.ctx.compiled and is_lacking and is_unconditional(op.ctx):
            reporter.report(
                "LF113",
                "error",
                op.site,
                f"XLA cannot compile `{op.site.head.brief}`",
                ctx=op.ctx,
                related=chain(op.ctx),
                advice="Return the values and use them outside, or drop `jit_compile=True`.",
            )
    accesses = reporter.accesses()
    filled = {each.array for each in accesses if each.method in FILLS}
    for access in (each for each in accesses if each.array not in filled):
        if access.ctx.compiled and is_unconditional(access.ctx) and _must_grow(access):
            reporter.report(
                "LF113",
                "warning",
                access.site,
                f"`{access.site.subject.brief}` would have to grow, and under XLA it never does",
                ctx=access.ctx,
                related=[*chain(access.ctx), (access.array.site, "the array is made here")],
                note="There is no error: what is written past its end is lost.",
                advice="Give the array its full size.",
            )
    for loop in sound_loops(reporter):
        for variable in variables_of(loop) if loop.frame.ctx.compiled else ():
            if (
                isinstance(back := variable.back, Tensor)
                and axis_concatenated(variable.given, back, relaxed=True) is not None
            ):
                reporter.report(
                    "LF113",
                    "error",
                    back.site,
                    f"{variable.subject} grows on each iteration, which XLA cannot compile",
                    ctx=back.ctx,
                    related=variable.related(),
                    advice="Write into a tensor or a `tf.TensorArray` of the full size.",
                )
    for asked in asked_for(reporter):
        for frame in (each for each in differentiated(asked) if _needs_bound(each, asked)):
            reporter.report(
                "LF113",
                "error",
                frame.site.head,
                "under XLA, the gradient of this loop needs a bound on its iterations",
                ctx=frame.ctx,
                related=[
                    *chain(inside(frame)),
                    (asked.site.head, "the gradient is asked for here"),
                ],
                advice="Use a `while_loop` with `maximum_iterations`."
                if frame.api.startswith("keras")
                else "Give it `maximum_iterations`, or loop over a `tf.range` and `break`.",
            )


def _must_grow(access: ArrayAccess) -> bool:
    is_counter = run_of(access.args.get("index")) is not None
    return bool(access.ctx.loop_frames()) and writes_past_end(access, trusts_index=is_counter)


def _needs_bound(frame: Frame, asked: GradientAsked) -> bool:
    """The gradient keeps a value for each iteration, unless the loop only adds."""
    args = frame.options or frame.args
    is_while = frame.api in ("while", "keras.ops.fori_loop", *loops.WHILE_LOOPS)
    is_bounded = args and not is_none(args.get("maximum_iterations"))
    if not frame.ctx.compiled or not is_while or is_bounded:
        return False
    varying = (op for op in reached(asked) if op.frame is frame and frame.varies in op.marks)
    is_linear = not any(_is_nonlinear(op) and not _is_of_counter(op, frame) for op in varying)
    is_of_tape = asked.site.head.brief.endswith(".gradient")
    is_off_tape = is_of_tape and not frame.ctx.is_in("GradientTape")
    is_off_tape |= any(each.name.endswith("stop_recording") for each in frame.ctx.blocks)
    return not (is_linear or is_off_tape)


def _is_of_counter(op: Tensor, frame: Frame) -> bool:
    """Whether it is computed from the counter and constants alone, and so has no gradient."""
    sources = (each for each in ancestors(op, since=frame.born) if not each.inputs)
    return all(each.op == "constant" or run_of(each) for each in sources)


def _is_nonlinear(op: Tensor) -> bool:
    is_product = op.op in _PRODUCTS and len(op.inputs) > 1
    return is_product or op.op in ("square", "Power", "relu") or lookup.gives_float(op.call)
