"""The built-ins that ask about an object, or reach its attributes by name."""

from __future__ import annotations

from loopfix.facts.arguments import Arguments
from loopfix.facts.events import How
from loopfix.facts.marks import NO_MARKS, PROBED
from loopfix.facts.queries import const_of, exact_items, is_plain, is_tensor, options_of
from loopfix.facts.terms import Term
from loopfix.facts.values import (
    ABSENT,
    NONE,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Function,
    Instance,
    Lazy,
    Map,
    Partial,
    Seq,
    Super,
    Symbol,
    Unknown,
    Value,
)
from loopfix.interpreter import attributes, havoc, modules
from loopfix.interpreter.heap import any_of, join
from loopfix.models import state
from loopfix.models.tracer import Model, Tracer
from loopfix.specs.generated import names_in

_BUILTIN_TYPES = frozenset(f"builtins.{n}" for n in "list tuple dict str int float bool".split())


def _isinstance(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if len(args.positional) != 2:
        return UNKNOWN
    value, types = args.positional
    t.use(value, How.INSPECTED, args.site, Term("__class__"))
    answers = {
        _any([_is_a(option, each) for each in exact_items(types) or [types]])
        for option in options_of(value)
    }
    answer = answers.pop() if len(answers) == 1 else None
    return Unknown(havoc.result_marks([value])) if answer is None else Const(answer)


def _is_tensor(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    value = args.first()
    if is_tensor(value) or is_plain(value):
        return Const(is_tensor(value))
    return Unknown(havoc.result_marks([value]) | {PROBED})


def _any(answers: list[bool | None]) -> bool | None:
    return True if True in answers else None if None in answers else False


def _is_a(value: Value, kind: Value) -> bool | None:
    if isinstance(kind, Class):
        if _has_own_test(kind):
            return (isinstance(value, Instance) and kind in value.cls.lineage()) or None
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


def _has_own_test(kind: Class) -> bool:
    """Whether a class may count objects that do not inherit from it as its own."""
    is_protocol = any(base.endswith(".Protocol") for base in kind.foreign_bases())
    return is_protocol or bool(kind.metaclass) or "__subclasshook__" in kind.slots


def _hasattr(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    found = _has(t, args)
    return Unknown(havoc.result_marks(args.values())) if found is None else Const(found)


def _has(t: Tracer, args: Arguments) -> bool | None:
    base, name = [*args.positional, UNKNOWN, UNKNOWN][:2]
    text = const_of(name)
    if not isinstance(base, Instance) or not isinstance(text, str):
        return None
    text = attributes.as_written(text)
    if text in base.slots:
        return None if ABSENT in options_of(base.slots[text]) else True
    if member := modules.class_member(t, base.cls.lineage(), text):
        return None if getattr(member, "kind", "") == "property" else True  # it may raise
    # A library base class may define any name, but hardly one that this file assigns.
    is_ours = state.is_assigned_here(t, text, args.site) and text not in names_in(
        "layer_attributes"
    )
    return False if base.is_complete and (is_ours or not base.cls.foreign_bases()) else None


def _getattr(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    name = const_of(args.positional[1]) if len(args.positional) > 1 else None
    if not isinstance(name, str):
        return None
    found = len(args.positional) < 3 or _has(t, args)
    if found is False:
        return args.positional[2]
    value = attributes.get(t, args.first(), name, args.site)
    if len(args.positional) > 2:
        state.note_optional(value)
    return value if found else join([value, args.positional[2]])


def _setattr(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    name = const_of(args.positional[1]) if len(args.positional) == 3 else None
    if not isinstance(name, str):
        return None
    attributes.put(t, args.first(), name, args.positional[2], args.site)
    return NONE


def _super(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    activation = t.ctx.activation
    owner = activation.function.owner if activation.function else None
    after, instance = args.positional if len(args.positional) == 2 else (owner, activation.receiver)
    if isinstance(after, Class) and isinstance(instance, Instance):
        return Super(instance, after)
    return UNKNOWN


def _callable(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    value = args.first()
    if isinstance(value, (Function, Partial, Decorated, Class)):
        return Const(True)
    return Const(False) if is_tensor(value) or is_plain(value) else UNKNOWN


def _type(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    if len(args.positional) != 1:
        return None
    value = args.first()
    t.use(value, How.INSPECTED, args.site, Term("__class__"))
    return value.cls if isinstance(value, Instance) else Unknown(havoc.result_marks([value]))


def _vars(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    if args.values():
        subject = args.first()
        return attributes.as_dict(t, subject) if isinstance(subject, Instance) else None
    scope, copy = t.ctx.activation.scope, Map(t.tick())
    if not t.ctx.activation.function:
        return _by_text(t, symbol, args)
    copy.slots.update({name: t.force(value) for name, value in scope.slots.items()})
    return copy


def _by_text(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    """These can read and rebind any name, and are opaque in all else."""
    if t.recorder:
        if not t.loading:
            t.notes.gap(f"`{args.site.brief}` can reach names in ways that loopfix cannot follow")
        return None
    if symbol.name == "builtins.eval":
        return None
    module = t.ctx.activation.scope.module
    settings = (name for name, value in module.slots.items() if _may_be_setting(value))
    module.rebound_unseen.update(
        dict.fromkeys(str(name) for name in settings if name != "__name__")
    )
    if symbol.name == "builtins.exec":
        havoc.havoc(t, args.site, [module])
    return any_of([module], NO_MARKS)


def _may_be_setting(value: Value) -> bool:
    return value.kind == "assignment" if isinstance(value, Lazy) else is_plain(value)


MODELS: dict[str, Model] = {
    "builtins.isinstance": _isinstance,
    "tf.is_tensor": _is_tensor,
    "builtins.hasattr": _hasattr,
    "builtins.getattr": _getattr,
    "builtins.setattr": _setattr,
    "builtins.super": _super,
    "builtins.callable": _callable,
    "builtins.type": _type,
    **dict.fromkeys(["builtins.vars", "builtins.locals"], _vars),
    **dict.fromkeys(["builtins.globals", "builtins.exec", "builtins.eval"], _by_text),
}
