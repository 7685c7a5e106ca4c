"""The numbers that a script declares with `argparse` or as flags. Only their types are known."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.queries import const_of, is_none
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.values import NONE, Const, Handle, Plain, Seq, Symbol, Value
from loopfix.models.tracer import Tracer

_OPTION, _FLAG = "option", "flag"
_PARSERS = ("parse_args", "parse_known_args")
_DTYPES = {"int": "int32", "integer": "int32", "float": "float32"}


def note_option(t: Tracer, args: Arguments) -> None:
    """`add_argument`, of a parser or of one of its groups."""
    names = [name for each in args.positional if isinstance(name := const_of(each), str)]
    long = next((name for name in names if name.startswith("--")), "".join(names[:1]))
    name = const_of(args.keyword("dest"), long.lstrip("-").replace("-", "_"))
    default = type(const_of(args.keyword("default"))).__name__
    kind = getattr(args.keyword("type"), "name", "").removeprefix("builtins.")
    is_needed = const_of(args.keyword("required")) is True or not long.startswith("-")
    # A default is not converted, so it must be of the type that the option has.
    is_typed = kind == default or (is_needed and not args.keyword("default"))
    is_single = is_none(args.keyword("nargs")) and is_none(args.keyword("action"))
    _declare(t, (_OPTION, name), _DTYPES.get(kind) if is_typed and is_single else None)


def note_defaults(t: Tracer, args: Arguments) -> None:
    for name, value in args.keywords.items():
        _declare(t, (_OPTION, name), _DTYPES.get(type(const_of(value)).__name__))


def _declare(t: Tracer, slot: tuple[str, str], dtype: str | None) -> None:
    """Where two declarations of a name differ, its type is not known."""
    is_agreed = const_of(t.graph_state.slots.get(slot), dtype) == dtype
    t.heap.write(t.graph_state, slot, Const(dtype) if is_agreed else NONE)


def parsed(t: Tracer, method: str, args: Arguments) -> Value | None:
    """What a parser's method gives, if it parses. An option that is no number stays unknown."""
    if method not in _PARSERS or len(args.values()) > 1 or args.keywords:
        return None
    with t.notes.call("options", args.site, {}, Role.PURE):
        t.notes.reads([Shared.ENVIRONMENT])
        options = Handle("namespace", args.site, t.ctx, t.tick())
        for slot, dtype in list(t.graph_state.slots.items()):
            if isinstance(slot, tuple) and slot[0] == _OPTION and const_of(dtype):
                options.slots[slot[1]] = t.notes.labelled(_number(const_of(dtype)))
        if method == "parse_args":
            return t.notes.labelled(options)
        rest = Seq("list", [Plain("text")], t.tick(), exact=False)
        return t.notes.labelled(Seq("tuple", [t.notes.labelled(options), rest], t.tick()))


def note_flag(t: Tracer, callee: Symbol, args: Arguments) -> None:
    """`DEFINE_integer` and `DEFINE_float`, which convert their defaults."""
    name, dtype = const_of(args.first()), _DTYPES.get(callee.name.rpartition("DEFINE_")[2])
    default = args.keywords.get("default") or args.second()
    # A proof must see each read of a flag, since that fails before they are parsed.
    if dtype and type(const_of(default)) in (int, float) and not t.recorder:
        t.heap.write(t.graph_state, (_FLAG, name), _number(dtype))


def flag(t: Tracer, path: str) -> Value | None:
    number = t.graph_state.slots.get((_FLAG, path.rpartition(".FLAGS.")[2]))
    return number if isinstance(number, Plain) else None


def forget_flag(t: Tracer, name: str) -> None:
    if (_FLAG, name) in t.graph_state.slots:
        t.heap.write(t.graph_state, (_FLAG, name), NONE)


def _number(dtype: str) -> Plain:
    return Plain("number").changed(dtype=dtype)
