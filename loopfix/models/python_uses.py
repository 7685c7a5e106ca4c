"""Where Python itself looks into a tensor: tests, comparisons, indices and conversions."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import FrameMark
from loopfix.facts.conversion import type_of
from loopfix.facts.events import Event, How, LoopInput, PythonNeed, PythonUse
from loopfix.facts.flow_events import NoStart
from loopfix.facts.marks import KERAS_INPUT, NAMED, PROBED, RANDOM
from loopfix.facts.queries import (
    const_of,
    exact_entries,
    exact_items,
    is_none,
    is_number,
    is_plain,
    is_symbolic,
    is_tensor,
    leaves,
    marks_of,
)
from loopfix.facts.shared import Shared
from loopfix.facts.types import DYNAMIC
from loopfix.facts.values import Const, Either, Plain, Seq, Tensor, Unknown, Value, Variable
from loopfix.interpreter.operators import is_text
from loopfix.models import state, tensor_syntax
from loopfix.models.tracer import Tracer
from loopfix.source import nodes
from loopfix.specs import traits

# TensorFlow 2 folds these to a number, where the shape that they read is known.
_FOLDED = ("constant", "convert_to_tensor", "shape", "size", "rank")
_PICKS = ("slice", "unstack", "part", "cast", "identity")


def is_operand(value: Value) -> bool:
    if isinstance(value, Either):
        return all(map(is_operand, value.options))
    return isinstance(value, Tensor)


def needs_value(t: Tracer, need: PythonNeed, value: Value, site: Site, operand: Site) -> bool:
    note_names(t, value)
    if need == "test" and RANDOM in value.marks and not is_symbolic(value):
        state.note_effect(t, value.marks)
    if need in ("test", "iterate") and is_tensor(value) and KERAS_INPUT in value.marks:
        t.emit(LoopInput(site, t.ctx, t.mode, "if" if need == "test" else "for", value))
    if need == "item":
        t.emit(PythonUse(site, t.ctx, t.mode, need, operand, value))
    is_nest = need in ("index", "key") and type(value) is Tensor and value.symbolic
    is_read = isinstance(value, Variable) and t.builds_graph and _reads_variable(t, need)
    if need == "item" or not (is_nest or is_read or is_symbolic(value)):
        return False
    if need == "test":
        t.notes.observe(value)
    is_staged = need == "test" and t.ctx.converted is not False
    is_folded = need in ("index", "number", "format") and may_fold(t, value)
    if not is_staged and not is_folded:
        t.emit(PythonUse(site, t.ctx, t.mode, need, operand, value))
    return True


def _reads_variable(t: Tracer, need: PythonNeed) -> bool:
    """In a TF1 graph, a variable may be true as any object is."""
    is_unconverted = t.mode == "function" and t.ctx.converted is False
    return need == "unpack" or (is_unconverted and need in ("test", "number", "iterate"))


def note_size(t: Tracer, size: Value, site: Site, operand: Site | None) -> None:
    """A number is needed, where a static shape may have given None."""
    if operand and _is_open_size(t, size, site):
        t.emit(PythonUse(site, t.ctx, t.mode, "size", operand, size))


def _is_open_size(t: Tracer, size: Value, site: Site) -> bool:
    if not isinstance(size, Plain):
        return False
    is_shown = t.evidence and t.evidence.shows("no number", site)
    return size.is_dynamic_size or bool(is_shown and size.size_of and size.kind == "data")


def note_shape(t: Tracer, shape: Value, site: Site, operand: Site | None) -> None:
    """A whole static shape is given, where every size is needed."""
    if operand and nodes.dotted(operand.node):
        sizes = exact_items(shape) or ()
        if any(isinstance(size, Plain) and size.is_dynamic_size for size in sizes):
            t.emit(PythonUse(site, t.ctx, t.mode, "shape", operand, shape))


def note_operands(t: Tracer, operands: Sequence[Value], site: Site) -> None:
    """TensorFlow 1's `Dimension(None)` can be added to a number, but to no tensor."""
    if not any(_is_open_size(t, each, site) for each in operands):
        return
    is_old = t.mode == "graph" or t.dialect.only_tf1
    if any(is_tensor(each) or (is_number(each) and not is_old) for each in operands):
        for value, node in zip(operands, nodes.operands(site.node), strict=False):
            note_size(t, value, site, site.at(node))


def note_attribute(t: Tracer, tensor: Tensor, name: str, site: Site) -> None:
    if name not in traits.ARRAY_METHODS or t.dialect.promotes_dtypes:
        return
    is_shown = t.evidence and t.evidence.lacking == name and t.evidence.steps[-1].holds(site)
    is_sure = is_symbolic(tensor) and t.ctx.loop_frames() and not t.ctx.assumed
    if (is_shown or is_sure) and type(site.node) is cst.Attribute:
        t.emit(PythonUse(site, t.ctx, t.mode, "method", site.at(site.node.attr), tensor))


def note_index(t: Tracer, parts: list[Value], site: Site) -> None:
    """NumPy takes a list of places, where a tensor's `[]` takes only a mask."""
    dtype, shape = type_of(parts[0])
    if t.dialect.promotes_dtypes:
        return
    if len(parts) == 1 and is_tensor(parts[0]) and shape and "int" in (dtype or ""):
        index = site.at(site.node.slice[0].slice.value)
        t.emit(PythonUse(site, t.ctx, t.mode, "gather", index, parts[0]))


def note_names(t: Tracer, *values: Value) -> None:
    """A program that decides by a name needs it whole, unlike one that only shows it."""
    if t.recorder and any(NAMED in value.marks for value in values):
        t.notes.reads([Shared.FULL_NAMES])


def may_fold(t: Tracer, value: Value) -> bool:
    if t.dialect.only_tf1 or getattr(value, "sizes", None) == (DYNAMIC,):
        return False
    while isinstance(value, Tensor) and value.op in _PICKS and value.inputs:
        if len(value.inputs) > 1:
            return False
        value = value.inputs[0]
    return not isinstance(value, Tensor) or value.op in _FOLDED or value.op == "cast"


def staged(t: Tracer, name: str, operands: list[Value], site: Site) -> Value:
    # Unconverted, this has failed already; do not report the test around it too.
    return tensor_syntax.operator(t, name, site, operands) if t.ctx.converted else Unknown()


def compared(t: Tracer, name: str, left: Value, right: Value, site: Site) -> Value | None:
    note_names(t, left, right)
    is_plain_test = (is_plain(left) and not is_operand(right)) or left is right
    if t.mode == "graph" and (is_plain_test or _defaults_to(t, site, right)):
        t.trace.plain_tests.add(site)
    if name in ("In", "NotIn") and t.mode == "graph" and isinstance(right, Seq) and is_plain(right):
        _compare_objects(t, left, next(iter(right.items.values), right), site)
    if name in ("Is", "IsNot", "Equal", "NotEqual") and is_none(right):
        for mark in (each for each in left.marks if isinstance(each, NoStart) and is_none(left)):
            mark.tests.append(Event(site, t.ctx, t.mode))
    if name in ("Is", "IsNot") and isinstance(const_of(right), bool) and _was_flag(left):
        t.emit(PythonUse(site, t.ctx, t.mode, "identity", site.at(site.node.left)))
    if name in ("In", "NotIn") and _has_plain_keys(right):
        needs_value(t, "key", left, site, site.at(site.node.left))
    equality = name in ("Equal", "NotEqual")
    if "Than" in name:
        state.note_schedule(t, left, right, site)
        note_operands(t, [left, right], site)
    if name in ("Is", "IsNot", "In", "NotIn") and not is_none(right):
        for leaf in (*leaves(left), *leaves(right)):
            if type(leaf) is Tensor:
                t.use(leaf, How.CALLED, site)
    if name in ("Is", "IsNot", "In", "NotIn") or (equality and is_none(right)):
        return None
    if not is_operand(left) and not is_operand(right):
        return None
    is_wrapped = t.ctx.traced and t.ctx.traced.kind == "graph"  # which TensorFlow 2 builds
    if equality and ((t.mode == "graph" and not is_wrapped) or t.dialect.only_tf1):
        _compare_objects(t, left, right, site)
        return Unknown(frozenset([PROBED]))
    if equality and (is_text(left) or is_text(right) or not (is_tensor(left) or is_tensor(right))):
        return Unknown(marks_of(left, right) | {PROBED})
    return tensor_syntax.operator(t, name, site, [left, right])


def _defaults_to(t: Tracer, test: Site, value: Value) -> bool:
    """Whether a test compares a parameter with its own default."""
    function = t.ctx.activation.function
    default = function.defaults.get(nodes.dotted(test.node.left)) if function else None
    return isinstance(default, Const) and default.value == const_of(value, ...)


def _was_flag(value: Value, depth: int = 4) -> bool:
    """Whether AutoGraph has made a tensor of one of Python's bools."""
    if not isinstance(value, Tensor) or value.op not in ("cond", "loop_var", "loop_result"):
        return False
    sources = (each for each in value.link if depth and value.symbolic)
    is_bool = value.dtype == "bool"
    return is_bool and any(is_plain(each) or _was_flag(each, depth - 1) for each in sources)


def _has_plain_keys(value: Value) -> bool:
    return bool(exact_entries(value))


def note_looked_up(t: Tracer, mapping: Value, args: Arguments) -> None:
    # `names.get(x, x)` is there to let what is no name through.
    lets_through = args.positional[1:] == args.positional[:1]
    if _has_plain_keys(mapping) and 0 in args.written and not lets_through:
        needs_value(t, "key", args.positional[0], args.site, args.written[0])


def _compare_objects(t: Tracer, left: Value, right: Value, site: Site) -> None:
    """In a graph, `==` on a tensor compares objects."""
    sides = site.node.left, site.node.comparisons[0].comparator
    if len(site.node.comparisons) > 1 or any(_is_chosen(t, each) for each in sides):
        return
    for tensor, other, operand in ((left, right, sides[0]), (right, left, sides[1])):
        varies = any(isinstance(m, FrameMark) and m.kind == "varies" for m in marks_of(tensor))
        loop = t.ctx.loops[-1] if t.ctx.loops else None
        # An unrolled loop builds a new tensor on each pass. What another function gives may
        # at other times be a number, such as the 0 for no penalty, which the test tells apart.
        if loop and is_number(other) and isinstance(tensor, Tensor) and tensor.born > loop.born:
            varies |= tensor.ctx.activation is t.ctx.activation
        is_comparable = other is not tensor and (is_number(other) or is_tensor(other))
        if varies and is_symbolic(tensor) and is_comparable:
            t.emit(PythonUse(site, t.ctx, t.mode, "equality", site.at(operand)))
            return


def _is_chosen(t: Tracer, operand: cst.CSTNode) -> bool:
    """As `n or tf.shape(x)[0]` is. For another caller it may be a number, which the test is for."""
    function, name = t.ctx.activation.function, nodes.dotted(operand)
    return any(
        isinstance(each, cst.Assign)
        and isinstance(each.value, (cst.BooleanOperation, cst.IfExp))
        and name in map(nodes.dotted, nodes.targets(each))
        for each in (nodes.walk(function.site.node) if function and name else ())
    )
