"""The rules' codes and names."""

from __future__ import annotations

from typing import NamedTuple


class Rule(NamedTuple):
    code: str
    name: str
    summary: str
    fixable: bool = False
    default: bool = True


RULES = {
    rule.code: rule
    for rule in (
        Rule("LF001", "variable-in-loop", "A variable is made in a loop", fixable=True),
        Rule(
            "LF002",
            "frame-crossing-constant",
            "A constant is made in a loop and needed outside it",
            fixable=True,
        ),
        Rule("LF003", "loop-dependent-initializer", "An initial value reads the loop's tensors"),
        Rule("LF004", "variable-in-function", "A variable is made on every trace", fixable=True),
        Rule("LF005", "tensor-escapes-loop", "A loop's tensor is used outside it", fixable=True),
        Rule("LF006", "collection-escapes-loop", "A loop's op is gathered from a collection"),
        Rule(
            "LF007",
            "constant-in-loop",
            "A constant is built in a loop body",
            fixable=True,
            default=False,
        ),
        Rule("LF101", "loop-signature-mismatch", "The parts of a while_loop disagree in length"),
        Rule("LF102", "shape-grows-in-loop", "A loop variable changes shape", fixable=True),
        Rule("LF103", "discarded-update", "The result of an update is dropped", fixable=True),
        Rule("LF104", "variable-as-loop-var", "A variable in loop_vars is assigned to"),
        Rule("LF105", "python-on-tensor", "Python needs the value of a symbolic tensor"),
        Rule("LF106", "runs-once", "Python code meant for each iteration runs once"),
        Rule("LF201", "eval-while-tracing", "A tensor is evaluated while the graph is built"),
        Rule("LF202", "graph-grows-in-loop", "Ops are built on every training step", fixable=True),
        Rule("LF203", "dead-branch", "A dead switch output is used"),
        Rule("LF900", "unreadable-source", "A file cannot be decoded or parsed"),
        Rule(
            "LF901",
            "unused-ignore",
            "An ignore comment suppresses nothing",
            fixable=True,
            default=False,
        ),
    )
}
DEFAULT_CODES = frozenset(code for code, rule in RULES.items() if rule.default)
