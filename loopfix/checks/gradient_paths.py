"""The ways by which a gradient can flow from a target back to its sources, and what cuts them."""

from __future__ import annotations

from collections.abc import Callable

from loopfix.checks.reporting import Reporter
from loopfix.facts.context import Frame
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.graph import Tensors, feeding, tensors_of, walk
from loopfix.facts.marks import OWN_GRADIENT, UNSEEN
from loopfix.facts.queries import leaves, marks_of
from loopfix.facts.values import Tensor, Value, Variable
from loopfix.specs.gradients import SMOOTH, is_open, is_stop
from loopfix.specs.makers import may_be_trained

# With the names that the trace gives to a row, a layer's result and a gradient.
_SMOOTH = SMOOTH | {"part", "layer", "gradients"}
# What they read is out of sight.
_BLIND = ("py_function", "batch", "first_step", "start")


def asked_for(reporter: Reporter) -> list[GradientAsked]:
    """The gradients that TensorFlow works out by itself all the way."""
    asked = reporter.events(GradientAsked)
    return [each for each in asked if OWN_GRADIENT not in marks_of(each.target)]


def is_surely_open(tensor: Tensor) -> bool:
    return is_open(tensor) and (tensor.op in _SMOOTH or bool(tensor.link))


def reached(asked: GradientAsked, passes: Callable[[Tensor], bool] = is_open) -> Tensors:
    return walk(asked.target, lambda tensor: feeding(tensor) if passes(tensor) else ())


def behind(tensor: Value) -> Tensors:
    """What a gradient would reach from a tensor, if no loop cut it."""
    return walk(tensor, lambda each: () if is_stop(each) else feeding(each))


def is_in_sight(asked: GradientAsked, found: Tensors) -> bool:
    """Whether every way from the target is among those found."""
    is_whole = all(isinstance(leaf, Tensor) for leaf in leaves(asked.target))
    return is_whole and not any(UNSEEN in each.marks or each.op in _BLIND for each in found)


def is_trained(tensor: Tensor) -> bool:
    """Whether it is a variable, or the result of something that may own some."""
    is_cell = tensor.result_of is not None and "rnn" in tensor.result_of.api
    is_layer = tensor.op == "layer" and may_be_trained(tensor.call)
    return (isinstance(tensor, Variable) and not tensor.is_frozen) or is_layer or is_cell


def named_sources(asked: GradientAsked) -> list[Tensor] | None:
    """None if it is for whatever can be trained."""
    sources = list(leaves(asked.sources)) if asked.sources else []
    is_known = sources and all(isinstance(each, Tensor) for each in sources)
    return tensors_of(sources) if is_known else None


def differentiated(asked: GradientAsked, *, for_all: bool = False) -> list[Frame]:
    """The loops that the gradient surely goes through, for some source or for all."""
    sources, frames = named_sources(asked), []
    for tensor in reached(asked):
        if tensor.result_of and tensor.result_of.is_loop and is_open(tensor):
            before = walk(tensor, lambda each: feeding(each) if is_open(each) else ())
            found = [each in before for each in sources] if sources else map(is_trained, before)
            if all(found) if for_all and sources else any(found):
                frames.append(tensor.result_of)
    return list(dict.fromkeys(frames))
