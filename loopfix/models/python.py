"""The built-ins that convert, count and iterate, and the standard library's wrappers."""

from __future__ import annotations

from functools import partial

from loopfix.facts.arguments import Arguments
from loopfix.facts.conversion import is_numpy, type_of
from loopfix.facts.flow_events import FirstBatch
from loopfix.facts.marks import PROBED, Marks
from loopfix.facts.queries import (
    const_of,
    exact_items,
    is_number,
    is_plain,
    is_symbolic,
    is_tensor,
    leaves,
    marks_of,
    tensors_in,
    unwrapped,
)
from loopfix.facts.terms import Role
from loopfix.facts.types import DYNAMIC, STATIC, Type, is_fixed
from loopfix.facts.values import (
    UNKNOWN,
    Const,
    Counter,
    Decorated,
    DecoratedKind,
    Handle,
    Holder,
    Map,
    Partial,
    Plain,
    Seq,
    SeqKind,
    Symbol,
    Tensor,
    Unknown,
    Value,
)
from loopfix.interpreter import containers, havoc, operators, repetition
from loopfix.interpreter.heap import any_of, join, present
from loopfix.models import keras_inputs, python_uses, starts_missing, state, tensor_syntax, tensors
from loopfix.models.loop_names import steady_in
from loopfix.models.structures import Dataset
from loopfix.models.tracer import Model, Tracer

_LONGEST_EXACT_RANGE = 4
# AutoGraph does not convert these.
_LEFT_TO_PYTHON = ("builtins.min", "builtins.max", "builtins.all", "builtins.any")
_EXTREMES = {"builtins.min": min, "builtins.max": max}
_CASTS = {"builtins.int": "int32", "builtins.float": "float32", "builtins.bool": None}
_SEQUENCES: dict[str, SeqKind] = {"tuple": "tuple", "iter": "iterator", "set": "set"}


def folded(t: Tracer, name: str, args: Arguments) -> Value | None:
    """The least or the greatest of some numbers."""
    if name not in _EXTREMES or t.recorder:
        return None
    given, marks = args.values(), marks_of(*args.values())
    if len(args.positional) != len(given) or len(given) < 2 or not all(map(is_number, given)):
        return None
    numbers = list(map(const_of, given))
    if {*map(type, numbers)} <= {int, float}:
        return Const(_EXTREMES[name](numbers), marks)
    return Plain("number", marks)


def on_tensors(t: Tracer, name: str, args: Arguments) -> Value | None:
    """Some built-ins work through an operator, and so build an op or test a tensor."""
    if name == "builtins.sum" and isinstance(args.first(), Seq) and tensors_in(args.first()):
        return tensors.make(t, "sum", args.site, args.values(), kind="nest")
    if name == "builtins.abs" and is_tensor(args.first()):
        return tensor_syntax.operator(t, "abs", args.site, args.values())
    if name in _LEFT_TO_PYTHON and "key" not in args.keywords:
        found = next(filter(is_symbolic, args.positional), None)
        if found and args.positional.index(found) in args.written:
            with t.within(t.ctx._replace(converted=False)):
                operand = args.written[args.positional.index(found)]
                python_uses.needs_value(t, "test", found, args.site, operand)
    return None


def _needs_number(t: Tracer, name: str, args: Arguments) -> Value | None:
    """Under AutoGraph a built-in becomes an op on a tensor; elsewhere it fails."""
    index = next((i for i, v in enumerate(args.positional) if is_tensor(v)), None)
    tensors.use(t, args.values(), args.site)
    for position, value in enumerate(args.positional):
        python_uses.note_size(t, value, args.site, args.written.get(position))
    if index is None or not t.builds_graph:
        return None
    if t.ctx.converted is not False:
        t.notes.is_a(Role.OP)
        dtype, shape = type_of(args.positional[index])
        typed = Type(_CASTS[name], shape) if name in _CASTS else Type(dtype, (None,))
        if name.endswith("range") and len({type_of(each).dtype for each in args.values()}) > 1:
            typed = Type(None, (None,))
        tensor = tensors.make(t, "builtin", args.site, args.values(), typed, args=args)
        tensor.call = name
        return tensor
    if index in args.written:
        python_uses.needs_value(t, "number", args.positional[index], args.site, args.written[index])
    return UNKNOWN


def _range(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    keras_inputs.note_looped_over(t, "range", Seq("tuple", args.values(), 0), args.site)
    if symbolic := _needs_number(t, symbol.name, args):
        return symbolic
    bounds = [const_of(value) for value in args.positional]
    marks = marks_of(*args.values())
    vague = Seq("range", [Counter(marks)], t.tick(), exact=False)
    vague.is_python_range = all(map(is_plain, args.values()))
    if not bounds or len(bounds) > 3 or not all(type(b) is int for b in bounds) or 0 in bounds[2:]:
        return vague
    numbers = range(*bounds)
    if numbers[_LONGEST_EXACT_RANGE:]:
        vague.count = len(numbers[: 2**30])
        return vague
    return Seq("range", [Const(number, marks) for number in numbers], t.tick())


def _number(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if symbolic := _needs_number(t, symbol.name, args):
        return symbolic
    first = args.first()
    if type(const_of(first)) is int and symbol.name != "builtins.bool":
        return Const((float if "float" in symbol.name else int)(const_of(first)), first.marks)
    if _may_be_staged(t, first):
        return Unknown(marks_of(first))
    number = Plain("number", marks_of(first))
    if symbol.name == "builtins.float":
        number.counts, number.dtype = getattr(first, "counts", None), "float32"
    return number


def _may_be_staged(t: Tracer, value: Value) -> bool:
    """Whether AutoGraph may make an op of a built-in that is given this value."""
    is_tensor = not is_plain(value) and not isinstance(value, (Seq, Map))
    return is_tensor and t.builds_graph and t.ctx.converted is not False


def _len(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    items = exact_items(args.first())
    if items is not None:
        state.note_counted(t, items)
        return Const(len(items), frozenset(t.ctx.loops))
    if isinstance(tensor := args.first(), Tensor):
        size = tensor.shape[0] if tensor.shape and tensor.kind == "tensor" else None
        if size == DYNAMIC and t.ctx.converted and t.builds_graph:
            t.notes.is_a(Role.OP)
            return tensors.make(t, "len", args.site, [tensor], Type("int32", ()))
        if t.ctx.converted is False and type(tensor) is Tensor and 0 in args.written:
            python_uses.needs_value(t, "length", tensor, args.site, args.written[0])
        if not is_fixed(size) or t.mode == "graph":
            return Unknown(frozenset([PROBED]))
        return Plain("number") if size == STATIC else Const(size)
    havoc.run_special_methods(t, args.site, args.values())
    if is_numpy(args.first()):
        state.release(t, args.site)  # another array in its place may well be as long
    if _may_be_staged(t, args.first()):
        return Unknown(frozenset(t.ctx.loops))
    return Plain("number", frozenset(t.ctx.loops))


def _sequence(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    kind = _SEQUENCES.get(symbol.name.removeprefix("builtins."), "list")
    if not args.values():
        return Seq(kind, [], t.tick(), exact=kind != "set")
    if kind == "iterator" and isinstance(source := args.first(), Handle):
        if not isinstance(source, Dataset):
            return source
        iterator = Dataset("iterator", args.site, t.ctx, t.tick())
        iterator.element = source.element
        if source.has_fixed_order and t.ctx.loops and 0 in args.written:
            iterator.repeats_itself = t.ctx.loops[-1] in steady_in(t, args.written[0].node)
        return iterator
    _note_iterated(t, args)
    items = containers.consume(t, args.first(), args.site)
    values = items.values[::-1] if symbol.name == "builtins.reversed" else items.values
    return Seq(kind, values, t.tick(), items.exact and kind != "set")


def _next(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    iterator = args.first()
    item = containers.next_of(t, iterator, args.site)
    is_new = isinstance(iterator, Dataset) and iterator.born > args.started
    if is_new and getattr(iterator, "repeats_itself", False) and t.ctx.loops and t.mode == "eager":
        taken = FirstBatch(args.site, t.ctx.loops[-1])
        for tensor in tensors_in(item):
            tensor.marks |= {taken}
    return item


def _note_iterated(t: Tracer, args: Arguments, first: int = 0) -> None:
    for position, value in enumerate(args.positional[first:], first):
        if position in args.written:
            python_uses.needs_value(t, "iterate", value, args.site, args.written[position])


def _deque(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    start = containers.consume(t, args.positional[0], args.site).values if args.positional else ()
    return Seq("deque", start, t.tick(), exact=False)


def _zip(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    sources = [*args.positional, *args.unplaced]
    _note_iterated(t, args)
    starts_missing.note_operands(t, sources, args.site)
    if symbol.name == "builtins.enumerate":
        first = args.first()
        if isinstance(first, Dataset) and t.builds_graph and t.ctx.converted is not False:
            numbered = Dataset(first.kind, args.site, t.ctx, t.tick())
            numbered.element = Type("int64", ()), first.element
            return numbered
        counter = Seq("range", map(Const, range(len(exact_items(first) or ()))), 0)
        is_counted = len(args.values()) == 1 and exact_items(first) is not None
        sources = [counter if is_counted else Seq("range", [Counter()], 0, False), first]
    columns = [containers.consume(t, source, args.site) for source in sources]
    if columns and all(column.exact for column in columns) and not args.more_positional:
        rows = zip(*(column.values for column in columns), strict=False)
        return Seq("iterator", [Seq("tuple", row, t.tick()) for row in rows], t.tick())
    row = [containers.element_of(t, source) for source in sources]
    zipped = Seq("list", [Seq("tuple", row, t.tick(), not args.more_positional)], t.tick(), False)
    zipped.steps = containers.steps_in(args.first()) if symbol.name.endswith("enumerate") else None
    zipped.wraps_passes = any(isinstance(each, Seq) and each.wraps_passes for each in sources)
    return zipped


def _call_for_each(t: Tracer, args: Arguments, given: list[Value]) -> Value:
    """One call stands for all."""
    results: list[Value] = []

    def call() -> None:
        passed = Arguments(args.site, list(given), more_positional=args.more_positional)
        with t.within(t.under("test", args.site)):
            results.append(t.notes.operand(t.call_back(args.first(), passed, None)))

    born = t.now
    t.rejoin([repetition.any_number_of_times(t, args.site, call)], born + 1, t.notes.term())
    return results[-1]


def _map(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    is_nest = symbol.is_tensorflow
    if not is_nest:
        _note_iterated(t, args, 1)
    given = [
        t.notes.pick(join([*leaves(value)])) if is_nest else containers.element_of(t, value)
        for value in args.positional[1:]
    ]
    result = _call_for_each(t, args, given)
    if is_nest:
        return _unknowns_like(t, args.second(), havoc.result_marks([result]))
    mapped = Seq("iterator" if t.recorder else "list", [present(result)], t.tick(), exact=False)
    # Its function has run here at once, but really runs as the items are taken.
    mapped.resumes = (args.first(),) * bool(t.recorder and unwrapped(args.first()))
    return mapped


def _unknowns_like(t: Tracer, nest: Value, marks: Marks) -> Value:
    """`map_structure` keeps the outermost list or tuple, whatever it makes of the items."""
    if isinstance(nest, Seq) and nest.kind in ("list", "tuple") and nest.items.exact:
        return nest.like([Unknown(marks) for _ in nest.items.values], t.tick())
    return Unknown(marks)


def _reduce(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    if len(args.positional) < 2:
        return None
    item = containers.element_of(t, args.positional[1])
    pair = [args.positional[2] if len(args.positional) > 2 else item, item]
    result = _call_for_each(t, args, pair)
    return any_of([result, *pair], marks_of(result))


def _partial(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if not args.positional or args.more_positional or args.more_keywords:
        return Decorated("unplaced", args.first(), args.site)
    return Partial(args.positional[0], tuple(args.positional[1:]), args.keywords)


def _wrap(t: Tracer, symbol: Symbol, args: Arguments, kind: DecoratedKind) -> Value:
    state = Holder(t.tick())
    args.names = ("fget", "fset") if kind == "property" else args.names
    if kind == "property" and (setter := args.get("fset")):
        state.slots["setter"] = setter
    return Decorated(kind, args.first(), args.site, state=state)


def with_setter(t: Tracer, getter: Decorated, setter: Value) -> Value:
    state = Holder(t.tick())
    state.slots["setter"] = setter
    return Decorated("property", getter.callee, getter.site, state=state)


_WRAPPERS: dict[str, DecoratedKind] = {
    "builtins.staticmethod": "staticmethod",
    "builtins.classmethod": "classmethod",
    "builtins.property": "property",
    "functools.cached_property": "cached_property",
    "contextlib.contextmanager": "contextmanager",
    "tf.python.util.tf_contextlib.contextmanager": "contextmanager",
    "tf.Module.with_name_scope": "name_scope",
    "tf.custom_gradient": "custom_gradient",
    "tf.recompute_grad": "recomputed",
    "tf.contrib.slim.add_arg_scope": "scoped",
    "tf.contrib.framework.add_arg_scope": "scoped",
}
MODELS: dict[str, Model] = {
    **dict.fromkeys(["builtins.range", "six.moves.range", "six.moves.xrange"], _range),
    **dict.fromkeys(["builtins.int", "builtins.float", "builtins.bool"], _number),
    **{f"builtins.{name}": _sequence for name in ("list", "tuple", "set", "iter", "reversed")},
    **dict.fromkeys(["builtins.zip", "builtins.enumerate", "six.moves.zip"], _zip),
    **{name: partial(_wrap, kind=kind) for name, kind in _WRAPPERS.items()},
    **dict.fromkeys(["builtins.map", "tf.nest.map_structure"], _map),
    **dict.fromkeys(
        ["builtins.dict", "collections.OrderedDict"], lambda t, _, a: containers.new_map(t, a)
    ),
    "builtins.str": lambda t, _, args: operators.text(*args.values()),
    "builtins.len": _len,
    "builtins.next": _next,
    "collections.deque": _deque,
    "itertools.count": lambda t, _, args: Seq("range", [Counter()], t.tick(), exact=False),
    "functools.partial": _partial,
    "functools.reduce": _reduce,
}
