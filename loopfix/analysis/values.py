"""The abstract values that names are bound to during a trace."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import libcst as cst

from loopfix.specs.names import canonical

if TYPE_CHECKING:
    from collections.abc import Callable

    from loopfix.analysis.arguments import Arguments
    from loopfix.analysis.context import Context, Frame
    from loopfix.analysis.events import Store
    from loopfix.source.chunk import Chunk, Site
    from loopfix.source.imports import Location
    from loopfix.source.outline import Item, Outline


class Mark:
    """Something that a value was computed from. Operations pass marks on to their results."""

    # What is left of it after a call that cannot be seen into; None if nothing.
    blurred: Mark | None

    def __init__(self) -> None:
        self.blurred = self


Marks = frozenset[Mark]
NO_MARKS: Marks = frozenset()
RANDOM = Mark()  # a random op or draw
STATEFUL = Mark()  # a variable, placeholder or iterator
UNSEEN = Mark()  # a value that the trace knows nothing about
OPAQUE = Mark()  # the result of a call that the trace could not enter
PROBED = Mark()  # an unknown answer about a tensor's type, or about the mode

# A dimension that is fixed when the graph is built, but that the trace does not know.
STATIC = -1
Shape = tuple[int | None, ...]


class Value:
    marks: Marks = NO_MARKS


class Unknown(Value):
    def __init__(self, marks: Marks = NO_MARKS) -> None:
        self.marks = marks


class Parameter(Unknown):
    """An argument from a caller that is out of sight."""


class Const(Value):
    def __init__(self, value: Any, marks: Marks = NO_MARKS) -> None:
        self.value = value
        self.marks = marks


class Plain(Value):
    """Python or NumPy data whose value is not known: a "number", "text", "array" or "data"."""

    def __init__(self, kind: str, marks: Marks = NO_MARKS) -> None:
        self.kind = kind
        self.marks = marks
        self.shape: Shape | None = None  # of an array


UNKNOWN = Unknown()
ABSENT = Unknown()  # of a slot that one branch left unbound
NONE = Const(None)


class Symbol(Value):
    """A dotted name from outside the project."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = canonical(path)

    @property
    def is_tensorflow(self) -> bool:
        return self.name.partition(".")[0] in ("tf", "keras")


@dataclass(eq=False)
class Either(Value):
    """What the branches of an undecided test left in a slot."""

    options: tuple[Value, ...]


@dataclass(eq=False)
class Lazy(Value):
    """A module-level binding that is parsed and evaluated when first read."""

    compute: Callable[[], Value] | None
    value: Value = UNKNOWN


@dataclass(eq=False)
class Tensor(Value):
    # "tensor", "array" (a TensorArray), "op", or "nest": any structure that a loop can carry.
    kind: str
    op: str
    site: Site
    ctx: Context
    born: int
    frame: Frame | None = None
    symbolic: bool = False
    marks: Marks = NO_MARKS
    inputs: tuple[Tensor, ...] = ()
    args: Arguments | None = None
    dtype: str | None = None
    shape: Shape | None = None
    origin: Value | None = None  # a loop variable's initial value, or what a slice is of
    store: Store | None = None  # how it first got into state that outlives its frame
    fetched: bool = False  # by a session
    takes_array: bool = False  # in a Python loop: it copies data that may change in place


@dataclass(eq=False)
class Variable(Tensor):
    written: bool = False
    kept: bool = False  # stored in state that outlives the code that made it
    passed_on: bool = False  # given to code that the trace cannot see
    attributes_read: set[str] = field(default_factory=set)


class Holder(Value):
    """A value with slots. All mutable state lives in slots, so that branches can be undone."""

    def __init__(self, born: int) -> None:
        self.born = born
        self.slots: dict[Hashable, Value] = {}


@dataclass(eq=False)
class Items(Value):
    """The contents of a sequence. If not `exact`, each value stands for any number of items."""

    values: tuple[Value, ...]
    exact: bool = True


class Seq(Holder):
    """A "list", "tuple", "deque", "set", "shape", "range" or "iterator"."""

    def __init__(self, kind: str, values: Iterable[Value], born: int, exact: bool = True) -> None:
        super().__init__(born)
        self.kind = kind
        self.slots[None] = Items(tuple(values), exact)
        self.count: int | None = None  # of an inexact range
        self.fields: tuple[str, ...] = ()  # of a named tuple

    def like(self, values: Iterable[Value], born: int) -> Seq:
        """The same structure around other values."""
        copy = Seq(self.kind, values, born, self.items.exact)
        copy.fields = self.fields
        return copy

    @property
    def items(self) -> Items:
        items = self.slots[None]
        return items if isinstance(items, Items) else Items((items,), exact=False)


class Map(Holder):
    """A dict. Entries under keys that are not known share the slot `UNKNOWN`."""

    makes_lists = False  # it is a `defaultdict(list)`


class Scope(Holder):
    def __init__(self, parent: Scope | None, born: int) -> None:
        super().__init__(born)
        self.parent = parent
        self.module: Scope = parent.module if parent else self
        self.declared: dict[str, Scope] = {}  # by `global` and `nonlocal`
        self.stars: list[Value] = []
        self.is_class = False


@dataclass(eq=False)
class Module(Value):
    location: Location


@dataclass(eq=False)
class Function(Value):
    node: cst.FunctionDef | cst.Lambda
    chunk: Chunk
    closure: Scope
    defaults: dict[str, Value]
    ctx: Context  # where it was defined
    owner: Class | None = None
    attributes: Holder = field(default_factory=lambda: Holder(0))

    @property
    def name(self) -> str:
        return self.node.name.value if isinstance(self.node, cst.FunctionDef) else "lambda"


@dataclass(eq=False)
class Partial(Value):
    """A callable with leading arguments given: `functools.partial`, or a bound method."""

    callee: Value
    positional: tuple[Value, ...]
    keywords: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False)
class Decorated(Value):
    """A callable under a wrapper that the tracer models, such as "function" or "property"."""

    kind: str
    callee: Value
    site: Site
    converts: bool = True
    state: Holder | None = None


class Class(Scope):
    def __init__(self, name: str, bases: list[Value], parent: Scope, born: int) -> None:
        super().__init__(parent, born)
        self.name = name
        self.bases = bases
        self.is_class = True
        self.outlined: tuple[Outline, list[Item]] | None = None  # its members, unparsed
        self.annotated: list[str] = []

    def lineage(self) -> list[Value]:
        """The class and its bases in lookup order; a shared base comes after its heirs."""
        order: list[Value] = [self]
        for base in self.bases:
            inherited = base.lineage() if isinstance(base, Class) else [base]
            order = [each for each in order if each not in inherited] + inherited
        return order

    def foreign_bases(self) -> list[str]:
        """Canonical names of the bases from outside the project; "?" for an unknown one."""
        names = [
            base.name if isinstance(base, Symbol) else "?"
            for base in self.lineage()
            if not isinstance(base, Class)
        ]
        return [name for name in names if name not in ("builtins.object", "abc.ABC")]


class Instance(Holder):
    def __init__(self, cls: Class, site: Site, ctx: Context, born: int) -> None:
        super().__init__(born)
        self.cls = cls
        self.site = site
        self.ctx = ctx
        self.complete = False  # it was built in sight, so a missing attribute is really missing
        self.kept = False


@dataclass(eq=False)
class Super(Value):
    instance: Instance
    after: Class


class Handle(Holder):
    """An object of TensorFlow's or Python's own, such as a "session", "layer" or "dataset"."""

    def __init__(self, kind: str, site: Site, ctx: Context, born: int) -> None:
        super().__init__(born)
        self.kind = kind
        self.site = site
        self.ctx = ctx
        self.name = ""
        self.parts: tuple[Value, ...] = ()
        self.keywords: set[str] = set()
        self.is_called = False
        self.used_on: Hashable = None  # an input's width, or the variables that it trains
        self.kept = False


class Method(Unknown):
    """An attribute whose value is not known, but whose call the tracer may model."""

    def __init__(self, receiver: Value, name: str, marks: Marks = NO_MARKS) -> None:
        super().__init__(marks)
        self.receiver = receiver
        self.name = name


@dataclass(eq=False)
class Manager(Value):
    """A context manager: how it changes the context, and what `as` binds."""

    enter: Callable[[Context], tuple[Context, Value]]


def settled(value: Value) -> Value:
    """A binding's value as far as the trace needed it."""
    return value.value if isinstance(value, Lazy) else value


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def leaves(value: Value, depth: int = 5, *, certain: bool = False) -> Iterator[Value]:
    """What a nest holds. With `certain`, only what it holds on every path."""
    if isinstance(value, Either):
        inner: Iterable[Value] = () if certain else value.options
    elif isinstance(value, Seq):
        inner = value.items.values
    elif isinstance(value, Map):
        inner = list(value.slots.values())
    else:
        yield value
        return
    if depth:
        for each in inner:
            yield from leaves(each, depth - 1, certain=certain)


def tensors_in(value: Value) -> list[Tensor]:
    return [leaf for leaf in leaves(value, certain=True) if isinstance(leaf, Tensor)]


def marks_of(*values: Value) -> Marks:
    marks = NO_MARKS
    for value in values:
        for leaf in leaves(value):
            if leaf.marks:
                marks |= leaf.marks
    return marks


def blurred(marks: Marks) -> Marks:
    return frozenset(mark.blurred for mark in marks if mark.blurred)


def const_of(value: Value | None, default: Any = None) -> Any:
    return value.value if isinstance(value, Const) else default


def is_none(value: Value | None) -> bool:
    """Whether an argument is None or left out."""
    return value is None or (isinstance(value, Const) and value.value is None)


def is_tensor(value: Value | None) -> bool:
    """Whether it is one tensor or variable on every path."""
    return value is not None and all(
        isinstance(option, Tensor) and option.kind == "tensor" for option in options_of(value)
    )


def is_plain(value: Value) -> bool:
    """Whether it holds Python and NumPy data only."""
    return all(isinstance(leaf, Const | Plain) for leaf in leaves(value))


def exact_items(value: Value | None) -> tuple[Value, ...] | None:
    return value.items.values if isinstance(value, Seq) and value.items.exact else None


def with_marks(value: Value, marks: Marks) -> Value:
    """A copy of Python data with more marks. Values with an identity are returned as they are."""
    if marks <= value.marks:
        return value
    if isinstance(value, Const):
        return Const(value.value, value.marks | marks)
    if isinstance(value, Plain):
        return Plain(value.kind, value.marks | marks)
    return Unknown(value.marks | marks) if isinstance(value, Unknown) else value
