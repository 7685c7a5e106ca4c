"""The arguments of a call."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from loopfix.core.sites import Site
from loopfix.facts.values import UNKNOWN, Value


@dataclass(eq=False)
class Arguments:
    site: Site
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    # Where each was written, by position or keyword.
    written: dict[int | str, Site] = field(default_factory=dict)
    more_positional: bool = False  # from a `*` of unknown length
    more_keywords: bool = False
    unplaced: list[Value] = field(default_factory=list)  # from that `*` on
    names: tuple[str, ...] = ()  # the callee's leading parameters
    started: int = 0  # the clock before the arguments were evaluated

    def add(self, values: Iterable[Value]) -> None:
        (self.unplaced if self.more_positional else self.positional).extend(values)

    def _key(self, name: str) -> int | str:
        return self.names.index(name) if name in self.names and name not in self.keywords else name

    def get(self, name: str) -> Value | None:
        """An argument by its parameter's name; None if it was left out."""
        key = self._key(name)
        if isinstance(key, int) and key < len(self.positional):
            return self.positional[key]
        if name in self.keywords:
            return self.keywords[name]
        # An argument that lies beyond the known parameters may be this one.
        beyond = key == name and 0 < len(self.names) < len(self.positional)
        hidden = self.more_keywords or beyond or (self.more_positional and isinstance(key, int))
        return UNKNOWN if hidden else None

    def keyword(self, name: str) -> Value | None:
        """An argument that nobody gives by position; None if it was left out."""
        return self.keywords.get(name, UNKNOWN if self.more_keywords else None)

    def where(self, name: str) -> Site | None:
        """Where an argument's value was written."""
        return self.written.get(self._key(name))

    def bound(self) -> dict[int | str, Value]:
        """Every argument, under its parameter's name where that is known."""
        placed: dict[int | str, Value] = {}
        names = self.names
        for index, value in enumerate(self.positional):
            placed[names[index] if index < len(names) else index] = value
        for index, value in enumerate(self.unplaced):
            placed[-1 - index] = value
        if self.keywords:
            placed.update(self.keywords.items())
        return placed

    def first(self) -> Value:
        if self.positional:
            return self.positional[0]
        if self.names and self.names[0] in self.keywords:
            return self.keywords[self.names[0]]
        return next(iter(self.values()), UNKNOWN)

    def second(self) -> Value:
        """By position alone."""
        return self.positional[1] if len(self.positional) > 1 else UNKNOWN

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
