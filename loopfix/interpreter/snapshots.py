"""The term of a value as it is at one moment, with all that it holds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

from loopfix.facts.queries import options_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import CHOICE, CLOSURE, CODE, CONTENTS, NAME, STATE, UNBOUND, Term
from loopfix.facts.values import (
    ABSENT,
    UNKNOWN,
    Class,
    Const,
    Decorated,
    Either,
    Function,
    Handle,
    Holder,
    Instance,
    Items,
    Lazy,
    Map,
    Module,
    Partial,
    Plain,
    Scope,
    Seq,
    Symbol,
    Unknown,
    Value,
    Variable,
)
from loopfix.interpreter.heap import Heap
from loopfix.source import scopes

# What is passed for these is made of numbers and names, which only a loop's own code changes.
_SIZES = frozenset(["shape", "dims", "dtype", "name", "units", "filters", "axis"])
_LOOKS_PER_VALUE = 4  # a look at a slot costs less than a value's term


class Snapshots:
    def __init__(
        self, label: Callable[[Value], Value], version: Callable[[Hashable], Term], heap: Heap
    ) -> None:
        self._label = label
        self._version = version
        self._heap = heap
        self.size = 0  # how many values they have taken in all

    def of(self, value: Value) -> Term:
        """An object stands for itself, whatever its attributes are."""
        return _Snapshot(self, whole=False).take(value)

    def of_arguments(
        self, args: Mapping[int | str, Value], *, whole: bool, is_repeated: bool = False
    ) -> dict[Hashable, Term]:
        """`whole`: with the state of objects and closures, which the callee can look into."""
        others, sizes = (
            _Snapshot(self, whole=whole),
            _Snapshot(self, whole=False, is_size=not is_repeated),
        )
        return {key: (sizes if key in _SIZES else others).take(arg) for key, arg in args.items()}


class _Snapshot:
    def __init__(self, source: Snapshots, *, whole: bool, is_size: bool = False) -> None:
        self._label, self._version = source._label, source._version
        self._source = source
        self._exposed, self._stale = source._heap.exposed, source._heap.stale
        self._whole, self._is_size = whole, is_size
        self._taken: dict[Value, Term] = {}

    def take(self, value: Value) -> Term:
        self._source.size += 1
        if isinstance(value, Const):
            return Term.literal(value.value)
        if value is ABSENT:
            return Term(UNBOUND)
        if value not in self._taken:
            self._taken[value] = Term("itself")  # for a container that holds itself
            self._taken[value] = self._of(value)
        return self._taken[value]

    def _of(self, value: Value) -> Term:
        if isinstance(value, Function):
            return self._function(value)
        if isinstance(value, Class):
            return Term(CODE + value.name)
        if isinstance(value, Scope):
            return Term(STATE, {name: self.take(each) for name, each in value.slots.items()})
        if isinstance(value, Module):
            module = Term(CODE + (value.file or value.folder))
            module.value = value
            return module
        if isinstance(value, Symbol) and value.is_steady:
            return Term(NAME + value.name)
        if isinstance(value, Lazy):
            return Term("not loaded")
        value = self._label(value)
        own = value.term
        assert own
        if isinstance(value, Seq):
            return Term.of(value.kind, self.take(value.slots[None]))
        if isinstance(value, Items):
            return Term.of("items", *map(self.take, value.values), *[own] * (not value.exact))
        if isinstance(value, Map):
            pairs = ((Term.literal(_key(k)), self.take(v)) for k, v in value.slots.items())
            return Term.of("dict", *(term for pair in pairs for term in pair))
        if isinstance(value, Either):
            return Term.of(CHOICE, own, *map(self.take, value.options))
        if isinstance(value, Partial):
            given = [*enumerate((value.callee, *value.positional)), *value.keywords.items()]
            return Term("partial", {key: self.take(each) for key, each in given})
        if isinstance(value, Decorated):
            return Term.of(value.kind, self.take(value.callee))
        if isinstance(value, (Instance, Handle)) and self._whole:
            state = {_key(key): self.take(each) for key, each in value.slots.items()}
            return Term(STATE, {**state, 0: own})
        return self._contents(value, own)

    def _function(self, function: Function) -> Term:
        # A lambda is the same wherever it is written.
        code = Term(CODE + ("lambda" if function.name == "lambda" else function.full_name))
        if not self._whole:
            return code
        node, parts = function.site.node, dict[Hashable, Term]({0: code})
        for name in sorted(scopes.free_names(node)):
            scope = function.closure.owner_of(name)
            parts[name] = self.take(scope.slots.get(name, ABSENT) if scope else ABSENT)
        return Term(CLOSURE, parts)

    def _contents(self, value: Value, own: Term) -> Term:
        term = Term.of(CONTENTS, own)
        arrays = [each for each in value.sources if isinstance(each, Plain)]
        # By the order in which they were made, which a set does not keep.
        arrays.sort(key=lambda array: array.labelled)
        term.reads.update(enumerate(map(self._version, arrays)))
        is_foreign = isinstance(value, (Unknown, Symbol)) or any(
            each is UNKNOWN or each in self._exposed for each in value.sources
        )
        is_read_now = isinstance(value, Variable) and not value.symbolic
        if is_read_now or (is_foreign and not self._is_size):
            term.reads[Shared.OBJECTS] = self._version(Shared.OBJECTS)
        # It may be a view or a shallow copy of something whose writes the trace follows.
        holders = [each for each in value.sources if isinstance(each, Holder)]
        holders += self._stale if is_foreign else ()
        if not self._is_size and (data := self._data_within(holders)):
            term.reads[Shared.OBJECTS] = Term(STATE, {**data, 0: self._version(Shared.OBJECTS)})
        return term if term.reads else own

    def _data_within(self, holders: Iterable[Holder]) -> dict[Hashable, Term]:
        """The data that traced code has put in them, at any depth, by where it lies."""
        pending = [each for each in holders if not _is_namespace(each)]
        found: dict[Holder, dict[Hashable, Term]] = {}
        while pending:
            if (holder := pending.pop()) in found:
                continue
            data = found[holder] = {}
            held = list(_held(holder))
            # A large model is gone through again for each unknown value.
            self._source.size += len(held) // _LOOKS_PER_VALUE
            for key, value in held:
                if isinstance(value, Const):
                    data[key] = Term.literal(value.value)
                elif isinstance(value, (Seq, Map, Instance)):
                    pending.append(value)
                elif isinstance(value, (Plain, Unknown)) and value.term and not value.volatile:
                    data[key] = value.term
        in_order = (found[e] for e in sorted(found, key=lambda each: each.serial) if found[e])
        return {(at, key): term for at, data in enumerate(in_order) for key, term in data.items()}


def _is_namespace(holder: Holder) -> bool:
    """Unseen code reaches only single names of a function or a module."""
    return isinstance(holder, Scope) and not isinstance(holder, Class)


def _held(holder: Holder) -> Iterator[tuple[Hashable, Value]]:
    slots = enumerate(holder.items.values) if isinstance(holder, Seq) else holder.slots.items()
    for key, value in slots:
        for index, option in enumerate(options_of(value)):
            yield (key if isinstance(key, (str, int)) else "?", index), option


def _key(key: Hashable) -> Hashable:
    return "?" if key is UNKNOWN else key
