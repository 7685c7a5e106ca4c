"""Ops that change something: a variable, a TensorArray, or the weights that they train."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import dtype_named
from loopfix.facts.events import ArrayAccess, Assignment, How
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.graph import ancestors
from loopfix.facts.queries import is_none, leaves, marks_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.types import Type
from loopfix.facts.values import (
    NONE,
    Function,
    Handle,
    Holder,
    Instance,
    Items,
    Map,
    Method,
    Partial,
    Scope,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter import havoc
from loopfix.models import graph_collections, state, tensors
from loopfix.models.tensors import IS_STATEFUL
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes

_ARRAY_WRITES = frozenset(["write", "scatter", "unstack", "split"])
_ARRAY_PARAMETERS = {"write": ("index", "value"), "read": ("index",), "unstack": ("value",)}
_ARRAY_READS = frozenset(["read", "stack", "concat", "gather", "size"])


def note_action(t: Tracer) -> None:
    """The current call builds an op that changes state. Only a TF1 graph puts that off."""
    if t.mode == "graph":
        t.notes.is_a(Role.ACTION)
    else:
        t.has_effect()
        t.notes.writes([Shared.OBJECTS])


def note_assignment(t: Tracer, target: Value, args: Arguments, parameter: str) -> None:
    note_action(t)
    for leaf in leaves(target):
        while isinstance(leaf, Tensor) and leaf.op in ("slice", "part", "loop_var") and leaf.origin:
            leaf = leaf.origin
        t.use(leaf, How.WRITTEN, args.site)
        if type(leaf) is Tensor:  # a cast may have handed a variable back
            for variable in _read_by([leaf]) if leaf.updates != "variable" else ():
                t.use(variable, How.WRITTEN, args.site)
        if isinstance(leaf, Unknown):
            for source in leaf.sources:
                t.use(source, How.WRITTEN, args.site)
    operand = args.site.subject if parameter == "self" else args.where(parameter)
    t.emit(Assignment(args.site, t.ctx, t.mode, target, operand, args))
    if t.mode == "function":  # where a write runs although nothing depends on it
        state.note_effect(t, marks_of(*args.values()))


def is_only_returned(update: Tensor, call: cst.CSTNode) -> bool:
    """Whether a call runs a function that ends in `return tf.assign(...)`, or its like."""
    run = update.ctx.activation
    results = [nodes.returned(site.node) for site, _ in run.returns]
    is_called = run.site is not None and run.site.node is call
    return update.updates in ("variable", "array") and is_called and results == [update.site.node]


def train(t: Tracer, optimizer: Handle, name: str, args: Arguments) -> Value:
    given = [leaf for value in args.values() for leaf in leaves(value)]
    if any(isinstance(leaf, (Function, Partial)) for leaf in given):
        havoc.havoc(t, args.site, args.values())  # it trains whatever the loss reads
    variables = [leaf for leaf in given if isinstance(leaf, Variable)]
    is_listed = name == "apply_gradients" or "var_list" in args.keywords
    for variable in variables if variables and is_listed else (*variables, *_read_by(given)):
        t.use(variable, How.WRITTEN, args.site)
    t.use(
        optimizer, How.WRITTEN, args.site
    )  # it counts its steps, and keeps to one set of variables
    note_action(t)
    if t.mode == "function":
        state.note_effect(t, marks_of(*args.values()))
    if t.mode == "graph":
        if not optimizer.name.endswith("GradientDescentOptimizer"):
            # Each use may make variables of its own, for weights that it has not met.
            t.heap.write(t.graph_state, ("slots", optimizer, t.now if t.recorder else 0), NONE)
        graph_collections.note_read(t)
        t.notes.reads([Shared.NAMES] * (name == "compute_gradients"))  # it lists the variables
        note_gradients(t)
    op = tensors.make(t, name, args.site, args.values(), kind="op", args=args, marks=IS_STATEFUL)
    if name in ("minimize", "compute_gradients") and t.mode == "graph":
        args.names = ("loss", *["global_step"] * (name == "minimize"), "var_list")
        sources = None if is_none(args.get("var_list")) else args.get("var_list")
        t.emit(GradientAsked(args.site, t.ctx, t.mode, args.first(), sources))
    op.updates = "weights" if name in ("minimize", "apply_gradients") else None
    return op


def note_gradients(t: Tracer) -> None:
    """Building gradients calls the project's own gradient functions, if it has any."""
    if t.escaped:
        t.notes.writes([Shared.OBJECTS])


def _read_by(losses: list[Value]) -> list[Variable]:
    sources = (source for loss in losses for source in ancestors(loss, since=-1))
    return [each for each in sources if isinstance(each, Variable)]


def _new_array(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.OBJECT)
    typed = Type(dtype_named(args.get("dtype")))
    array = tensors.make(
        t,
        "TensorArray",
        args.site,
        args.values(),
        typed,
        kind="array",
        args=args,
        marks=IS_STATEFUL,
    )
    array.array = array
    return array


def is_array_method(tensor: Tensor, name: str, args: Arguments) -> bool:
    if tensor.kind == "array":
        return name in _ARRAY_WRITES or name in _ARRAY_READS
    return tensor.kind == "nest" and name == "write" and len(args.values()) == 2


def call_array_method(t: Tracer, array: Tensor, name: str, args: Arguments) -> Value:
    operands = [array, *args.values()]
    if t.builds_graph:  # eager code changes the array in place
        t.notes.is_a(Role.OP)
    args.names = _ARRAY_PARAMETERS.get(name, ())
    if array.array:
        t.emit(ArrayAccess(args.site, t.ctx, t.mode, array.array, array, name, args))
    if name in _ARRAY_READS:
        typed = Type("int32", ()) if name == "size" else Type(array.dtype)
        return tensors.make(t, name, args.site, operands, typed)
    written = tensors.make(t, name, args.site, operands, Type(array.dtype), kind="array", args=args)
    # An array that was made eagerly changes in place, even while a function is traced.
    written.updates, written.array = "array" if array.symbolic else None, array.array
    if t.kept_writes and args.site.place in t.kept_writes:
        _replace_everywhere(t, array, t.notes.labelled(written))
    return written


def _replace_everywhere(t: Tracer, old: Value, new: Value) -> None:
    """Give every name of an array its new value, as the author of a dropped write expects."""
    for holder in _holders(t):
        for key, held in list(holder.slots.items()):
            if (
                isinstance(holder, Instance)
                and isinstance(held, (Seq, Map))
                and old in leaves(held)
            ):
                t.notes.gap("a layer keeps a copy of the list or dict that holds the array")
            if held is old:
                t.heap.write(holder, key, new)
            elif isinstance(held, Items) and old in held.values:
                values = tuple(new if each is old else each for each in held.values)
                t.heap.write(holder, key, Items(values, held.exact))
            elif old in _bound_in(held):
                t.notes.gap("a callable holds the array as it was before the write")


def _bound_in(value: Value) -> list[Value]:
    if isinstance(value, Partial):
        return [*value.positional, *value.keywords.values(), *_bound_in(value.callee)]
    if isinstance(value, Function):
        return list(value.defaults.values())
    return [value.receiver] if isinstance(value, Method) else []


def _holders(t: Tracer) -> Iterator[Holder]:
    pending: list[Value | None] = [call.scope for call in t.ctx.activation.chain()]
    seen: set[Holder] = set()
    while pending:
        holder = pending.pop()
        if isinstance(holder, (Scope, Seq, Map, Instance, Handle)) and holder not in seen:
            seen.add(holder)
            yield holder
            pending += holder.items.values if isinstance(holder, Seq) else holder.slots.values()
            pending.append(getattr(holder, "parent", None))


MODELS: dict[str, Model] = {"tf.TensorArray": _new_array}
