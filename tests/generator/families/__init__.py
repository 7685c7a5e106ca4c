"""One family of programs for each fix. A family takes a Draw and gives a Case."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from generator import structure
from generator.families import constants, ignores, layers, loop_state, sessions, variables
from generator.modes import GRAPH_MODES, MODES


class Family(NamedTuple):
    write: Callable
    modes: tuple[str, ...]  # the plain program has the first
    share: int = 1  # of a run's programs


TRACED = ("function",)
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
    "keras-layer": Family(layers.layer, TRACED),
    "constant-used-later": Family(constants.used_later, GRAPH_MODES),
    "constant-in-the-body": Family(constants.in_the_body, ("eager", "function", *GRAPH_MODES)),
    "tensorarray": Family(loop_state.appended, (*TRACED, *GRAPH_MODES)),
    "invariant": Family(loop_state.growing, (*TRACED, *GRAPH_MODES)),
    "rebind": Family(loop_state.dropped_write, (*TRACED, *GRAPH_MODES)),
    "op-hoist": Family(sessions.op_on_each_pass, GRAPH_MODES),
    "saver": Family(sessions.saver_on_each_pass, GRAPH_MODES),
    "unused-ignore": Family(ignores.unused, MODES),
    # Fixes under tf.function have the most ways to go wrong, so that mode counts twice.
    "structure": Family(structure.write, (*MODES, "function"), share=6),
}
