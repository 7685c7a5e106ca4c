"""Find the project's files that an edit in another file may affect. Nothing is parsed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from loopfix.project.settings.config import FILE_NAMES
from loopfix.project.tracing.neighbours import imported_modules, module_name, packages
from loopfix.source.imports import Resolver
from loopfix.source.outline import WORD, Outline, outline_of, words_in
from loopfix.specs import set_up

_MOST_FILES = 10_000
_DEEPEST_FOLDER = 8
_IMPORT_DEPTH = 3
_NOT_THE_PROJECT = ("venv", "env", "node_modules", "__pycache__")
_PROJECT_MARKS = frozenset([".git", *FILE_NAMES, "setup.py", "requirements.txt"])
_WIDEST_LAYER = 30
_QUOTED_MODULE = re.compile(rb"""["'](?:\w*\.)*(\w+)["']""")
_CHANGE = r"(?:\[[^\]\n]*\]|\.\w+)* *[-+*/]?=(?!=)|\.(?:append|extend|update)\("
_RUNS_CODE = re.compile(r"if +__name__|[\w.]+\(|for\b|with\b")


class Users:
    def __init__(self, files: Sequence[str], resolver: Resolver) -> None:
        self.files = files
        self.resolver = resolver
        self.is_whole = True  # every file of the project was looked at

    def naming(self, names: set[str]) -> list[str]:
        return self._among_importers(lambda outline: _has_any(outline, names)) if names else []

    def inheriting(self, classes: set[str]) -> list[str]:
        return self._among_importers(lambda each: bool(heirs_in(each, classes))) if classes else []

    def starring(self, names: set[str]) -> list[str]:
        """Those that would get these new names through `import *`, and use them already."""

        def stars(outline: Outline) -> bool:
            return any(each.member == "*" for each in outline.imports) and _has_any(outline, names)

        return self._among_importers(stars) if names else []

    def changing(self, names: set[str]) -> list[str]:
        """Those that may change one of these names in another module, as `config.RATE = 1` does."""
        either = "|".join(names)
        # A call at the top of a module may do anything to an object that it is given.
        given = rf"\n(?!print)[\w.]+\((?:{either})[,)]"
        change = re.compile(rf"(?<!self)\.(?:{either})(?:{_CHANGE})|{given}")
        # An importer may leave that to a module which it imports for no other reason.
        imported = (file for each in self._importers for file in self.resolver.imported_files(each))
        files = dict.fromkeys([*self._importers, *imported]) if names else ()
        text = self.resolver.workspace.text
        return [
            e for e in files if change.search(text(e)) and change.search(outline_of(text(e)).bare)
        ]

    def setting_up(self) -> list[str]:
        """The scripts that set TensorFlow up, which must happen before any variable is made."""

        def sets_up(outline: Outline) -> bool:
            if not set_up.call_pattern().search(outline.bare):
                return False
            texts = (outline.text(item) for item in outline.items if item.kind == "other")
            return any(map(_RUNS_CODE.match, texts))

        return self._among_importers(sets_up)

    def _among_importers(self, holds: Callable[[Outline], bool]) -> list[str]:
        text = self.resolver.workspace.text
        return [file for file in self._importers if holds(outline_of(text(file)))]

    @cached_property
    def _importers(self) -> list[str]:
        """The files that import an edited one, or one of those, and so on."""
        names_in = self.resolver.workspace.names_in
        found = dict.fromkeys(self.files)
        layer = [
            file for file in found if os.path.basename(file) in names_in(os.path.dirname(file))
        ]
        for _ in range(_IMPORT_DEPTH):
            stems = {os.fsencode(module_name(file)) for file in layer}
            layer = [
                file
                for file in (self._project if stems else ())
                if file not in found and self._imports(file, stems, layer)
            ]
            found.update(dict.fromkeys(layer))
            if len(layer) > _WIDEST_LAYER:  # nearly all of a library imports its core
                layer = [file for file in layer if file.endswith("__init__.py")]
        return [file for file in found if file not in self.files]

    def _imports(self, file: str, stems: set[bytes], modules: list[str]) -> bool:
        data = self.resolver.workspace.read(file) or b""
        if not any(stem in data for stem in stems):
            return False
        imports_by_name = b"import_module(" in data or b"__import__(" in data
        if imports_by_name and not stems.isdisjoint(_QUOTED_MODULE.findall(data)):
            return True
        return not set(modules).isdisjoint(imported_modules(file, self.resolver))

    @cached_property
    def _project(self) -> list[str]:
        roots = {*map(self._root, self.files), *self.resolver.source_roots}
        walks = (self._python_files(root, self._depth(root)) for root in sorted(roots))
        files = list(islice((file for walk in walks for file in walk), _MOST_FILES + 1))
        self.is_whole = len(files) <= _MOST_FILES
        return list(dict.fromkeys(files))

    def _root(self, file: str) -> str:
        """The folder from which a file is imported, or the project's folder just above that."""
        outermost = [*packages(file, self.resolver)][-1:]
        folder = os.path.dirname(os.path.dirname(outermost[0]) if outermost else file)
        above = os.path.dirname(folder)
        names_in = self.resolver.workspace.names_in
        is_inside = not _PROJECT_MARKS & names_in(folder) and _PROJECT_MARKS & names_in(above)
        return above if is_inside else folder

    def _depth(self, root: str) -> int:
        """A loose script may lie in a folder, such as the user's home, that is no project."""
        is_in_package = any(os.path.dirname(file) != root for file in self.files)
        is_project = is_in_package or _PROJECT_MARKS & self.resolver.workspace.names_in(root)
        return _DEEPEST_FOLDER if is_project else 1

    def _python_files(self, folder: str, depth: int) -> Iterator[str]:
        for name in sorted(self.resolver.workspace.names_in(folder)):
            if name.endswith((".py", ".ipynb")):
                yield os.path.join(folder, name)
            elif depth and "." not in name and name not in _NOT_THE_PROJECT:
                yield from self._python_files(os.path.join(folder, name), depth - 1)


def _has_any(outline: Outline, names: set[str]) -> bool:
    may_have = any(name in outline.bare for name in names)
    return may_have and not names.isdisjoint(words_in(outline.bare))


def heirs_in(outline: Outline, classes: set[str]) -> list[str]:
    """The classes of a file that descend from one of these."""
    heirs: list[str] = []
    for item in outline.items:
        header = outline.bare[item.start : outline.header_end(item)] if item.kind == "class" else ""
        bases = WORD.findall(header.partition(f"class {item.name}")[2])
        if not {*classes, *heirs}.isdisjoint(bases):
            heirs.append(item.name)
    return heirs
