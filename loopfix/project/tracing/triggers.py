"""Tell from text alone which code is worth tracing. Never imports libcst."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

from loopfix.core.findings import Options
from loopfix.project.tracing import interests, reach
from loopfix.project.tracing.interests import CALLS, Sign
from loopfix.project.tracing.neighbours import modules_named
from loopfix.source.document import UnreadableSourceError, is_unread
from loopfix.source.imports import Resolver
from loopfix.source.outline import Outline, find_imports, outline_of, words_in
from loopfix.source.workspace import Workspace
from loopfix.specs.names import LIBRARIES, canonical

_CALL_WORDS = interests.last_names(CALLS)
# These mean TensorFlow's loops wherever they come from; `scan` or `function` need not.
_DISTINCT_WORDS = frozenset(word for word in interests.LOOP_WORDS if "_" in word)
_CALL = re.compile(rf"\.({'|'.join(sorted(_CALL_WORDS))})\b(?![.`])")
_DOTTED_TAIL = re.compile(r"(?<![\w.])[\w.]*$")
_LIBRARY_ALIAS = re.compile(r"\n[ \t]*(\w+) *= *(\w+)(?:\.\w+)* *$", re.MULTILINE)
_IMPORT_DEPTH = 3
_IMPORTS = ("import ", "from ")
_DEFINED = re.compile(r"^(?:async +)?(?:def|class) +(\w+)", re.MULTILINE)
_TESTS = re.compile(r"test\.main\(|TestCase")
_FITS_OR_MAKES = re.compile(rf"\.fit\(|{interests.LAYER_IN_CALL}")

has_python_loop = re.compile(interests.PYTHON_LOOP).search
has_keras_method = re.compile(interests.KERAS_METHOD).search
drives_keras = re.compile(interests.KERAS_DRIVER).search


class Triggers:
    """What starts a frame or a trace, as one file spells it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.imported = {each.bound_name: each for each in find_imports(text)}
        self.libraries = {
            name: each.path
            for name, each in self.imported.items()
            if each.module.partition(".")[0] in LIBRARIES and not each.level
        }
        self.aliases = {
            name
            for name, each in self.imported.items()
            if canonical(each.path) in CALLS
            or (name not in self.libraries and each.member in _DISTINCT_WORDS)
        }
        if "*" in self.libraries:
            self.aliases |= _CALL_WORDS

    def starts(self, text: str, wanted: frozenset[str] = CALLS) -> bool:
        """Whether code names one of TensorFlow's calls that open a frame or trace a function."""
        for match in _CALL.finditer(text):
            before = _DOTTED_TAIL.search(text[max(match.start() - 60, 0) : match.start()])
            root, _, rest = (before[0] if before else "").partition(".")
            if self._is_starter(root, ".".join(filter(None, [rest, match[1]])), wanted):
                return True
        return any(each in text for each in self.aliases) and bool(self.aliases & words_in(text))

    def _is_starter(self, root: str, rest: str, wanted: frozenset[str]) -> bool:
        if root in self.libraries:
            return canonical(f"{self.libraries[root]}.{rest}") in wanted
        if root in self.imported and canonical(f"{self.imported[root].path}.{rest}") in wanted:
            return True
        last = rest.rpartition(".")[2]
        if not any(name.endswith(f".{last}") for name in wanted):
            return False
        if root == "tf":  # but TensorFlow's own files say `tf` in their docs only
            internal = any(".python." in path for path in self.libraries.values())
            return not internal or "tf" in self.imported or "*" in self.imported
        # The project may pass TensorFlow on under any name.
        return (
            last in _DISTINCT_WORDS
            or rest.startswith("tf.")
            or root in self._renamed
            or (root in self.imported and root.startswith(("tf", "K")))
        )

    @cached_property
    def _renamed(self) -> set[str]:
        """The names to which the file assigns a library, or a part of one."""
        aliases = _LIBRARY_ALIAS.findall(f"\n{self.text}")
        return {name for name, root in aliases if root in self.libraries}

    @cached_property
    def _signs(self) -> list[Sign]:
        return self._in_file(interests.SIGNS)

    @cached_property
    def _runs(self) -> list[Sign]:
        return self._in_file(interests.RUNS)

    def _in_file(self, signs: tuple[Sign, ...]) -> list[Sign]:
        return [each for each in signs if each.is_in_file(self.text)]

    def fire(self, text: str) -> bool:
        """Whether code may open a frame, trace a function, or run a session in a loop."""
        if self.starts(text) or any(sign.fits(text) for sign in self._signs):
            return True
        return self.runs_session(text) and bool(has_python_loop(text))

    def runs_session(self, text: str) -> bool:
        return any(sign.fits(text) for sign in self._runs)


def needs_check(path: str, workspace: Workspace, options: Options) -> bool:
    """False only if tracing the file would find nothing."""
    resolver = Resolver(workspace, options.source_roots, LIBRARIES)
    text = workspace.text(path)
    if is_unread(workspace.read(path)):
        return True
    if not _is_decodable(path, workspace) and reach.LIBRARY_WORD.search(text):
        return True
    if _acts(text) and reach.reaches_library(path, resolver):
        return True
    if _may_lead_to(drives_keras, text) and reach.reaches_keras(path, resolver):
        return True
    return bool(imported_loop_names(path, resolver, text))


def _is_decodable(path: str, workspace: Workspace) -> bool:
    try:
        workspace.source(path)
    except UnreadableSourceError:
        return False
    return True


def _trains_own_code(text: str) -> bool:
    """Whether Keras may trace a layer, loss or metric that the file defines."""
    suspicious = ".compile(" in text and (".numpy()" in text or "ariable(" in text)
    return bool(drives_keras(text) and (has_keras_method(text) or suspicious))


def _acts(text: str) -> bool:
    """Whether code may open a frame, or has a statement that runs a graph."""
    triggers = Triggers(text.replace("\\\n", "  "))
    if triggers.fire(triggers.text) or _trains_own_code(text):
        return True
    return _may_lead_to(triggers.runs_session, text)


def _may_lead_to(holds: Callable[[str], object], text: str) -> bool:
    if not holds(text):
        return False
    outline = outline_of(text)
    return not outline.is_balanced or script_leads_to(holds, outline)


def script_leads_to(holds: Callable[[str], object], outline: Outline) -> bool:
    """Whether a top-level statement holds some code, or names a definition that leads to it."""
    rest = [item for item in outline.items if not outline.text(item).startswith(_IMPORTS)]
    found = [item for item in rest if holds(outline.text(item))]
    names: set[str] = set()
    while found and all(item.name for item in found):
        new = {item.name for item in found} - names
        names |= new
        rest = [item for item in rest if item.name not in names]
        texts = ((item, outline.text(item)) for item in rest)
        near = (item for item, text in texts if any(name in text for name in new))
        found = [item for item in near if not new.isdisjoint(outline.words(item))]
    return bool(found)


def imported_loop_names(
    path: str, resolver: Resolver, text: str, *, is_direct: bool = True
) -> set[str]:
    """The words of `text` that name a loop-holding definition of an imported project module."""
    if not resolver.imported_files(path):
        return set()
    words, workspace = _words(text), resolver.workspace
    names: set[str] = set()
    # A script may be one more module away from its loops, behind a factory or a launcher.
    is_launcher = is_direct and "__name__ ==" in text and not _TESTS.search(text)
    for file in modules_named(path, resolver, words, _IMPORT_DEPTH):
        question = "loops", file, resolver.source_roots
        names |= workspace.recalled(question, partial(_loop_names, file, resolver))
        if is_launcher:
            inner = imported_loop_names(file, resolver, workspace.text(file), is_direct=False)
            names |= _naming(file, resolver, inner)
    return names & words


def _naming(path: str, resolver: Resolver, names: set[str]) -> set[str]:
    """The definitions of a file that use one of these names."""
    outline = outline_of(resolver.workspace.text(path) if names else "")
    return {item.name for item in outline.items if not names.isdisjoint(outline.words(item))} - {""}


@lru_cache(maxsize=2)
def _words(text: str) -> frozenset[str]:
    return frozenset(words_in(text))


def _loop_names(path: str, resolver: Resolver) -> frozenset[str]:
    text = resolver.workspace.text(path)
    triggers, has_session = Triggers(text), "sess" in text or "Sess" in text
    has_keras = "keras" in text

    def holds_loop(code: str) -> bool:
        is_run = (has_session and ".run(" in code) or (has_keras and _FITS_OR_MAKES.search(code))
        is_step = "GradientTape" in code  # its caller's loop makes it one of a training
        return bool(is_run) or is_step or triggers.starts(code, interests.SHARED_CALLS)

    if not holds_loop(text) or reach.has_lost_library(path, resolver):
        return frozenset()
    outline = outline_of(text)
    if not outline.is_balanced:  # any of its definitions may hold the loop
        return frozenset(_DEFINED.findall(text))
    holders = {item.name for item in outline.items if holds_loop(outline.text(item))} - {""}
    return frozenset(holders | _naming(path, resolver, holders))
