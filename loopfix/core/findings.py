"""What a check is asked for, and what it returns. Plain data that loads without libcst."""

from __future__ import annotations

from typing import Literal, NamedTuple

from loopfix.core.catalog import DEFAULT_CODES, RULES

Mode = Literal["graph", "function", "eager"]
Strategy = Literal["auto", "hoist", "initializer"]
Severity = Literal["error", "warning"]


class Options(NamedTuple):
    """The settings that change what the analysis finds."""

    codes: frozenset[str] = DEFAULT_CODES
    mode: Mode | Literal["auto"] = "auto"
    strategy: Strategy = "auto"
    source_roots: tuple[str, ...] = ()
    verbose: bool = False


class Place(NamedTuple):
    """A stretch of source. Lines, columns and cells count from 1; the end is exclusive."""

    path: str  # absolute
    start: int  # offsets into Source.text
    end: int
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int | None = None


class Related(NamedTuple):
    place: Place
    message: str


class Edit(NamedTuple):
    """Replace `Source.text[start:end]`. Lines in `text` end with a bare line feed."""

    path: str
    start: int
    end: int
    text: str


class Fix(NamedTuple):
    description: str
    edits: tuple[Edit, ...]
    risk: str = ""  # what might change; empty for a safe fix
    claims: tuple[str, ...] = ()  # the names that it binds, which no other fix may take

    @property
    def safe(self) -> bool:
        return not self.risk


class Finding(NamedTuple):
    code: str
    severity: Severity
    message: str
    place: Place
    label: str = ""  # shown under the source
    related: tuple[Related, ...] = ()
    notes: tuple[str, ...] = ()  # why it is a mistake
    fix: Fix | None = None
    advice: str = ""  # with no fix: why not, and what to write
    raises: str = ""  # a pattern for its error, where its rule has others too

    @property
    def name(self) -> str:
        return RULES[self.code].name


class Assumed(NamedTuple):
    """A finding that was traced with no caller in sight."""

    place: Place
    # By file and full name: a script that calls these functions surely comes by it. If it lies
    # behind a test, there are none.
    way: tuple[tuple[str, str], ...] = ()


class FileResult(NamedTuple):
    """What tracing from one file gave. Its findings may lie in other files."""

    findings: tuple[Finding, ...] = ()
    # For --verbose: each loop with its mode, and each place where a trace stopped.
    remarks: tuple[Related, ...] = ()
    # Variable sites in other files that were traced here, with their real callers.
    visited: tuple[Place, ...] = ()
    assumed: tuple[Assumed, ...] = ()
    # The functions of other files that its script calls, with arguments that are known.
    called: tuple[tuple[str, str], ...] = ()
    signs: tuple[str, ...] = ()  # what the file shows of its TensorFlow's version and mode
