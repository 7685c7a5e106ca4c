"""Calls that build tensors, and the methods of tensors, variables and TensorArrays."""

from __future__ import annotations

import re

from loopfix.analysis import api, calls, state, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import FrameMark
from loopfix.analysis.events import CarriedAssignment, Dead, Merged
from loopfix.analysis.models import sessions
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NO_MARKS,
    NONE,
    OPAQUE,
    PROBED,
    RANDOM,
    STATEFUL,
    UNSEEN,
    Handle,
    Mark,
    Marks,
    Seq,
    Shape,
    Symbol,
    Tensor,
    Unknown,
    Value,
    Variable,
    const_of,
    exact_items,
    is_none,
    is_plain,
    is_tensor,
    leaves,
    marks_of,
    tensors_in,
)

# On the outputs of a `switch` whose predicate is not known.
SWITCHED = Mark()
_SHAPE_OPS = ("zeros_like", "ones_like", "shape", "size", "rank")
_NOT_DATA = ("name", "seed", "dtype")
_OP_FAMILIES = (
    "tf.math.",
    "tf.nn.",
    "tf.linalg.",
    "tf.image.",
    "tf.signal.",
    "tf.strings.",
    "tf.random.stateless_",
    "keras.losses.",
    "keras.activations.",
)
# Calls that only look at a tensor, or keep it for later.
_INSPECTS = re.compile(
    r"\.(?:nest|logging|python|contrib|debugging|backend|utils|compat)\.|\.(?:is|get|add_to)_"
)


def operands_of(args: Arguments) -> list[Value]:
    keywords = [value for name, value in args.keywords.items() if name not in _NOT_DATA]
    return [*args.positional, *args.unplaced, *keywords]


def call(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    name = symbol.name
    last = name.rpartition(".")[2]
    if op := api.op_name(name):
        return _op(t, op, args)
    if name == f"tf.{last}" and last in api.ASSIGNMENTS:
        return _assign(t, args.first(), last, args)
    if name in ("keras.backend.update", "keras.backend.update_add", "keras.backend.set_value"):
        return _assign(t, args.first(), "update", args)
    if name in api.EFFECT_OPS:
        return tensors.make(t, last, args.site, operands_of(args), kind="op", args=args)
    if name == "tf.TensorArray":
        dtype = tensors.dtype_named(args.get("dtype"))
        marks = frozenset([STATEFUL])
        return tensors.make(
            t, last, args.site, args.values(), kind="array", dtype=dtype, marks=marks
        )
    if name in ("tf.switch", "tf.raw_ops.Switch"):
        return _switch(t, args.for_api("tf.switch"))
    if name in ("tf.merge", "tf.raw_ops.Merge"):
        return _merge(t, args.for_api("tf.merge"))
    if name == "tf.TensorShape" and isinstance(args.first(), Seq):
        return args.first()
    if (
        name.startswith(_OP_FAMILIES)
        and last.islower()
        and tensors_in(Seq("list", args.values(), 0))
    ):
        marks = frozenset([UNSEEN, OPAQUE])  # it may be random, and may give several tensors
        return tensors.make(
            t, last, args.site, operands_of(args), kind="nest", args=args, marks=marks
        )
    if last.islower() and not _INSPECTS.search(name):
        tensors.use(t, args.values(), args.site)
    return Unknown(calls.result_marks(args.values()) | {OPAQUE})


def _op(t: Tracer, op: str, args: Arguments) -> Value:
    operands = operands_of(args)
    first = args.first()
    if op in api.LIST_OPS:
        part = tensors.make(
            t, op, args.site, operands, kind="nest" if op == "gradients" else "tensor"
        )
        return Seq("list", [part], t.tick(), exact=False)
    if op in ("convert_to_tensor", "cast") and not is_plain(first) and not _converts(op, args):
        # These hand back their argument if it is a tensor of the right type already.
        if type(first) is Tensor:
            tensors.use(t, [first], args.site)
            return first if op == "convert_to_tensor" else _recast(t, first, args)
        return _recast(t, first, args)
    if op in api.ELEMENTWISE_OPS or (op in api.COMPARISON_OPS and "reduce" not in op):
        return tensors.elementwise(t, op, args.site, operands, args)
    dtype, shape = _infer(op, args)
    marks = NO_MARKS
    if op in api.RANDOM_OPS:
        marks = frozenset([RANDOM])
    elif op.startswith("placeholder"):
        marks = frozenset([STATEFUL])
    if op in _SHAPE_OPS and isinstance(first, Tensor) and first.store:
        return tensors.fed(t, op, args.site, "tensor")  # a known shape may leave a frame
    tensor = tensors.make(
        t, op, args.site, operands, dtype=dtype, shape=shape, args=args, marks=marks
    )
    if op in _SHAPE_OPS and isinstance(first, Tensor):
        _keep_only_shape(tensor, first)
        if first.frame and t.dialect.control_flow_v2 and t.mode == "graph":
            tensor.marks |= {first.frame.inside}  # here the op is built even for a known shape
    return tensor


def _converts(op: str, args: Arguments) -> bool:
    """Whether a cast or conversion surely builds a new op."""
    first = args.first()
    if isinstance(first, Variable | Seq):
        return True
    wanted = tensors.dtype_named(args.get("dtype"))
    return (
        op == "cast" and isinstance(first, Tensor) and None is not first.dtype != wanted is not None
    )


def _recast(t: Tracer, value: Value, args: Arguments) -> Tensor:
    dtype = tensors.dtype_named(args.get("dtype"))
    shape = tensors.describe(value)[2]
    tensor = tensors.make(t, "cast", args.site, [value], dtype=dtype, shape=shape)
    if tensor.frame and tensor.frame.inside not in marks_of(value):
        tensor.marks -= {tensor.frame.inside}
        tensor.frame = None
    return tensor


def _keep_only_shape(tensor: Tensor, source: Tensor) -> None:
    """An op that reads only its input's shape is a constant where that shape is fully known."""
    known = source.shape is not None and None not in source.shape
    marks = {mark for mark in tensor.marks if not isinstance(mark, FrameMark)}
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


def _infer(op: str, args: Arguments) -> tuple[str | None, Shape | None]:
    first = args.first()
    given = args.get("dtype")
    if op in ("zeros_like", "ones_like") and len(args.positional) > 1:
        given = args.positional[1]
    dtype = tensors.dtype_named(given)
    explicit = not is_none(given)
    if op in ("constant", "convert_to_tensor"):
        _, inferred, shape = tensors.describe(args.get("value") or first)
        asked = args.get("shape")
        return dtype if explicit else inferred, shape if is_none(asked) else tensors.shape_given(
            asked
        )
    if op in ("zeros", "ones", "placeholder"):
        return dtype if explicit else "float32", tensors.shape_given(args.get("shape"))
    if op == "fill":
        return tensors.describe(args.get("value") or NONE)[1], tensors.shape_given(args.get("dims"))
    if op.endswith(("normal", "uniform")):
        return dtype if explicit else "float32", tensors.shape_given(
            args.keywords.get("shape", first)
        )
    if op in api.INDEX_OPS:
        changed = explicit or "output_type" in args.keywords or "out_type" in args.keywords
        return dtype if changed else api.INDEX_OPS[op], None
    _, _, shape = tensors.describe(first)
    if op in ("cast", "zeros_like", "ones_like"):
        return dtype if explicit else tensors.result_dtype([first]), shape
    data = args.positional[1:] if op == "where" else [first]
    dtype = (
        dtype if explicit else "bool" if op in api.COMPARISON_OPS else tensors.result_dtype(data)
    )
    if op == "reshape":
        return dtype, tensors.shape_given(args.get("shape"))
    axis = const_of(args.get("axis"))
    if op == "expand_dims" and shape is not None and type(axis) is int:
        axis %= len(shape) + 1
        return dtype, (*shape[:axis], 1, *shape[axis:])
    return dtype, () if op in api.REDUCING_OPS and len(args.values()) == 1 else None


def _assign(t: Tracer, target: Value, op: str, args: Arguments) -> Value:
    for leaf in leaves(target):
        variable = leaf.origin if isinstance(leaf, Tensor) and leaf.op == "slice" else leaf
        if isinstance(variable, Variable):
            variable.written = True
    whole = target.origin if isinstance(target, Tensor) and target.op == "slice" else target
    if isinstance(whole, Tensor) and whole.op == "loop_var" and isinstance(whole.origin, Variable):
        is_method = target is not args.first()
        written = getattr(args.site.node, "func", None) if is_method else args.written.get(0)
        if written:
            t.emit(CarriedAssignment(args.site, t.ctx, t.mode, args.site.at(written.value)))
    operands = [target, *operands_of(args)]
    if t.mode == "function":  # where a write runs although nothing depends on it
        state.note_effect(t, marks_of(*operands))
    _, dtype, shape = tensors.describe(target)
    marks = frozenset([STATEFUL])
    return tensors.make(
        t, op, args.site, operands, dtype=dtype, shape=shape, args=args, marks=marks
    )


def train(args: Arguments) -> list[Variable]:
    """An optimizer writes to the variables that it is given."""
    given = [
        leaf for value in args.values() for leaf in leaves(value) if isinstance(leaf, Variable)
    ]
    for variable in given:
        variable.written = True
    return [variable for variable in given if not variable.ctx.traced]


def call_method(t: Tracer, tensor: Tensor, name: str, args: Arguments) -> Value | None:
    if name == "get_shape":
        return tensors.static_shape(t, tensor)
    if name == "set_shape":
        tensor.shape, tensor.args = tensors.shape_given(args.first()), None
        return NONE
    if name in ("eval", "numpy", "run"):
        return sessions.evaluate(t, name, tensor, args)
    if name in api.ASSIGNMENTS:
        return _assign(t, tensor, name, args)
    operands = [tensor, *args.values()]
    if tensor.kind == "array" or (tensor.kind == "nest" and name == "write" and len(operands) == 3):
        if name in api.ARRAY_UPDATES:
            return tensors.make(
                t, name, args.site, operands, kind="array", dtype=tensor.dtype, args=args
            )
        if name in ("read", "stack", "concat", "gather", "size"):
            dtype = "int32" if name == "size" else tensor.dtype
            return tensors.make(t, name, args.site, operands, dtype=dtype)
    if name in ("read_value", "value", "initialized_value") and isinstance(tensor, Variable):
        return tensors.elementwise(t, name, args.site, [tensor])
    return Unknown(calls.result_marks(operands) | {PROBED})


def call_initializer(t: Tracer, initializer: Handle, args: Arguments) -> Value:
    fixed = any(word in initializer.name.lower() for word in ("constant", "zeros", "ones"))
    args.names = ("shape", "dtype")
    given = args.get("dtype")
    return tensors.make(
        t,
        "initializer",
        args.site,
        [*args.values(), *initializer.parts],
        dtype="float32" if is_none(given) else tensors.dtype_named(given),
        shape=tensors.shape_given(args.get("shape")),
        marks=NO_MARKS if fixed else frozenset([RANDOM]),
    )


def _switch(t: Tracer, args: Arguments) -> Value:
    predicate = args.get("pred")
    can_be_fed = isinstance(predicate, Tensor)
    if isinstance(predicate, Tensor) and predicate.op == "constant" and predicate.args:
        predicate = predicate.args.get("value")
    taken = const_of(predicate)
    outputs = []
    for side in (False, True):
        marks: Marks = frozenset([SWITCHED])
        if isinstance(taken, bool):
            marks = (
                NO_MARKS
                if side == taken
                else frozenset([Dead(args.site, str(side).lower(), can_be_fed)])
            )
        outputs.append(tensors.make(t, "switch", args.site, args.values(), marks=marks))
    return Seq("tuple", outputs, t.tick())


def _merge(t: Tracer, args: Arguments) -> Value:
    inputs = exact_items(args.get("inputs")) or ()
    dead = [value for value in inputs if any(isinstance(m, Dead) for m in value.marks)]
    live = [
        value
        for value in inputs
        if is_tensor(value) and value not in dead and not {SWITCHED, UNSEEN} & marks_of(value)
    ]
    if len(set(live)) > 1 and not t.ctx.frame:
        t.emit(Merged(args.site, t.ctx, t.mode, len(live)))
    merged = tensors.make(t, "merge", args.site, args.values())
    merged.marks = frozenset(mark for mark in merged.marks if not isinstance(mark, Dead))
    if inputs and len(dead) == len(inputs):
        merged.marks |= {
            Dead(
                args.site,
                "merge",
                can_be_fed=any(m.can_be_fed for m in marks_of(*dead) if isinstance(m, Dead)),
            )
        }
    return Seq("tuple", [merged, tensors.part_of(merged)], t.tick())
