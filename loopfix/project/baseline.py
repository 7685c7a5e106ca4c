"""Record today's findings, and tell later which are new."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from loopfix.core.errors import LoopfixError
from loopfix.core.findings import Finding
from loopfix.core.paths import relative
from loopfix.project.mistakes import Mistake, loop_of
from loopfix.source.marks import Mark, mark, scope_of
from loopfix.source.workspace import Workspace

VERSION = 1


class Loop(NamedTuple):
    path: str
    scope: str


class Entry(NamedTuple):
    mark: Mark
    times: int
    loops: tuple[Loop, ...] | None  # None stands for any, in a file without the "loops" key


def render(mistakes: Iterable[Mistake], workspace: Workspace, path: str) -> str:
    """The text of a baseline to be kept at `path`."""
    folder = os.path.dirname(os.path.abspath(path))
    alike: dict[Mark, list[Mistake]] = defaultdict(list)
    for mistake in mistakes:
        own = mark(mistake.views[0], workspace)
        alike[own._replace(path=relative(own.path, folder))].append(mistake)
    entries = []
    for own, group in sorted(alike.items()):
        found = (_loop(view, workspace) for mistake in group for view in mistake.views)
        loops = sorted(loop._replace(path=relative(loop.path, folder)) for loop in found if loop)
        entries.append(
            {**own._asdict(), "count": len(group), "loops": [loop._asdict() for loop in loops]}
        )
    return json.dumps({"version": VERSION, "findings": entries}, indent=2) + "\n"


def load(path: str) -> list[Entry]:
    name = f"baseline {relative(path)}"
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        if document["version"] != VERSION:
            raise LoopfixError(f"{name}: it has version {document['version']!r}, not {VERSION}")
        return [_entry(fields, os.path.dirname(path)) for fields in document["findings"]]
    except OSError as error:
        raise LoopfixError(f"{name}: {error.strerror}; make one with --write-baseline") from None
    except json.JSONDecodeError as error:
        raise LoopfixError(f"{name}: not a loopfix baseline, as it is not JSON: {error}") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise LoopfixError(f"{name}: not a loopfix baseline; see --write-baseline") from None


def _entry(fields: Any, folder: str) -> Entry:
    def located(item: Any) -> str:
        return os.path.normpath(os.path.join(folder, item["path"]))

    own = Mark(located(fields), str(fields["code"]), str(fields["scope"]), fields["source"])
    loops = None
    if "loops" in fields:
        loops = tuple(Loop(located(loop), str(loop["scope"])) for loop in fields["loops"])
    return Entry(own.without_layout(), int(fields["count"]), loops)


def new_mistakes(
    mistakes: Sequence[Mistake], entries: Sequence[Entry], workspace: Workspace
) -> list[Mistake]:
    """Those that are not recorded, and those that a loop reaches which is not, as it sees them."""
    marks = [mark(mistake.views[0], workspace).without_layout() for mistake in mistakes]
    recorded: Counter[Mark] = Counter()
    for entry in entries:
        recorded[entry.mark] += entry.times
    unknown = _unmatched(dict(enumerate(marks)), recorded)

    # A loop is known by its own place, together with what it reaches.
    open_ended = {_unscoped(entry.mark) for entry in entries if entry.loops is None}
    ways = {
        (number, index): _Way(_unscoped(own), *loop)
        for number, (mistake, own) in enumerate(zip(mistakes, marks, strict=True))
        if number not in unknown and _unscoped(own) not in open_ended
        for index, view in enumerate(mistake.views)
        if (loop := _loop(view, workspace))
    }
    known = Counter(_Way(_unscoped(e.mark), *loop) for e in entries for loop in e.loops or ())
    new_ways = _unmatched(ways, known)
    new = []
    for number, mistake in enumerate(mistakes):
        views = [view for index, view in enumerate(mistake.views) if (number, index) in new_ways]
        if views or number in unknown:
            new.append(Mistake(tuple(views)) if views else mistake)
    return new


class _Way(NamedTuple):
    to: Mark
    path: str
    scope: str


Key = TypeVar("Key")
Scoped = TypeVar("Scoped", Mark, _Way)


def _unmatched(found: dict[Key, Scoped], recorded: Counter[Scoped]) -> set[Key]:
    spare = recorded.copy()
    left = [key for key, each in found.items() if not _take(spare, each)]
    # What is left over may lie in a function that has been renamed.
    anywhere: Counter[Scoped] = Counter()
    for each, count in spare.items():
        anywhere[_unscoped(each)] += count
    return {key for key in left if not _take(anywhere, _unscoped(found[key]))}


def _unscoped(each: Scoped) -> Scoped:
    return each._replace(scope="")


def _take(counts: Counter[Scoped], each: Scoped) -> bool:
    if counts[each] <= 0:
        return False
    counts[each] -= 1
    return True


def _loop(view: Finding, workspace: Workspace) -> Loop | None:
    place = loop_of(view)
    return Loop(place.path, scope_of(place, workspace)) if place else None
