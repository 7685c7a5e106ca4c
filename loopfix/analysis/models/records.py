"""Named tuples, dataclasses, namespaces and default dicts: the containers of loop state."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopfix.analysis import containers, modules
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    UNKNOWN,
    Class,
    Handle,
    Instance,
    Map,
    Seq,
    Symbol,
    Value,
    const_of,
    exact_items,
)

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model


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


def new_tuple(t: Tracer, fields: list[str], args: Arguments) -> Seq:
    args.names = tuple(fields)
    record = Seq("tuple", [args.get(name) or UNKNOWN for name in fields], t.tick())
    record.fields = tuple(fields)
    return record


def replaced(t: Tracer, record: Seq, args: Arguments) -> Seq:
    current = dict(zip(record.fields, record.items.values, strict=False))
    changed = Arguments(args.site, keywords={**current, **args.keywords})
    return new_tuple(
        t, list(record.fields), Arguments(args.site) if args.more_keywords else changed
    )


def fields_of(cls: Class) -> list[str]:
    """The annotated names of a class and its bases, in the order of a generated `__init__`."""
    classes = [each for each in reversed(cls.lineage()) if isinstance(each, Class)]
    return list(dict.fromkeys(name for each in classes for name in each.annotated))


def fill(t: Tracer, instance: Instance, args: Arguments) -> None:
    """Set what an `__init__` that is generated or inherited from a library is given."""
    args.names = tuple(fields_of(instance.cls))
    for name in args.names:
        if given := args.get(name):
            instance.slots[name] = given
    for name in args.keywords.keys() - set(args.names):
        if modules.class_member(t, instance.cls.lineage(), name):
            instance.slots[name] = UNKNOWN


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
    "tf.nn.rnn_cell.LSTMStateTuple": lambda t, symbol, args: new_tuple(t, ["c", "h"], args),
    **dict.fromkeys(["types.SimpleNamespace", "argparse.Namespace"], _namespace),
}
