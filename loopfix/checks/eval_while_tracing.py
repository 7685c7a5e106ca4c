"""LF201: `.eval()`, `Session.run` or `.numpy()` while the graph is being built."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain, is_traced, is_unconditional
from loopfix.facts.events import Evaluation
from loopfix.facts.marks import STATEFUL
from loopfix.facts.queries import tensors_in
from loopfix.facts.repairs import EarlyValue, Visit
from loopfix.facts.values import Parameter, Tensor, Variable


def check(reporter: Reporter) -> None:
    for event in reporter.events(Evaluation):
        if is_traced(event) and is_unconditional(event.ctx) and _has_no_value(event):
            reporter.report(
                "LF201",
                "error",
                event.site,
                f"`{event.site.head.brief}()` asks for a value while the graph is being built",
                ctx=event.ctx,
                label="there is no value yet",
                related=chain(event.ctx),
                note="This code only describes the computation; it runs later, without Python.",
                advice="Keep computing with TensorFlow ops, such as `tf.gather` for a look-up, "
                "or wrap the Python part in `tf.py_function`.",
                mistake=EarlyValue(Visit(event.site, event.ctx)) if event.how == "numpy" else None,
            )


def _has_no_value(event: Evaluation) -> bool:
    traced = event.ctx.traced
    if isinstance(event.fetches, Parameter):
        return bool(traced and traced.kind == "function" and event.mode == "function")
    return any(_is_unavailable(event, tensor) for tensor in tensors_in(event.fetches))


def _is_unavailable(event: Evaluation, tensor: Tensor) -> bool:
    traced = event.ctx.traced
    if event.how == "numpy":
        return tensor.symbolic or isinstance(tensor, Variable)
    if tensor.frame:
        return tensor.symbolic
    if not traced or not tensor.symbolic or tensor.ctx.traced is not traced:
        return False
    # An Estimator's hook builds an ordinary graph, which a session of its own can run.
    # Of a dataset's function, it can run what no element goes into.
    is_constant = traced.kind == "dataset" and STATEFUL not in tensor.marks
    return not (traced.has_session and (traced.kind == "estimator" or is_constant))
