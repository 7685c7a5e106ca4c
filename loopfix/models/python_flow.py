"""Python's own loops and their exits, where tensors have a part in them."""

from __future__ import annotations

import re
from collections.abc import Callable

import libcst as cst

from loopfix.facts.call_events import Unrolled
from loopfix.facts.context import PythonLoop
from loopfix.facts.events import LostUpdate, PythonUse
from loopfix.facts.flow_events import Exit
from loopfix.facts.queries import is_symbolic, options_of
from loopfix.facts.values import ABSENT, Tensor, Value
from loopfix.interpreter.machine import Flow
from loopfix.models.tracer import Tracer
from loopfix.source import liveness, nodes
from loopfix.source.outline import outline_of

_WEIGHTS = frozenset(["weights", "trainable_weights", "trainable_variables"])


def note_exit(t: Tracer, node: cst.Break | cst.Return | cst.Raise) -> None:
    ctx = t.ctx
    if isinstance(node, cst.Raise):
        # A method that only raises stands for an override, which the real callers have.
        is_abstract = ctx.assumed and ctx.frame and ctx.activation is not ctx.frame.ctx.activation
        is_abstract = is_abstract or "NotImplementedError" in nodes.words(node)
        if ctx.tensor_ifs or (ctx.frame and ctx.frame.is_autograph and not is_abstract):
            t.emit(Exit(t.site(node), ctx, t.mode, "raise", ctx.frame))
        return
    test = ctx.tensor_ifs[-1] if ctx.tensor_ifs else None
    if not test or test.ctx.activation is not ctx.activation:
        return
    ctx.activation.returns_on_tensor |= isinstance(node, cst.Return)
    loop = ctx.loops[-1] if ctx.loops and ctx.loops[-1].ctx.activation is ctx.activation else None
    if loop and loop.ctx.frame is ctx.frame and loop.born < test.born:
        t.emit(
            Exit(t.site(node), ctx, t.mode, "break" if type(node) is cst.Break else "return", loop)
        )


def note_test(t: Tracer, loop: PythonLoop, node: cst.While, test: Value) -> None:
    if t.builds_graph and any(map(is_symbolic, options_of(test))):
        scope = t.ctx.activation.scope
        names = sorted(nodes.words(node.test) & scope.locals)
        flags = [name for name in names if is_symbolic(scope.slots.get(name, ABSENT))]
        # The test held at first, so its own outcome is no reason for doubt.
        others = tuple(each for each in t.ctx.conditions if each.site.node is not node.test)
        ctx = t.ctx._replace(conditions=others)
        t.emit(Exit(t.site(node.test), ctx, t.mode, "test", loop, flags))


def looping(t: Tracer, loop: PythonLoop, run: Callable[[], Flow]) -> Flow:
    rows = getattr(loop.site.node, "iter", None)
    loop.is_over_weights = bool(rows and nodes.words(rows) & _WEIGHTS)
    built = len(t.trace.ops)
    flow = run()
    # A session in the loop shows that the program does build a graph.
    if loop.runs and loop.is_over_dataset and t.mode == "graph" and not t.ctx.traced:
        header = loop.site.at(loop.site.node.iter)
        t.emit(PythonUse(header, t.ctx, t.mode, "dataset", header))
    builds_always = any(not op.ctx.conditions_since(loop.ctx) for op in t.trace.ops[built:])
    if t.ctx.traced and loop.rows and builds_always and not _may_leave(loop):
        t.emit(Unrolled(loop.site, loop.ctx, t.mode, loop))
    return flow


def _may_leave(loop: PythonLoop) -> bool:
    statements = nodes.walk(loop.site.node, nested=False)
    return any(isinstance(each, (cst.Break, cst.Return)) for each in statements)


def note_update(t: Tracer, node: cst.AugAssign, old: Value) -> None:
    """On a tensor, `x += y` rebinds the name, and leaves the list that `x` came from as it was."""
    activation, name = t.ctx.activation, nodes.dotted(node.target)
    loop = t.ctx.loops[-1] if t.ctx.loops else None
    if not loop or loop.ctx.activation is not activation:
        return
    is_target = name in map(nodes.dotted, nodes.own_targets(loop.site.node))
    is_tensor = all(isinstance(each, Tensor) for each in options_of(old))
    if is_target and is_tensor and not _may_be_read(t, node, name):
        t.emit(LostUpdate(t.site(node), t.ctx, t.mode, loop))


def _may_be_read(t: Tracer, update: cst.AugAssign, name: str) -> bool:
    activation = t.ctx.activation
    if not activation.function:
        code = outline_of(t.resolver.workspace.source(activation.chunk.path).code).bare
        return len(re.findall(rf"(?<![.\w]){name}\b", code)) > 2  # the loop's target, and this
    function = activation.function.site.node
    inner = (each for each in nodes.walk(function.body) if type(each) in nodes.SCOPES)
    is_closed_over = any(name in nodes.words(each) for each in inner)
    return is_closed_over or liveness.is_read_after(function, update, name)
