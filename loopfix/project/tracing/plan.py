"""Decide from a file's outline which of its definitions a trace should start from."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import NamedTuple

from loopfix.project.tracing import triggers
from loopfix.project.tracing.interests import SHARED_CALLS
from loopfix.source.imports import Resolver
from loopfix.source.outline import WORD, Item, Outline

# How many calls above a loop a trace starts, when the file's script does not lead there.
_CALLER_LEVELS = 2
_FEW_NAMES = 20


class Root(NamedTuple):
    owner: Item | None  # the class, for a method
    item: Item | None  # None for the loops that the class inherits


class Plan:
    def __init__(self, outline: Outline, imported_loops: frozenset[str]) -> None:
        self.outline = outline
        self.triggers = triggers.Triggers(outline.bare)
        self._statements = [item for item in outline.items if item.kind == "other"]
        self._definitions: list[tuple[Item | None, Item]] = []
        for item in outline.items:
            if item.kind == "def":
                self._definitions.append((None, item))
            elif item.kind == "class":
                self._definitions += [(item, m) for m in outline.members(item) if m.kind != "other"]
        self._runners = {
            item.name
            for _, item in self._definitions
            if self.triggers.runs_session(outline.text(item))
        }
        # The names whose use may lead to a frame or a trace.
        self.names = self._assigned_starters() | imported_loops
        self._levels: dict[tuple[Item | None, Item], int] = {}
        self._skipped: set[tuple[Item | None, Item]] = set()  # on the way, but not started from
        self._rank()

    def _assigned_starters(self) -> set[str]:
        """Such as `loop` in `loop = tf.while_loop`, or `step` in `step = tf.function(f)`."""
        return {
            name
            for item in self._statements
            if not (text := self.outline.text(item)).startswith(("import ", "from "))
            if self.triggers.starts(text)
            for name in self.outline.assigned(item)
        } - {"_"}

    def _fires(self, item: Item) -> bool:
        text = self.outline.text(item)
        if self.triggers.fire(text) or (self.names and self._mentions(item, self.names)):
            return True
        return (
            bool(self._runners)
            and bool(triggers.has_python_loop(text))
            and self._mentions(item, self._runners)
        )

    def _mentions(self, item: Item, names: set[str]) -> bool:
        if len(names) <= _FEW_NAMES and not any(map(self.outline.text(item).__contains__, names)):
            return False  # at less cost than finding its words
        return bool((self.outline.words(item) & names) - {item.name})

    def _rank(self) -> None:
        """Give each definition that leads to a trigger its distance from it, in calls."""
        found = [key for key in self._definitions if self._fires(key[1])]
        # Callers decide a loop's mode, reuse and arguments. A mere branch is traced without them.
        looping = [
            key for key in found if self.triggers.starts(self.outline.text(key[1]), SHARED_CALLS)
        ]
        near = {each.name for key in looping for each in key if each}
        level = 0
        while found:
            self._levels.update(dict.fromkeys(found, level))
            self.names |= {
                each.name for key in found for each in key if each and each.name[:2] != "__"
            }
            rest = [key for key in self._definitions if key not in self._levels]
            found = [key for key in rest if self._mentions(key[1], self.names)]
            level += 1
            callers = [key for key in found if self._mentions(key[1], near)]
            near = {key[1].name for key in callers}
            self._skipped.update(set(found) - set(callers) if level <= _CALLER_LEVELS else found)

    @property
    def has_work(self) -> bool:
        return self.is_script or bool(self.roots())

    @cached_property
    def is_script(self) -> bool:
        """Whether the top-level statements do something that is worth tracing in order."""
        for item in self._statements:
            text = self.outline.text(item)
            if not text.startswith(("import ", "from ")) and (
                self.triggers.fire(text) or self._mentions(item, self.names)
            ):
                return True
        drivers = self.triggers.runs_session, triggers.drives_keras
        return any(triggers.script_leads_to(each, self.outline) for each in drivers)

    def roots(self) -> list[Root]:
        """Callers before what they call, so that a loop is met with its real arguments."""
        chosen = [key for key in self._levels if key not in self._skipped]
        roots = [Root(*key) for key in sorted(chosen, key=lambda key: -self._levels[key])]
        for item in self.outline.items:
            if item.kind == "class":
                header = self.outline.bare[item.start : self.outline.header_end(item)]
                if (set(WORD.findall(header)) & self.names) - {item.name}:
                    roots.append(Root(item, None))  # it may override a step of an inherited loop
        return roots


_plan_of = lru_cache(maxsize=1)(Plan)


def plan_for(path: str, outline: Outline, resolver: Resolver) -> Plan:
    return _plan_of(outline, frozenset(triggers.imported_loop_names(path, resolver, outline.bare)))
