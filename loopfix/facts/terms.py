"""How each value was computed, and all that a program does: the log that proofs compare."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from sys import intern
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from loopfix.core.sites import Site
from loopfix.facts.shared import Shared

if TYPE_CHECKING:
    from loopfix.facts.context import Context
    from loopfix.facts.events import Use, VariableMade
    from loopfix.facts.values import Value

_NOTHING: Any = MappingProxyType({})


class Role(Enum):
    # Two of these are the same if their parts are.
    PURE = auto()
    OP = auto()  # it also matters where it is built
    # Each of these is one of a kind.
    DRAW = auto()  # it may give another value each time
    ACTION = auto()  # an op of a graph, which changes state when it is run
    OBJECT = auto()
    VARIABLE = auto()  # or a library object that owns some
    # These are also listed in the log, in order.
    EFFECT = auto()
    OPAQUE = auto()  # a call that may have done anything

    @property
    def has_identity(self) -> bool:
        return self not in (Role.PURE, Role.OP)

    @property
    def is_ordered(self) -> bool:
        return self in (Role.EFFECT, Role.OPAQUE)


class Term:
    """A computation, named by `head`. A mutable thing is known by the term of its last write."""

    __slots__ = ("ctx", "head", "parts", "position", "reads", "role", "site", "value", "writes")

    def __init__(self, head: str, parts: dict[Hashable, Term] | None = None) -> None:
        self.head = head
        self.parts = parts or {}
        self.reads: dict[Shared | int, Term] = {}  # versions; arrays are numbered
        self.writes: tuple[Shared, ...] = ()
        self.role = Role.PURE
        self.site: Site | None = None
        self.ctx: Context | None = None
        self.value: Value | None = None  # its result
        self.position = 0  # how many effects came before it

    @property
    def thing(self) -> Term:
        """The array or object itself, where this is its contents at some moment."""
        return self.parts[0] if self.head == CONTENTS else self

    @property
    def owner(self) -> Term:
        """As `thing`, but also where this is all the state of an object."""
        return self.parts.get(0, self) if self.head == STATE else self.thing

    @staticmethod
    def of(head: str, *parts: Term) -> Term:
        return Term(head, dict(enumerate(parts)))

    @staticmethod
    def literal(value: object) -> Term:
        # Most terms of a large table are these, so they share what they can.
        term = Term(intern(f"{LITERAL}{value!r}"))
        term.parts = term.reads = _NOTHING
        return term


# How the heads of leaves begin: a Python constant, a library's own name, and the project's code.
LITERAL, NAME, CODE = "=", "name ", "code "
# The state of an object, or the names that a function reads. A fix may add to either.
STATE, CLOSURE = "state", "closure"
# One of several values. Its first part is what decides, and the others are the values.
CHOICE = "choice"
UNBOUND = "unbound"
# The part of a call that reads a graph's collections.
VARIABLE_COUNT = "variables"
# An array or unknown object as it is at some moment.
CONTENTS = "contents"


def computed_from(terms: Iterable[Term], up_to: Container[str] = ()) -> Iterator[Term]:
    """The terms, and those that flow into them. What an effect was given does not."""
    pending = list(terms)
    seen = set(pending)
    while pending:
        term = pending.pop()
        yield term
        if not term.role.is_ordered and term.head not in up_to:
            fresh = [part for part in term.parts.values() if part not in seen]
            seen.update(fresh)
            pending += fresh


@dataclass(eq=False)
class Log:
    effects: list[Term] = field(default_factory=list)
    steps: list[Term] = field(default_factory=list)  # each computation that might raise
    variables: dict[Term, VariableMade] = field(default_factory=dict)
    uses: dict[Value, list[Use]] = field(default_factory=dict)
    reads: set[Shared] = field(default_factory=set)
    writes: set[Shared] = field(default_factory=set)  # by calls that are known
    failures: list[str] = field(default_factory=list)  # why Python would raise
    doubts: list[str] = field(default_factory=list)  # why it might
    gaps: list[str] = field(default_factory=list)  # why the log may lack something

    @cached_property
    def wholes(self) -> dict[Term, list[tuple[Term, Hashable]]]:
        """For each term of the finished log, the terms that it is a part of, and where."""
        wholes: dict[Term, list[tuple[Term, Hashable]]]
        wholes = {each: [] for each in (*self.steps, *self.effects)}
        pending = list(wholes)
        while pending:
            whole = pending.pop()
            for place, part in whole.parts.items():
                if part not in wholes:
                    wholes[part] = []
                    pending.append(part)
                wholes[part].append((whole, place))
        return wholes

    @cached_property
    def by_head(self) -> dict[str, list[Term]]:
        """The terms of the finished log."""
        terms: dict[str, list[Term]] = {}
        for term in self.wholes:
            terms.setdefault(term.head, []).append(term)
        return terms

    @cached_property
    def actions(self) -> list[Term]:
        return [step for step in self.steps if step.role is Role.ACTION]

    @cached_property
    def script_calls(self) -> list[Term]:
        """The opaque calls that a script makes outside its frames."""

        def is_in_script(ctx: Context | None) -> bool:
            return bool(ctx and not ctx.frame and not ctx.assumed)

        return [
            step for step in self.effects if step.role is Role.OPAQUE and is_in_script(step.ctx)
        ]

    @cached_property
    def made_at(self) -> dict[Site, list[VariableMade]]:
        made: dict[Site, list[VariableMade]] = {}
        for event in self.variables.values():
            made.setdefault(event.site, []).append(event)
        return made

    def count_in_graphs(self) -> int:
        """How many variables TF1 graphs have."""
        return sum(event.mode == "graph" for event in self.variables.values())
