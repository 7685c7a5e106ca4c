"""Carry out a call as its record describes it."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import FrameMark
from loopfix.facts.conversion import type_of
from loopfix.facts.events import Dead, Gathered, How
from loopfix.facts.marks import FOUND, LISTED, NO_MARKS, OPAQUE, PROBED, RANDOM, STATEFUL, Marks
from loopfix.facts.queries import (
    const_of,
    exact_items,
    is_handle,
    is_none,
    is_plain,
    leaves,
    marks_of,
    mutables_in,
    unwrapped,
)
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role, Term
from loopfix.facts.types import Type, is_fully_fixed
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Decorated,
    Handle,
    Holder,
    Instance,
    Manager,
    Plain,
    PlainKind,
    Seq,
    Symbol,
    Tensor,
    TensorKind,
    Unknown,
    Value,
)
from loopfix.interpreter import containers, havoc, operators
from loopfix.models import (
    callbacks,
    graph_collections,
    starts_missing,
    state,
    tensors,
    typed_calls,
    updates,
)
from loopfix.models.tracer import Tracer
from loopfix.specs import graphs, traits
from loopfix.specs.names import under
from loopfix.specs.record import Gives, Spec

_KINDS: dict[Gives, TensorKind] = {
    Gives.TENSOR: "tensor",
    Gives.SAME_TENSOR: "tensor",
    Gives.TENSORS: "tensor",
    Gives.SIZES: "tensor",
    Gives.NEST: "nest",
    Gives.OP: "op",
}
_DATA: dict[Gives, PlainKind] = {
    Gives.ARRAY: "array",
    Gives.VIEW: "array",
    Gives.NUMBER: "number",
    Gives.DATA: "data",
}
_SHAPE_OPS = ("zeros_like", "ones_like", "shape", "size", "rank")
# Where the rank or the dtype is known, these build no op that reads their tensor.
_STATIC_CHECKS = under("assert_", "rank rank_at_least rank_in type integer")
_NOT_DATA = ("name", "seed", "dtype")
_CONVERSIONS = under("builtins.", "int float str bool len")
_IDENTITIES = under("builtins.", "id hash")
_ARRAY_MAKERS = under(
    "np.",
    """zeros ones full array asarray eye identity arange stack concatenate logspace geomspace cumsum
    cumprod append tile repeat vstack hstack outer""",
)
_COPIES = (".copy", ".permutation")
# These give another Python float each time, or for each argument.
_FLOAT_DRAWS = under("random.", "random uniform gauss")
_CURVES = under("math.", "sqrt exp log cos sin")
_SPACED = under("np.", "arange linspace")
_KERAS_WHERE = under("keras.ops.", "where numpy.where")
_SEEDED = "seeded"  # the slot that holds when a source of random numbers was last seeded


def call(t: Tracer, name: str, spec: Spec, args: Arguments) -> Value | None:
    """None if the call is opaque after all. A method's receiver is the first argument."""
    if spec.calls and any(
        _may_run_code(args.get(parameter) or NONE, spec) for parameter in spec.calls
    ):
        return None
    if spec.needs_graph and not t.builds_graph:
        return None
    if (name in _KERAS_WHERE and len(args.values()) == 1) or "retstep" in args.keywords:
        return None  # it gives a sequence
    for value in args.values():
        if isinstance(value, Seq) and value.kind == "iterator":
            containers.consume(t, value, args.site)
    havoc.run_special_methods(t, args.site, args.values())
    typed_calls.note_needs(t, spec, args)
    builds = spec.gives in _KINDS
    role = Role.DRAW if spec.varies else Role.OP if builds else Role.PURE
    with t.notes.call(name, args.site, args.bound() if t.recorder else {}, role):
        result = _build(t, name, spec, args) if builds else _compute(t, name, spec, args)
        if spec.gives is Gives.ARRAY and is_none(args.get("out")):
            t.notes.is_fresh(result)
        result = t.notes.labelled(result)
        _note_effects(t, spec, args, result)
        return result


def _may_run_code(value: Value, spec: Spec) -> bool:
    if isinstance(value, Symbol) and value.name in _CONVERSIONS:
        return False
    # Whatever decides a block's placement, a proof compares the block as a whole.
    return not is_plain(value) and not (spec.gives is Gives.BLOCK and not unwrapped(value))


def _note_effects(t: Tracer, spec: Spec, args: Arguments, result: Value) -> None:
    if not (spec.reads or spec.writes or spec.changes or t.recorder):
        return
    builds = spec.gives in _KINDS
    t.notes.reads(spec.reads)
    if Shared.NAMES in spec.reads and not is_none(args.first() if args.values() else None):
        t.notes.reads([Shared.FULL_NAMES] * (not is_handle(args.first(), "graph")))
    if Shared.COLLECTIONS in spec.reads:
        graph_collections.note_read(t)
    if is_handle(args.first(), "graph") and Shared.NAMES in spec.reads:
        t.emit(Gathered(args.site, t.ctx, t.mode, "operations"))
    if builds:
        tensors.note_started(t)
    if writes := spec.writes - {Shared.DRAWS}:
        t.has_effect()
        if builds and t.mode == "graph":
            t.notes.is_a(Role.ACTION)
        else:
            t.notes.writes(sorted(writes, key=lambda cell: cell.name))
    if Shared.OUTSIDE in spec.writes and not builds:
        state.release(t, args.site)
    if Shared.POLICY in spec.writes:
        typed_calls.note_policy(t, args)
    if Shared.SEED in spec.writes:
        t.heap.write(t.graph_state, _SEEDED, Const(t.now))
    for parameter in spec.changes:
        target = args.get(parameter)
        if not target or is_none(target) or (spec.varies and builds and is_plain(target)):
            continue
        if builds or isinstance(target, Tensor):
            updates.note_assignment(t, target, args, parameter)
            if type(result) is Tensor and result.kind == "tensor" and not spec.varies:
                result.updates, result.marks = "variable", result.marks | {STATEFUL}
                if isinstance(target, Tensor) and target.op == "slice" and target.origin:
                    result.shape = type_of(target.origin).shape  # it gives the whole variable
        elif isinstance(target, Handle) and target.kind != "namespace":
            if spec.gives is Gives.NOTHING and not spec.varies:
                t.heap.write(target, _SEEDED, Const(t.now))
            t.notes.is_a(Role.EFFECT)  # only its own methods can tell, and they keep their order
        else:
            havoc.change_in_place(t, args.site, target)


def _build(t: Tracer, name: str, spec: Spec, args: Arguments) -> Value:
    op, first = name.rpartition(".")[2], args.first()
    typed = typed_calls.type_of_result(t, spec, args)
    if spec.gives is Gives.SAME_TENSOR and not spec.varies and _may_hand_back(first, typed, name):
        return _handed_back(t, name, first, typed, args)
    # The next value may well have the same shape, but an array is measured to see it grow.
    if op in _SHAPE_OPS and (isinstance(first, Tensor) or op.endswith("_like")):
        state.release(t, args.site)
    if op in _SHAPE_OPS and isinstance(first, Tensor) and first.store:
        if spec.gives is Gives.SIZES:
            return UNKNOWN
        return tensors.fed(t, op, args.site, "tensor")  # a known shape may leave a frame
    if op in _STATIC_CHECKS and isinstance(first, Tensor) and first.store:
        return UNKNOWN
    marks = NO_MARKS
    if spec.varies:
        marks = frozenset([RANDOM if Shared.DRAWS in spec.writes else STATEFUL])
    elif spec.reads & {Shared.FILES, Shared.COLLECTIONS}:
        marks = tensors.IS_STATEFUL
    data = [v for key, v in args.bound().items() if key not in _NOT_DATA or _is_seed(key, v)]
    kind = "nest" if op == "gradients" else _KINDS[spec.gives]
    tensor = tensors.make(t, op, args.site, data, typed, kind=kind, args=args, marks=marks)
    tensor.call, tensor.must_agree = name, typed_calls.agreeing(spec, args)
    starts_missing.note_operands(t, tensor.must_agree, args.site)
    callbacks.note_states_used(t, op, data, args.site)
    if const_of(args.get("axis")) in (1, 2, 3) and type_of(first).shape == ():
        callbacks.note_misfit(t, "axis", first, args.site, 0)
    tensor.updates = "copy" if name in traits.UPDATED_COPIES else None
    if spec.elementwise:
        tensors.pass_on_no_rank(t, tensor, data)
    elif name.startswith("tf.placeholder") and not (args.more_positional or args.more_keywords):
        tensor.has_no_rank = t.builds_graph and is_none(args.get("shape"))
    if op == "shape":
        tensor.sizes = type_of(first).shape
    if op in _SHAPE_OPS and isinstance(first, Tensor):
        _keep_only_shape(tensor, first)
        if first.frame and t.dialect.control_flow_v2 and t.mode == "graph":
            tensor.marks |= {first.frame.inside}  # here the op is built even for a known shape
    if spec.gives is Gives.SIZES:
        return typed_calls.sizes(t, tensor)
    return typed_calls.parts(t, spec, args, tensor) if spec.gives is Gives.TENSORS else tensor


def _is_seed(parameter: int | str, value: Value) -> bool:
    """A stateless op computes from its seed, as from any other tensor."""
    return parameter == "seed" and not is_plain(value) and not isinstance(value, Handle)


def _may_hand_back(value: Value, typed: Type, name: str) -> bool:
    """Whether a conversion may give its argument itself, and build no op."""
    if isinstance(value, Seq):  # the sum of one tensor is that tensor
        return name.endswith("add_n") and len(exact_items(value) or "?") == 1
    if is_plain(value):
        return False
    dtype = type_of(value).dtype
    return not (dtype and typed.dtype and dtype != typed.dtype)


def _handed_back(t: Tracer, name: str, value: Value, typed: Type, args: Arguments) -> Value:
    op = name.rpartition(".")[2]
    if op == "convert_to_tensor" and type(value) is Tensor:
        return value.changed(term=None) if t.recorder else value
    tensors.use(t, [value], args.site)
    # It is no new op for certain, so it belongs to no frame or pass that its argument does not.
    is_tensor = isinstance(value, Tensor)
    marks = marks_of(value) if is_tensor else havoc.result_marks([value]) | value.marks
    frame = t.frame if t.frame and t.frame.inside in marks else None
    tensor = Tensor("tensor", op, args.site, t.ctx, t.tick(), frame, t.builds_graph, marks)
    tensor.call, (tensor.dtype, tensor.shape) = name, typed
    tensor.inputs = (value,) if isinstance(value, Tensor) else ()
    tensor.args = args if typed.shape != type_of(value).shape else None
    if type(value) is Tensor and t.ctx.loops and value.born > t.ctx.loops[0].born:
        tensors.note_built(t, tensor)
    return tensor


def _keep_only_shape(tensor: Tensor, source: Tensor) -> None:
    """An op that reads only its input's shape is a constant where that shape is fully known."""
    known = is_fully_fixed(source.shape)
    marks = {mark for mark in tensor.marks if not isinstance(mark, (FrameMark, Dead))}
    for mark in source.marks:
        if isinstance(mark, FrameMark) and mark.kind != "inside":
            if "like" not in tensor.op:
                marks.add(mark.frame.shape)
            elif not known:
                marks.add(mark.frame.maybe if source.shape is None else mark)
    if known:
        marks -= {STATEFUL, RANDOM}
        tensor.inputs = ()
    tensor.marks = frozenset(marks | ({tensor.frame.inside} if tensor.frame else set()))


def _compute(t: Tracer, name: str, spec: Spec, args: Arguments) -> Value:
    values, gives = args.values(), spec.gives
    if gives is Gives.FUNCTION:
        return args.first()
    if gives is Gives.DECORATOR:
        return Decorated("identity", NONE, args.site)
    if gives is Gives.BLOCK:
        term, block = t.notes.term(), name.rpartition(".")[2]
        return Manager(lambda ctx: (t.in_block(ctx, "placement", block, term), UNKNOWN))
    if spec.kind or gives is Gives.PASSIVE_BLOCK or name.endswith("TensorSpec"):
        return _new_object(t, name, spec, args)
    if gives is Gives.NOTHING:
        return NONE
    if gives is Gives.TEXT and not spec.reads:
        return operators.text(*values)
    if name.startswith("np."):
        tensors.use(t, values, args.site)
    if name.startswith(("np.", "math.")) and t.ctx.traced:
        t.ctx.traced.needs_python |= marks_of(*values)
    marks = _marks(t, spec, args)
    if name in graphs.VARIABLE_LISTS and not t.recorder:
        marks = marks_of(*values) | {OPAQUE, LISTED}  # a pass that adds one is noted by itself
    given = [leaf for value in values for leaf in leaves(value)]
    is_own = all(isinstance(leaf, (Const, Plain, Symbol, Handle)) for leaf in given)
    may_give_back = gives is Gives.DATA and not name.startswith("np.")
    shared = mutables_in(values if may_give_back or gives is Gives.OBJECT else ())
    if (
        (may_give_back and not is_own)
        or gives is Gives.OBJECT
        or any(isinstance(leaf, Tensor) for leaf in given)
    ):
        for leaf in given if gives is Gives.OBJECT or name in _IDENTITIES else ():
            t.use(leaf, How.HANDED_OVER, args.site)
        for leaf in (each for each in given if isinstance(each, Instance)):
            t.use(leaf, How.INSPECTED, args.site, Term(name))
        unknown = Unknown(havoc.result_marks(values) | marks)
        unknown.sources = frozenset(leaf for leaf in given if isinstance(leaf, Holder)) | shared
        return unknown
    result = Plain(_DATA.get(gives, "text"), marks)
    result.sources = shared
    result.dtype, result.shape = typed_calls.type_of_result(t, spec, args)
    result.is_spaced = name in _SPACED
    if name in _FLOAT_DRAWS and t.ctx.loops:
        is_reseeded = const_of(t.graph_state.slots.get(_SEEDED), 0) >= t.ctx.loops[-1].born
        result.counts = None if is_reseeded else t.ctx.loops[-1]
    elif name in _CURVES:
        result.counts = getattr(args.first(), "counts", None)
    if isinstance(first := args.first(), Plain) and (gives is Gives.VIEW or name.endswith(_COPIES)):
        result.picked_from = first
    if result.shape and gives is Gives.DATA:
        result.kind = "array"
    elif result.kind == "array" and not result.shape and not _is_surely_array(name, args):
        result.kind = "data"
    return result


def _is_surely_array(name: str, args: Arguments) -> bool:
    """Most of NumPy's calls give a scalar for some arguments."""
    last, first = name.rpartition(".")[2], args.first()
    if name.startswith("np.ndarray."):
        is_array = isinstance(first, Plain) and first.kind == "array"
        return is_array and last in ("astype", "reshape", "copy", "transpose")
    is_sized = name.startswith("np.random.") and any(
        isinstance(e, Seq) and e.kind == "tuple" for e in args.values()
    )
    return is_sized or name in _ARRAY_MAKERS


def _marks(t: Tracer, spec: Spec, args: Arguments) -> Marks:
    marks = marks_of(*args.values())
    if Shared.RUNTIME in spec.reads:
        marks |= {PROBED}
    if Shared.OPS in spec.reads:
        marks |= {FOUND}
    if spec.reads - {Shared.SEED, Shared.POLICY} or spec.varies:
        marks |= {RANDOM if Shared.DRAWS in spec.writes else OPAQUE, *t.ctx.loops}
    if Shared.DRAWS in spec.writes:
        source = args.first() if "self" in spec.changes else None
        if isinstance(source, Handle):
            seeded_at = const_of(source.slots.get(_SEEDED), source.born if source.parts else 0)
        else:
            seeded_at = const_of(t.graph_state.slots.get(_SEEDED), 0)
        marks |= state.draw(t, args.site, seeded_at)
    return marks


def _new_object(t: Tracer, name: str, spec: Spec, args: Arguments) -> Value:
    if name == "tf.TensorShape" and isinstance(dims := args.first(), Seq):
        return Seq("shape", dims.items.values, t.tick(), dims.items.exact)
    if spec.kind == "tf.TensorShape":
        return Seq("shape", [Plain("data")], t.tick(), exact=False)
    handle = Handle("library", args.site, t.ctx, t.tick())
    handle.name, handle.args = spec.kind or name, args
    return handle
