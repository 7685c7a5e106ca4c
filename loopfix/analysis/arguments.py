"""The arguments of a call, and how they meet a function's parameters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import libcst as cst

from loopfix.analysis import api
from loopfix.analysis.values import UNKNOWN, Function, Map, Parameter, Seq, Value
from loopfix.source import nodes
from loopfix.source.chunk import Site
from loopfix.source.document import TUPLE_PARAMETER_MARK


@dataclass(eq=False)
class Arguments:
    site: Site
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    # Where each was written, by position or keyword.
    written: dict[int | str, cst.Arg] = field(default_factory=dict)
    more_positional: bool = False  # from a `*` of unknown length
    more_keywords: bool = False
    unplaced: list[Value] = field(default_factory=list)  # from that `*` on
    names: tuple[str, ...] = ()  # the callee's leading parameters
    started: int = 0  # the clock before the arguments were evaluated

    def add(self, values: Iterable[Value]) -> None:
        (self.unplaced if self.more_positional else self.positional).extend(values)

    def for_api(self, name: str) -> Arguments:
        self.names = api.PARAMETERS.get(name, self.names)
        return self

    def _key(self, name: str) -> int | str:
        return self.names.index(name) if name in self.names and name not in self.keywords else name

    def get(self, name: str) -> Value | None:
        """An argument by its parameter's name; None if it was left out."""
        key = self._key(name)
        if isinstance(key, int) and key < len(self.positional):
            return self.positional[key]
        if name in self.keywords:
            return self.keywords[name]
        hidden = self.more_keywords or (self.more_positional and isinstance(key, int))
        return UNKNOWN if hidden else None

    def node(self, name: str) -> cst.Arg | None:
        return self.written.get(self._key(name))

    def first(self) -> Value:
        return next(iter(self.values()), UNKNOWN)

    def values(self) -> list[Value]:
        return [*self.positional, *self.unplaced, *self.keywords.values()]

    def after(self, leading: tuple[Value, ...], keywords: dict[str, Value]) -> Arguments:
        """These arguments behind those of a partial or a bound method."""
        return Arguments(
            self.site,
            [*leading, *self.positional],
            {**keywords, **self.keywords},
            {k + len(leading) if isinstance(k, int) else k: v for k, v in self.written.items()},
            self.more_positional,
            self.more_keywords,
            self.unplaced,
            started=self.started,
        )


def unseen_arguments(site: Site) -> Arguments:
    return Arguments(site, more_positional=True, more_keywords=True)


def bind(function: Function, args: Arguments, born: int) -> dict[str, Value]:
    """Parameter values. What does not fit is unknown, since a bad call is not our concern."""
    params = function.node.params
    keywords = dict(args.keywords)
    bound: dict[str, Value] = {}
    names = [param.name.value for param in nodes.positional_parameters(function.node)]
    for index, name in enumerate([*names, *(param.name.value for param in params.kwonly_params)]):
        by_position = index < len(names)
        if by_position and index < len(args.positional):
            bound[name] = args.positional[index]
        elif name in keywords:
            bound[name] = keywords.pop(name)
        elif args.more_keywords or (by_position and args.more_positional):
            bound[name] = Parameter()
        else:
            bound[name] = function.defaults.get(name, UNKNOWN)
        if TUPLE_PARAMETER_MARK in name:
            bound.update(dict.fromkeys(name.split(TUPLE_PARAMETER_MARK), UNKNOWN))
    if isinstance(params.star_arg, cst.Param):
        rest = args.positional[len(names) :] + (args.unplaced or [UNKNOWN] * args.more_positional)
        bound[params.star_arg.name.value] = Seq("tuple", rest, born, not args.more_positional)
    if params.star_kwarg:
        extra = bound[params.star_kwarg.name.value] = Map(born)
        extra.slots.update(keywords.items())
        if args.more_keywords:
            extra.slots[UNKNOWN] = UNKNOWN
    return bound


def positional_range(function: Function, given: set[str]) -> tuple[int, int | None]:
    """The least and most positional arguments that it takes beside the keywords `given`."""
    names = [param.name.value for param in nodes.positional_parameters(function.node)]
    free = names[: min((names.index(name) for name in given if name in names), default=None)]
    least = sum(name not in function.defaults for name in free)
    return least, None if isinstance(function.node.params.star_arg, cst.Param) else len(free)
