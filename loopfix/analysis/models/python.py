"""Python's built-ins, the standard library and NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopfix.analysis import attributes, calls, containers, modules, operators, state, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.heap import join, present
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    ABSENT,
    NONE,
    OPAQUE,
    PROBED,
    RANDOM,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Function,
    Handle,
    Instance,
    Map,
    Partial,
    Plain,
    Seq,
    Super,
    Symbol,
    Tensor,
    Unknown,
    Value,
    const_of,
    exact_items,
    is_plain,
    is_tensor,
    marks_of,
    options_of,
    tensors_in,
)

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model

_LONGEST_EXACT_RANGE = 4
_NUMPY_ARRAYS = frozenset(
    "array asarray zeros ones full eye identity arange linspace stack concatenate".split()
)
_GENERATORS = frozenset(["np.random.RandomState", "np.random.default_rng", "random.Random"])
_NOT_DRAWS = frozenset(["seed", "get_state", "set_state", "shuffle", "getstate", "setstate"])
_PURE_BUILTINS = frozenset("abs min max sum round divmod pow any all sorted slice hash id".split())
_BUILTIN_TYPES = frozenset(f"builtins.{n}" for n in "list tuple dict str int float bool".split())


def _data(args: Arguments, kind: str = "data") -> Value:
    values = args.values()
    plain = all(is_plain(value) or isinstance(value, Symbol) for value in values)
    return Plain(kind, marks_of(*values)) if plain else Unknown(calls.result_marks(values))


def _draw(t: Tracer, args: Arguments, *, counts: bool = True) -> Value:
    marks = marks_of(*args.values()) | {RANDOM, *t.ctx.loops}
    return Plain("data", marks | state.draw(t, args.site) if counts else marks)


def draw_from(t: Tracer, generator: Handle, name: str, args: Arguments) -> Value:
    if name in _NOT_DRAWS:
        return NONE
    frame = t.ctx.frame
    # A generator made in the body gives the same numbers each time on purpose.
    return _draw(t, args, counts=not frame or generator.born < frame.born or not generator.parts)


def call_library(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    module, _, last = symbol.name.rpartition(".")
    if symbol.name in _GENERATORS:
        generator = Handle("generator", args.site, t.ctx, t.tick())
        generator.parts = tuple(args.values())
        return generator
    if module in ("np.random", "random"):
        return NONE if last in _NOT_DRAWS else _draw(t, args)
    if module == "np" or module.startswith("np."):
        marks = marks_of(*args.values())
        if last.startswith(("load", "save", "from", "genfrom")):
            marks |= {OPAQUE}
        tensors.use(t, args.values(), args.site)
        if any(isinstance(value, Tensor) for value in args.values()):
            return Unknown(calls.result_marks(args.values()))
        result = Plain("array" if last in _NUMPY_ARRAYS else "data", marks)
        if last in ("zeros", "ones"):
            result.shape = tensors.shape_given(args.first())
        elif last in ("array", "asarray"):
            result.shape = tensors.describe(args.first())[2]
        return result
    if module == "math" or (module == "builtins" and last in _PURE_BUILTINS):
        if last == "sum" and isinstance(args.first(), Seq) and tensors_in(args.first()):
            return tensors.make(t, "sum", args.site, args.values(), kind="nest")
        symbolic = [i for i, value in enumerate(args.positional) if operators.is_symbolic(value)]
        if (
            last in ("min", "max")
            and symbolic
            and symbolic[0] in args.written
            and t.ctx.converted is False
        ):
            operators.python_use(t, "test", args.site, args.site.node)
        if last == "abs" and is_tensor(args.first()):
            return tensors.elementwise(t, last, args.site, args.values())
        return _data(args, "number" if module == "math" else "data")
    return None


def call_data_method(t: Tracer, receiver: Const | Plain, name: str, args: Arguments) -> Value:
    if isinstance(const_of(receiver), str) or getattr(receiver, "kind", "") == "text":
        is_text = name in ("format", "join", "lower", "upper", "strip", "replace")
        return (
            operators.text(receiver, *args.values()) if is_text else Plain("data", receiver.marks)
        )
    keeps_kind = isinstance(receiver, Plain) and name in ("astype", "reshape", "copy", "transpose")
    kind = receiver.kind if isinstance(receiver, Plain) and keeps_kind else "data"
    return Plain(kind, marks_of(receiver, *args.values()))


def _needs_number(t: Tracer, args: Arguments) -> Value | None:
    """Under AutoGraph a built-in becomes an op on a tensor; elsewhere it fails."""
    index = next((i for i, v in enumerate(args.positional) if is_tensor(v)), None)
    tensors.use(t, args.values(), args.site)
    if index is None or not t.builds_graph:
        return None
    if t.ctx.converted is not False:
        return tensors.make(t, "builtin", args.site, args.values())
    if operators.is_symbolic(args.positional[index]) and index in args.written:
        operators.python_use(t, "number", args.site, args.written[index].value)
    return UNKNOWN


def _range(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if symbolic := _needs_number(t, args):
        return symbolic
    bounds = [const_of(value) for value in args.positional]
    marks = marks_of(*args.values())
    vague = Seq("range", [Plain("number", marks)], t.tick(), exact=False)
    if not bounds or len(bounds) > 3 or not all(type(b) is int for b in bounds) or 0 in bounds[2:]:
        return vague
    numbers = range(*bounds)
    if numbers[_LONGEST_EXACT_RANGE:]:
        vague.count = len(numbers[: 2**30])
        return vague
    return Seq("range", [Const(number, marks) for number in numbers], t.tick())


def _number(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if symbolic := _needs_number(t, args):
        return symbolic
    first = args.first()
    if type(const_of(first)) is int and symbol.name != "builtins.bool":
        return Const(
            float(const_of(first)) if "float" in symbol.name else const_of(first), first.marks
        )
    return Plain("number", marks_of(first))


def _len(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    items = exact_items(args.first())
    if items is not None:
        return Const(len(items), frozenset(t.ctx.loops))
    if isinstance(args.first(), Tensor):
        return Unknown(frozenset([PROBED]))
    return Plain("number", frozenset(t.ctx.loops))


def _sequence(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    kind = {"tuple": "tuple", "iter": "iterator", "set": "set"}.get(symbol.name[9:], "list")
    if not args.values():
        return Seq(kind, [], t.tick(), exact=kind != "set")
    if kind == "iterator" and isinstance(args.first(), Handle):
        return args.first()
    items = containers.items_of(t, args.first())
    values = items.values[::-1] if symbol.name == "builtins.reversed" else items.values
    return Seq(kind, values, t.tick(), items.exact and kind != "set")


def _deque(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    start = containers.items_of(t, args.positional[0]).values if args.positional else ()
    return Seq("deque", start, t.tick(), exact=False)


def _zip(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    sources = [*args.positional, *args.unplaced]
    if symbol.name == "builtins.enumerate":
        first = args.first()
        if isinstance(first, Handle) and first.kind == "dataset":
            return first
        length = len(exact_items(first) or ())
        counter = Seq("range", map(Const, range(length)), 0)
        counted = len(args.values()) == 1 and exact_items(first) is not None
        sources = [counter if counted else Seq("range", [Plain("number")], 0, False), first]
    columns = [containers.items_of(t, source) for source in sources]
    if columns and all(column.exact for column in columns) and not args.more_positional:
        rows = zip(*(column.values for column in columns), strict=False)
        return Seq("list", [Seq("tuple", row, t.tick()) for row in rows], t.tick())
    row = [containers.element_of(t, source) for source in sources]
    return Seq("list", [Seq("tuple", row, t.tick(), not args.more_positional)], t.tick(), False)


def _isinstance(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if len(args.positional) != 2:
        return UNKNOWN
    value, types = args.positional
    answers = {
        _any([_is_a(option, each) for each in exact_items(types) or [types]])
        for option in options_of(value)
    }
    answer = answers.pop() if len(answers) == 1 else None
    return Unknown(calls.result_marks([value])) if answer is None else Const(answer)


def _any(answers: list[bool | None]) -> bool | None:
    return True if True in answers else None if None in answers else False


def _is_a(value: Value, kind: Value) -> bool | None:
    if isinstance(kind, Class):
        if isinstance(value, Instance):
            return kind in value.cls.lineage()
        return False if isinstance(value, Const) or is_tensor(value) else None
    if not isinstance(kind, Symbol) or kind.name not in _BUILTIN_TYPES:
        return None
    name = kind.name.removeprefix("builtins.")
    if isinstance(value, Const):
        return name in (cls.__name__ for cls in type(value.value).__mro__)
    if isinstance(value, Seq) and value.kind in ("list", "tuple"):
        return value.kind == name
    if isinstance(value, Map):
        return name == "dict"
    return False if is_tensor(value) else None


def _hasattr(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    found = _has(t, args)
    return Unknown(calls.result_marks(args.values())) if found is None else Const(found)


def _has(t: Tracer, args: Arguments) -> bool | None:
    base, name = [*args.positional, UNKNOWN, UNKNOWN][:2]
    text = const_of(name)
    if not isinstance(base, Instance) or not isinstance(text, str):
        return None
    if text in base.slots:
        return None if ABSENT in options_of(base.slots[text]) else True
    if modules.class_member(t, base.cls.lineage(), text):
        return True
    # A library base class may define any name, but hardly one that this file assigns.
    ours = not base.cls.foreign_bases() or text in state.attributes_changed_in(
        args.site.chunk.source
    )
    return False if base.complete and ours else None


def _getattr(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    name = const_of(args.positional[1]) if len(args.positional) > 1 else None
    if not isinstance(name, str):
        return Unknown(calls.result_marks(args.values()))
    value = attributes.get(t, args.first(), name, args.site)
    if len(args.positional) < 3 or (found := _has(t, args)):
        return value
    return args.positional[2] if found is False else join([value, args.positional[2]])


def _setattr(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    name = const_of(args.positional[1]) if len(args.positional) == 3 else None
    if isinstance(name, str):
        attributes.put(t, args.first(), name, args.positional[2], args.site)
        return NONE
    if isinstance(instance := args.first(), Instance):
        t.heap.write(attributes.as_dict(instance), UNKNOWN, UNKNOWN)
        for key, held in list(instance.slots.items()):
            if is_plain(held):
                t.heap.write(instance, key, UNKNOWN)
    return None


def _super(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    activation = t.ctx.activation
    owner = activation.function.owner if activation.function else None
    after, instance = args.positional if len(args.positional) == 2 else (owner, activation.receiver)
    if isinstance(after, Class) and isinstance(instance, Instance):
        return Super(instance, after)
    return UNKNOWN


def _callable(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    value = args.first()
    if isinstance(value, Function | Partial | Decorated | Class):
        return Const(True)
    return Const(False) if is_tensor(value) or is_plain(value) else UNKNOWN


def _map(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """`map` and `nest.map_structure`: one call stands for all."""
    is_nest = symbol.is_tensorflow
    given = [
        value if is_nest and isinstance(value, Tensor) else containers.element_of(t, value)
        for value in args.positional[1:]
    ]
    with t.within(t.ctx.under("test", args.site)):
        result = calls.call_back(
            t, args.first(), Arguments(args.site, given, more_positional=args.more_positional), None
        )
    if is_nest:
        return Unknown(calls.result_marks([result]))
    return Seq("list", [present(result)], t.tick(), exact=False)


def _reduce(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    if len(args.positional) < 2:
        return None
    item = containers.element_of(t, args.positional[1])
    pair = [args.positional[2] if len(args.positional) > 2 else item, item]
    with t.within(t.ctx.under("test", args.site)):
        return Unknown(marks_of(calls.call_back(t, args.first(), Arguments(args.site, pair), None)))


def _partial(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if not args.positional or args.more_positional or args.more_keywords:
        return Decorated("unplaced", args.first(), args.site)
    return Partial(args.positional[0], tuple(args.positional[1:]), args.keywords)


def _decorator(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return Decorated(symbol.name.rpartition(".")[2], args.first(), args.site)


def _print(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    for activation in t.ctx.activation.chain():
        activation.has_effects = True
    return NONE


def _progress_bar(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return args.first() if args.positional else UNKNOWN


MODELS: dict[str, Model] = {
    **dict.fromkeys(
        ["builtins.range", "six.moves.range", "six.moves.xrange", "tqdm.trange"], _range
    ),
    **dict.fromkeys(["builtins.int", "builtins.float", "builtins.bool"], _number),
    **{f"builtins.{name}": _sequence for name in ("list", "tuple", "set", "iter", "reversed")},
    **dict.fromkeys(["builtins.zip", "builtins.enumerate", "six.moves.zip"], _zip),
    **{f"builtins.{name}": _decorator for name in ("staticmethod", "classmethod", "property")},
    **dict.fromkeys(["builtins.map", "tf.nest.map_structure"], _map),
    **dict.fromkeys(["builtins.str", "builtins.repr"], lambda t, _, a: operators.text(*a.values())),
    **dict.fromkeys(
        ["builtins.dict", "collections.OrderedDict"], lambda t, _, a: containers.new_map(t, a)
    ),
    **dict.fromkeys(["tqdm.tqdm", "tqdm.auto.tqdm"], _progress_bar),
    "builtins.len": _len,
    "collections.deque": _deque,
    "builtins.next": lambda t, _, args: containers.next_of(t, args.first(), args.site),
    "builtins.isinstance": _isinstance,
    "builtins.hasattr": _hasattr,
    "builtins.getattr": _getattr,
    "builtins.setattr": _setattr,
    "builtins.super": _super,
    "builtins.callable": _callable,
    "builtins.print": _print,
    "itertools.count": lambda t, _, args: Seq("range", [Plain("number")], t.tick(), exact=False),
    "functools.partial": _partial,
    "functools.reduce": _reduce,
    "functools.wraps": lambda t, _, args: Decorated("identity", NONE, args.site),
    "contextlib.contextmanager": _decorator,
    "tf.python.util.tf_contextlib.contextmanager": _decorator,
}
