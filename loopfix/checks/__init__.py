"""The rules. Each is a function from a trace's events to findings."""

from __future__ import annotations

from loopfix.checks import (
    constant_in_loop,
    dead_branch,
    discarded_update,
    escapes,
    eval_while_tracing,
    graph_grows,
    loop_signature,
    python_on_tensor,
    runs_once,
    shape_grows,
    variable_as_loop_var,
    variables,
)
from loopfix.checks.reporting import Report, Reporter
from loopfix.core.findings import Options
from loopfix.facts.events import Trace

__all__ = ["Report", "run"]

# Where two rules see one mistake, the earlier one reports it.
_CHECKS = (
    variables,
    escapes,
    loop_signature,
    shape_grows,
    variable_as_loop_var,
    discarded_update,
    eval_while_tracing,
    python_on_tensor,
    runs_once,
    graph_grows,
    dead_branch,
    constant_in_loop,
)


def run(trace: Trace, options: Options) -> list[Report]:
    reporter = Reporter(trace, options)
    for module in _CHECKS:
        module.check(reporter)
    return reporter.reports
