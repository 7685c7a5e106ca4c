"""The calls that ask for a gradient: of a graph, or of a tape."""

from __future__ import annotations

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import PythonLoop, StateMark
from loopfix.facts.conversion import type_of
from loopfix.facts.events import How
from loopfix.facts.gradient_events import GradientAsked, TapeUsed
from loopfix.facts.marks import Marks
from loopfix.facts.queries import exact_items, is_tensor, leaves, marks_of
from loopfix.facts.terms import Role, Term
from loopfix.facts.types import Type
from loopfix.facts.values import NONE, UNKNOWN, Handle, Symbol, Tensor, Unknown, Value
from loopfix.interpreter import havoc
from loopfix.models import loop_names, recorded, tensors, updates
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes
from loopfix.specs import lookup
from loopfix.specs.operands import doubted


def _gradients(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    spec = lookup.spec_of(symbol.name)
    assert spec
    t.notes.is_a(Role.PURE)
    result = recorded.call(t, symbol.name, spec, args)
    updates.note_gradients(t)
    for source in leaves(args.get("xs") or NONE):
        t.use(source, How.CALLED, args.site)
    _note_asked(t, args, "ys", "xs", result if isinstance(result, Tensor) else None)
    return result


def _note_asked(
    t: Tracer, args: Arguments, target: str, sources: str, result: Tensor | None
) -> None:
    # Whoever says what to do about a missing gradient expects one.
    if not args.keywords.keys() & {"unconnected_gradients", "stop_gradients"}:
        given = args.get(target) or UNKNOWN, args.get(sources) or UNKNOWN
        t.emit(GradientAsked(args.site, t.ctx, t.mode, *given, result))


def call_tape(t: Tracer, tape: Handle, name: str, args: Arguments) -> Value | None:
    """A tape tells tensors apart by identity, and holds the variables that it has seen."""
    if name in ("watch", "reset"):
        given = args.written[0].node if 0 in args.written else None
        steady = loop_names.steady_in(t, given)
        t.emit(TapeUsed(args.site, t.ctx, t.mode, tape, name, None, steady, args.first()))
    if name not in ("watch", "gradient", "jacobian", "batch_jacobian"):
        made = t.recorder.log.variables.values() if t.recorder and "watched" in name else ()
        for event in (each for each in made if each.ctx.traced is t.ctx.traced):
            t.use(event.value, How.HANDED_OVER, args.site)
        return None
    for value in args.values()[name != "watch" :]:
        for leaf in leaves(value):
            t.use(leaf, How.CALLED, args.site)
            t.use(leaf, How.INSPECTED, args.site, Term(name) if name == "watch" else None)
    if name == "gradient":
        args.names = ("target", "sources")
        if is_tensor(args.get("sources")) or not tape.option("watch_accessed_variables"):
            _note_asked(t, args, "target", "sources", None)
        plain = args if tape not in t.heap.exposed and len(args.values()) == 2 else None
        steady = loop_names.steady_in(t, args.site.subject.node)
        t.emit(
            TapeUsed(args.site, t.ctx, t.mode, tape, name, plain, steady, None, _stepped(t, args))
        )
    # What depends on a gradient depends on all that its target was computed from.
    marks, source = havoc.result_marks(args.values()) | _frozen_marks(args), args.get("sources")
    if name != "gradient" or not source or not is_tensor(source) or t.recorder:
        return Unknown(marks)
    dtype, shape = type_of(source)  # it is a nest, since it may be None
    typed = Type(dtype, doubted(shape))
    return tensors.make(t, "gradient", args.site, [], typed, kind="nest", marks=marks)


def _stepped(t: Tracer, args: Arguments) -> dict[tuple[PythonLoop, str], tuple[Site, Value]]:
    written, sources = args.where("sources"), args.get("sources") or UNKNOWN
    if not written or t.recorder:
        return {}
    items = nodes.listed(written.node)
    given = (
        zip(items, exact_items(sources) or (), strict=False) if items else [(written.node, sources)]
    )
    return {
        (loop, node.value): (args.site.at(step), value)
        for node, value in given
        if isinstance(node, cst.Name)
        for loop in loop_names.own_loops(t, node.value)
        if (step := loop_names.step_after(loop.site.node, args.site.node, node.value))
    }


def _frozen_marks(args: Arguments) -> Marks:
    return frozenset(mark for mark in marks_of(args.first()) if isinstance(mark, StateMark))


MODELS: dict[str, Model] = {"tf.gradients": _gradients}
