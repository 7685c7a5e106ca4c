"""One family of programs for each fix. A family takes a Draw and gives a Case."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from generator import structure
from generator.families import (
    constants,
    dtypes,
    gradients,
    ignores,
    layers,
    loop_state,
    python_loops,
    sessions,
    tracing,
    variables,
)
from generator.modes import GRAPH_MODES, MODES


class Family(NamedTuple):
    write: Callable
    modes: tuple[str, ...]  # the plain program has the first
    share: int = 1  # of a run's programs


TRACED = ("function",)
SYMBOLIC = (*TRACED, *GRAPH_MODES)
FAMILIES = {
    "hoist": Family(partial(variables.in_graph, "hoist", "Variable"), GRAPH_MODES),
    "lambda": Family(partial(variables.in_graph, "initializer", "Variable"), GRAPH_MODES),
    "lambda-in-the-caller": Family(variables.passed_in, GRAPH_MODES),
    "initializer": Family(partial(variables.in_graph, "auto", "get_variable"), GRAPH_MODES),
    "eager-hoist": Family(variables.in_eager_code, ("eager",)),
    "to-module": Family(partial(variables.traced, "function", "loop"), TRACED),
    "to-init": Family(partial(variables.traced, "module", "loop"), TRACED),
    "add_weight": Family(partial(variables.traced, "layer", "loop"), TRACED),
    "create-once-guard": Family(partial(variables.traced, "module", "guard"), TRACED),
    "every-trace": Family(partial(variables.traced, "", "function"), TRACED),
    "plain-tensor": Family(variables.scratch, SYMBOLIC),
    "keras-layer": Family(layers.layer, TRACED),
    "constant-used-later": Family(constants.used_later, GRAPH_MODES),
    "constant-in-the-body": Family(constants.in_the_body, ("eager", "function", *GRAPH_MODES)),
    "tensorarray": Family(loop_state.appended, SYMBOLIC),
    "invariant": Family(partial(loop_state.resized, loop_state.GROWING), SYMBOLIC),
    "shrinking": Family(partial(loop_state.resized, loop_state.SHRINKING), SYMBOLIC),
    "array-options": Family(loop_state.misused_array, SYMBOLIC),
    "rebind": Family(loop_state.dropped_write, SYMBOLIC),
    "float-start": Family(dtypes.integer_start, ("function", *MODES), share=4),
    "cast": Family(dtypes.mixed, SYMBOLIC),
    "output-signature": Family(dtypes.mapped, MODES),
    "reversed": Family(python_loops.backwards, TRACED),
    "tensor-exit": Family(python_loops.left_on_a_tensor, TRACED),
    "unrolled": Family(python_loops.unrolled, TRACED),
    "retraced": Family(python_loops.retraced, ("eager",)),
    "zero-start": Family(tracing.unset, TRACED),
    "branch-start": Family(tracing.set_in_one_branch, TRACED),
    "persistent": Family(gradients.asked_again, TRACED),
    "numpy": Family(tracing.evaluated, TRACED),
    "cells": Family(layers.repeated_cell, ("eager", "tf1")),
    "back_prop": Family(gradients.cut, (*GRAPH_MODES, *TRACED)),
    "op-hoist": Family(sessions.op_on_each_pass, GRAPH_MODES),
    "saver": Family(sessions.saver_on_each_pass, GRAPH_MODES),
    "unused-ignore": Family(ignores.unused, MODES),
    # Fixes under tf.function have the most ways to go wrong, so that mode counts twice.
    "structure": Family(structure.write, (*MODES, "function"), share=6),
}
