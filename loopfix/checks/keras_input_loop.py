"""LF204: a TensorFlow or Python loop, or a Python test, is applied to a Keras `Input`."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter
from loopfix.facts.events import LoopInput
from loopfix.facts.marks import KERAS_INPUT
from loopfix.facts.queries import tensors_in
from loopfix.facts.types import DYNAMIC

_AS_LAYERS = ("tf.scan", "tf.foldl", "tf.foldr")  # Keras 2 makes a layer of each


def check(reporter: Reporter) -> None:
    for event in reporter.events(LoopInput):
        inputs = [each for each in tensors_in(event.value) if KERAS_INPUT in each.marks]
        if event.is_sequence or event.cell or not inputs or event.mode != "eager":
            continue
        # Keras 2 iterates over the rows of an input whose batch has a fixed size.
        is_unrolled = event.api == "for" and (inputs[0].shape or (None,))[0] != DYNAMIC
        is_recorded = event.api in _AS_LAYERS and not reporter.trace.dialect.is_keras3
        if not (is_unrolled or is_recorded) and not event.ctx.is_under("try", "probe"):
            reporter.report(
                "LF204",
                "error",
                event.site,
                f"`{event.api.rpartition('.')[2]}` is given a Keras input, which has no value",
                ctx=event.ctx,
                related=[
                    (inputs[0].site, "this only stands for a tensor, while the model is built")
                ],
                advice="Choose with `keras.ops.where`, or with `cond` in a layer's `call`."
                if event.api == "if"
                else "Put the loop in a layer's `call`, or in a `Lambda` layer.",
            )
