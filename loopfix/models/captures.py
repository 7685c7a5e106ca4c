"""Which of the Python values that a traced function reads get into its graph."""

from __future__ import annotations

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.context import StateMark, Traced
from loopfix.facts.queries import const_of, is_number, marks_of
from loopfix.facts.values import Value
from loopfix.models.tracer import Tracer
from loopfix.source import nodes
from loopfix.source.memo import by_node

_REPORTS = frozenset(["print", "warn", "warning", "info", "debug", "error"])


def keep_used(t: Tracer, traced: Traced, result: Value) -> None:
    """A number is in the graph if it gets into an op, or decides which ops there are."""
    numbers = {
        slot: read
        for slot, (read, value) in traced.captured.items()
        if is_number(value) and slot in traced.reads and type(const_of(value)) is not bool
    }
    ops = [op for op in t.trace.ops if op.ctx.traced is traced] if numbers else []
    used = marks_of(result, *ops, *traced.compared) | traced.effects | traced.needs_python
    for slot, read in numbers.items():
        if traced.reads[slot][0] not in used and not _steers(traced.reads[slot][0], read):
            del traced.captured[slot]


def _steers(mark: StateMark, read: Site) -> bool:
    """Whether it is read in a test, or in what a loop runs over."""
    function = mark.ctx.activation.function
    for node in nodes.walk(function.site.node) if function else ():
        header = getattr(node, "test", None) or getattr(node, "iter", None)
        if header and read.node in nodes.walk(header):
            return True
    return False


@by_node
def only_checked(function: cst.CSTNode) -> frozenset[cst.CSTNode]:
    """The parts of the tests that decide on no more than a message or an error of Python's."""
    parts: set[cst.CSTNode] = set()
    for node in nodes.walk(function):
        if isinstance(node, cst.Assert) or (
            isinstance(node, cst.If)
            and not node.orelse
            and all(map(_is_report, nodes.statements(node.body)))
        ):
            parts.update(nodes.walk(node.test))
    return frozenset(parts)


def _is_report(statement: cst.CSTNode) -> bool:
    words = nodes.words(statement)
    return isinstance(statement, cst.Raise) or bool(words & _REPORTS and "tf" not in words)
