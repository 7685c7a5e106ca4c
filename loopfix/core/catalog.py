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
        Rule(
            "LF101",
            "loop-signature-mismatch",
            "The parts of a loop do not fit together",
            fixable=True,
        ),
        Rule("LF102", "shape-grows-in-loop", "A loop variable changes shape", fixable=True),
        Rule("LF103", "discarded-update", "The result of an update is dropped", fixable=True),
        Rule("LF104", "variable-as-loop-var", "A variable in loop_vars is assigned to"),
        Rule(
            "LF105", "python-on-tensor", "Python needs the value of a symbolic tensor", fixable=True
        ),
        Rule("LF106", "runs-once", "Python code meant for each iteration runs once"),
        Rule(
            "LF107", "shape-changes-in-loop", "A loop variable's rank or size changes", fixable=True
        ),
        Rule("LF108", "dtype-changes-in-loop", "A loop's dtypes do not fit", fixable=True),
        Rule(
            "LF109",
            "unset-before-loop",
            "A name that a loop carries has no start value",
            fixable=True,
        ),
        Rule(
            "LF110", "exit-on-tensor", "A tensor decides on an exit that Python makes", fixable=True
        ),
        Rule(
            "LF111",
            "branches-disagree",
            "The branches of a tensor's test do not match",
            fixable=True,
        ),
        Rule("LF112", "tensor-array-misuse", "A TensorArray is used as it cannot be", fixable=True),
        Rule("LF113", "xla-loop-limit", "XLA cannot compile a loop as it is written"),
        Rule("LF114", "same-value-each-step", "What should change on each step stays the same"),
        Rule(
            "LF201",
            "eval-while-tracing",
            "A tensor is evaluated while the graph is built",
            fixable=True,
        ),
        Rule("LF202", "graph-grows-in-loop", "Ops are built on every training step", fixable=True),
        Rule("LF203", "dead-branch", "A dead switch output is used"),
        Rule("LF204", "loop-on-keras-input", "A loop is applied to a Keras Input"),
        Rule("LF205", "unrolled-loop", "A long Python loop is copied into a graph", fixable=True),
        Rule(
            "LF206", "retraced-in-loop", "A tf.function is traced anew on each pass", fixable=True
        ),
        Rule("LF207", "repeated-cell", "One RNN cell stands for layers that differ", fixable=True),
        Rule("LF208", "recursion-on-tensor", "Only a tensor ends a recursion"),
        Rule("LF209", "data-replaces-tensor", "A session loop gives a tensor's name to its data"),
        Rule("LF210", "batch-split-over-runs", "The parts of a batch come from separate runs"),
        Rule(
            "LF301",
            "gradient-crosses-frame",
            "A gradient is asked for across a loop's edge",
            fixable=True,
        ),
        Rule("LF302", "gradient-is-cut", "A loop lets no gradient through", fixable=True),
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
