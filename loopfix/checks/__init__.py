"""The rules. Each is a function from a trace's events to findings."""

from __future__ import annotations

from loopfix.checks import (
    branches_disagree,
    constant_in_loop,
    dead_branch,
    detached_loss,
    discarded_update,
    dtype_changes,
    early_update,
    escapes,
    eval_while_tracing,
    exit_on_tensor,
    first_batch,
    frozen_value,
    gradient_crosses_frame,
    gradient_is_cut,
    graph_grows,
    keras_input_loop,
    late_read,
    loop_signature,
    made_each_pass,
    never_runs,
    python_on_tensor,
    rebound_tensor,
    recursion,
    repeated_cell,
    retraced,
    row_shapes,
    runs_once,
    same_seed,
    same_value,
    second_owner,
    shape_changes,
    split_batch,
    tape_gaps,
    tape_misuse,
    tensor_array_misuse,
    unrolled_loop,
    unset_before_loop,
    unused_state,
    variable_as_loop_var,
    variables,
    xla_limits,
)
from loopfix.checks.reporting import Report, Reporter
from loopfix.core.findings import Options
from loopfix.facts.events import Trace

__all__ = ["Report", "run"]

# Where two rules see one mistake, the earlier one reports it.
_CHECKS = (
    variables,
    made_each_pass,
    second_owner,
    keras_input_loop,
    recursion,
    escapes,
    loop_signature,
    unset_before_loop,
    exit_on_tensor,
    dtype_changes,
    xla_limits,
    shape_changes,
    row_shapes,
    branches_disagree,
    tensor_array_misuse,
    repeated_cell,
    variable_as_loop_var,
    discarded_update,
    eval_while_tracing,
    python_on_tensor,
    runs_once,
    frozen_value,
    same_seed,
    same_value,
    unused_state,
    never_runs,
    early_update,
    late_read,
    tape_misuse,
    tape_gaps,
    gradient_crosses_frame,
    gradient_is_cut,
    detached_loss,
    first_batch,
    split_batch,
    rebound_tensor,
    graph_grows,
    unrolled_loop,
    retraced,
    dead_branch,
    constant_in_loop,
)


def run(trace: Trace, options: Options) -> list[Report]:
    reporter = Reporter(trace, options)
    for module in _CHECKS:
        module.check(reporter)
    return reporter.reports
