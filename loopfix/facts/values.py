"""The abstract values that names are bound to during a trace."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, final

from loopfix.core.sites import Site
from loopfix.facts.marks import NO_MARKS, Marks
from loopfix.facts.types import Shape

if TYPE_CHECKING:
    from loopfix.facts.arguments import Arguments
    from loopfix.facts.context import Context, Frame, PythonLoop
    from loopfix.facts.events import Store
    from loopfix.facts.terms import Term

PlainKind = Literal["number", "text", "array", "data"]
# An "array" is a TensorArray, and a "nest" any structure that a loop can carry.
TensorKind = Literal["tensor", "array", "op", "nest"]
SeqKind = Literal["list", "tuple", "deque", "set", "shape", "range", "iterator", "slice"]
HandleKind = Literal[
    "dataset", "estimator", "generator", "graph", "initializer", "iterator", "layer", "library",
    "metric", "namedtuple", "namespace", "optimizer", "saver", "session", "tape",
]  # fmt: skip
DecoratedKind = Literal[
    "cached_property", "classmethod", "configured", "contextmanager", "custom_gradient", "function",
    "function_options", "identity", "name_scope", "property", "scoped", "staticmethod", "template",
    "recomputed", "unconverted", "unknown", "unplaced",
]  # fmt: skip
_SERIALS = count()
V = TypeVar("V", bound="Value")


class Value:
    marks: Marks = NO_MARKS
    # Only a trace for a proof sets these three.
    labelled = 0  # how many values got their terms before it
    term: Term | None = None
    sources: frozenset[Value] = frozenset()  # the mutable things that it may be, or be part of
    # It stands in a slot that unseen code can set at any time.
    volatile = False

    def changed(self: V, **changes: object) -> V:
        """A copy that differs in some attributes."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy


class Unknown(Value):
    def __init__(self, marks: Marks = NO_MARKS) -> None:
        self.marks = marks


class Parameter(Unknown):
    """An argument from a caller that is out of sight."""


class Const(Value):
    site: Site | None = None  # of a number that is written out

    def __init__(self, value: Any, marks: Marks = NO_MARKS) -> None:
        self.value = value
        self.marks = marks


class Plain(Value):
    """Python or NumPy data whose value is not known."""

    site: Site | None = None  # of the call that made it
    size_of: tuple[Site, int] | None = None  # the `x.shape` that it was read from, and the axis
    picked_from: Plain | None = None  # the array whose own items it holds
    is_spaced = False  # an array of evenly spaced numbers, which is NumPy's `range`
    counts: PythonLoop | None = None  # it is another Python number on each pass of this loop

    def __init__(self, kind: PlainKind, marks: Marks = NO_MARKS) -> None:
        self.kind: PlainKind = kind
        self.marks = marks
        self.dtype: str | None = None  # of NumPy data, or what a Python number converts to
        self.shape: Shape | None = None  # of an array
        self.sizes: Shape | None = None  # what an array's `.shape` holds
        self.is_dynamic_size = False  # the `None` of a static shape, or TF1's `Dimension(None)`
        self.serial = next(_SERIALS)


class Counter(Plain):
    """Any of the numbers of a `range` or an `enumerate`."""

    def __init__(self, marks: Marks = NO_MARKS) -> None:
        super().__init__("number", marks)
        self.dtype = "int32"


UNKNOWN = Unknown()
ABSENT = Unknown()  # of a slot that one branch left unbound
NONE = Const(None)


class Symbol(Value):
    """A dotted name from outside the project."""

    def __init__(self, path: str, name: str) -> None:
        self.path = path
        self.name = name  # the same however it was imported

    @property
    def is_steady(self) -> bool:
        """Whether it means the same at any time, as a library's function or constant does."""
        return self.name.partition(".")[0] in ("tf", "keras", "np", "math", "builtins")

    @property
    def is_tensorflow(self) -> bool:
        return self.name.partition(".")[0] in ("tf", "keras")


@final
@dataclass(eq=False)
class Either(Value):
    """What the branches of an undecided test left in a slot."""

    options: tuple[Value, ...]


@final
@dataclass(eq=False)
class Lazy(Value):
    """A module-level binding that is parsed and evaluated when first read."""

    compute: Callable[[], Value] | None
    value: Value = UNKNOWN
    kind: Literal["definition", "assignment", "import"] = "assignment"
    words: Callable[[], frozenset[str]] = frozenset  # those of a definition
    then: Callable[[Value], None] | None = None  # what was done to it before it was needed


@dataclass(eq=False)
class Tensor(Value):
    kind: TensorKind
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
    updates: Literal["array", "variable", "weights", "copy"] | None = None  # if it is run
    # What it stands for on the other side of a loop's or a function's edge.
    link: tuple[Value, ...] = ()
    result_of: Frame | None = None
    declared: Shape | None = None  # the shape that a loop variable must keep
    has_no_rank: bool = False  # TensorFlow surely knows nothing of its shape
    array: Tensor | None = None  # of a TensorArray: as it was made
    call: str = ""  # the canonical name of the library call that built it
    sizes: Shape | None = None  # what an integer scalar or vector gives as dimensions
    must_agree: tuple[Value, ...] = ()  # the operands that its op needs to be of one dtype


class Variable(Tensor):
    is_frozen = False  # it is made with `trainable=False`


class Holder(Value):
    """A value with slots. All mutable state lives in slots, so that branches can be undone."""

    def __init__(self, born: int) -> None:
        self.born = born
        self.serial = next(_SERIALS)
        self.slots: dict[Hashable, Value] = {}


@dataclass(eq=False)
class Items(Value):
    """The contents of a sequence. If not `exact`, each value stands for any number of items."""

    values: tuple[Value, ...]
    exact: bool = True


@final
class Seq(Holder):
    def __init__(
        self, kind: SeqKind, values: Iterable[Value], born: int, exact: bool = True
    ) -> None:
        super().__init__(born)
        self.kind: SeqKind = kind
        self.slots[None] = Items(tuple(values), exact)
        self.count: int | None = None  # of an inexact range
        self.steps: int | None = None  # of the evenly spaced numbers that it enumerates
        self.fields: tuple[str, ...] = ()  # of a named tuple
        self.is_python_range = False  # none of its bounds can be a tensor
        self.repeated_at: Site | None = None  # the `*` or comprehension that repeats an item
        self.shape_of: Site | None = None  # the `x.shape` that it is, where the rank is not known
        self.resumes: tuple[Value, ...] = ()  # the code that a generator runs for each item
        self.wraps_passes = False  # a generator gives each item in a block or graph of its own

    def like(self, values: Iterable[Value], born: int) -> Seq:
        """The same structure around other values."""
        copy = Seq(self.kind, values, born, self.items.exact)
        copy.fields = self.fields
        return copy

    @property
    def items(self) -> Items:
        items = self.slots[None]
        return items if isinstance(items, Items) else Items((items,), exact=False)


@final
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
        self.locals: frozenset[str] = frozenset()  # of a function, bound yet or not
        self.rebound_unseen: dict[str, None] = {}  # by a function that unseen code can call
        self.name = ""  # such as `Model.call.step`; empty for a module

    def owner_of(self, name: str) -> Scope | None:
        """The scope whose binding a name refers to."""
        current: Scope | None = self.declared.get(name, self)
        while current and name not in current.slots and name not in current.locals:
            current = current.declared.get(name) or current.parent
        return current


@dataclass(eq=False)
class Module(Value):
    file: str  # empty for a namespace package
    folder: str  # where its submodules are; empty for a plain module


class Signature(NamedTuple):
    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    star: str  # the name of `*args`, if there is one
    double_star: str


@dataclass(eq=False)
class Function(Value):
    site: Site
    full_name: str  # such as `Model.call.step`
    signature: Signature
    closure: Scope
    defaults: dict[str, Value]
    ctx: Context  # where it was defined
    owner: Class | None = None
    attributes: Holder = field(default_factory=lambda: Holder(0))
    decorated: Value | None = None  # what its decorators made of it

    @property
    def name(self) -> str:
        return self.full_name.rpartition(".")[2]

    @property
    def may_be_cached(self) -> bool:
        """A decorator that is not known may remember its results."""
        return isinstance(self.decorated, Decorated) and self.decorated.kind == "unknown"

    @property
    def key(self) -> tuple[str, str]:
        """What it is known by in the program both before and after a fix."""
        return self.site.chunk.path, self.full_name


@dataclass(eq=False)
class Partial(Value):
    """A callable with leading arguments given: `functools.partial`, or a bound method."""

    callee: Value
    positional: tuple[Value, ...]
    keywords: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False)
class Decorated(Value):
    """A callable under a wrapper that the tracer models, such as "function" or "property"."""

    kind: DecoratedKind
    callee: Value
    site: Site
    converts: bool = True
    state: Holder | None = None


_SPECIAL = re.compile("__(?!(init|post_init|new|call|enter|exit|slots|init_subclass)__).+__")


class Class(Scope):
    def __init__(self, path: str, name: str, bases: list[Value], parent: Scope, born: int) -> None:
        super().__init__(parent, born)
        self.name = f"{parent.name}.{name}".lstrip(".")
        self.key = path, self.name
        self.bases = bases
        self.is_class = True
        self.method_words: dict[str, Callable[[], frozenset[str]]] = {}  # without parsing them
        self.is_dataclass = self.is_frozen = False
        self.metaclass: Class | None = None  # if it is the project's own
        self.annotated: list[str] = []
        self._lineage: tuple[int, list[Value]] = 0, [self]

    def lineage(self) -> list[Value]:
        """The class and its bases in lookup order; a shared base comes after its heirs."""
        count, order = self._lineage
        if count != len(self.bases):  # a decorator may add one
            order = [self]
            for base in self.bases:
                inherited = base.lineage() if isinstance(base, Class) else [base]
                order = [each for each in order if each not in inherited] + inherited
            self._lineage = len(self.bases), order
        return order

    def fields(self) -> list[str]:
        """The annotated names of the class and its bases, as a generated `__init__` takes them."""
        classes = [each for each in reversed(self.lineage()) if isinstance(each, Class)]
        return list(dict.fromkeys(name for each in classes for name in each.annotated))

    def special_methods(self) -> list[str]:
        """Those of the project's that an operator, a loop or a built-in function may run."""
        names = (name for each in self.lineage() if isinstance(each, Class) for name in each.slots)
        return [name for name in map(str, names) if _SPECIAL.fullmatch(name)]

    def foreign_bases(self) -> list[str]:
        """Canonical names of the bases from outside the project; "?" for an unknown one."""
        bases = filter(is_foreign, self.lineage())
        return [base.name if isinstance(base, Symbol) else "?" for base in bases]


def is_foreign(base: Value) -> bool:
    """Whether a base class is from outside the project, and may do anything."""
    if isinstance(base, Symbol):
        return base.name not in ("builtins.object", "abc.ABC")
    return not isinstance(base, Class)


class Instance(Holder):
    """Attributes whose names are not known share the slot `UNKNOWN`."""

    args: Arguments | None = None  # that it was made with

    def __init__(self, cls: Class, site: Site, ctx: Context, born: int) -> None:
        super().__init__(born)
        self.cls = cls
        self.site = site
        self.ctx = ctx
        self.ready = 0  # when its constructor returned

    @property
    def is_complete(self) -> bool:
        """It was built in sight and has not left it, so a missing attribute is really missing."""
        return UNKNOWN not in self.slots


@dataclass(eq=False)
class Super(Value):
    instance: Instance
    after: Class


class Handle(Holder):
    """An object of TensorFlow's or Python's own."""

    def __init__(self, kind: HandleKind, site: Site, ctx: Context, born: int) -> None:
        super().__init__(born)
        self.kind: HandleKind = kind
        self.site = site
        self.ctx = ctx
        self.name = ""
        self.args: Arguments | None = None  # of its constructor

    @property
    def parts(self) -> list[Value]:
        """What it was given."""
        added = self.slots.get(None)
        return [*(self.args.values() if self.args else ()), *([added] if added else ())]

    def option(self, name: str) -> Value | None:
        return self.args.get(name) if self.args else None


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
    resumes: tuple[Value, ...] = ()  # the code that runs unseen at its end
