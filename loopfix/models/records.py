"""Named tuples, dataclasses, namespaces and default dicts: the containers of loop state."""

from __future__ import annotations

from collections.abc import Sequence

from loopfix.facts.arguments import Arguments
from loopfix.facts.queries import const_of, exact_items
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Handle,
    Map,
    Partial,
    Seq,
    Symbol,
    Value,
)
from loopfix.interpreter import containers
from loopfix.models.tracer import Model, Tracer


def _namedtuple(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    args.names = ("typename", "field_names")
    listed = args.get("field_names")
    text = const_of(listed)
    names = text.replace(",", " ").split() if isinstance(text, str) else []
    names = names or [const_of(name) for name in exact_items(listed) or ()]
    if not names or not all(isinstance(name, str) for name in names):
        return UNKNOWN
    record_type = Handle("namedtuple", args.site, t.ctx, t.tick())
    record_type.name = " ".join(names)
    return record_type


def new_tuple(t: Tracer, fields: Sequence[str], args: Arguments) -> Seq:
    args.names = tuple(fields)
    record = Seq("tuple", [args.get(name) or UNKNOWN for name in fields], t.tick())
    record.fields = tuple(fields)
    return record


def replaced(t: Tracer, record: Seq, args: Arguments) -> Seq:
    current = dict(zip(record.fields, record.items.values, strict=False))
    changed = Arguments(args.site, keywords={**current, **args.keywords})
    return new_tuple(t, record.fields, Arguments(args.site) if args.more_keywords else changed)


def _dataclass(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    cls = args.positional[0] if args.positional else None
    if not isinstance(cls, Class):
        return Partial(symbol, (), args.keywords)
    cls.is_dataclass = const_of(args.keywords.get("init", Const(True))) is not False
    cls.is_frozen = bool(const_of(args.keywords.get("frozen", NONE), True))
    return cls


def _namespace(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    namespace = Handle("namespace", args.site, t.ctx, t.tick())
    namespace.slots.update(args.keywords.items())
    return namespace


def _defaultdict(t: Tracer, symbol: Symbol, args: Arguments) -> Map:
    mapping = containers.new_map(t, Arguments(args.site, args.positional[1:], args.keywords))
    factory = args.first()
    mapping.makes_lists = isinstance(factory, Symbol) and factory.name == "builtins.list"
    if not mapping.makes_lists:
        mapping.slots[UNKNOWN] = UNKNOWN
    return mapping


MODELS: dict[str, Model] = {
    "collections.namedtuple": _namedtuple,
    "collections.defaultdict": _defaultdict,
    "dataclasses.dataclass": _dataclass,
    "tf.nn.rnn_cell.LSTMStateTuple": lambda t, symbol, args: new_tuple(t, ["c", "h"], args),
    **dict.fromkeys(["types.SimpleNamespace", "argparse.Namespace"], _namespace),
}
