"""Find the project's files that an edit in another file may affect. Nothing is parsed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from loopfix.project.neighbours import imported_modules, packages
from loopfix.source.imports import Resolver
from loopfix.source.outline import WORD, Outline, outline_of
from loopfix.specs import set_up

_MOST_FILES = 10_000
_DEEPEST_FOLDER = 8
_IMPORT_DEPTH = 3
_NOT_THE_PROJECT = ("venv", "env", "node_modules", "__pycache__")
_PROJECT_MARKS = frozenset([".git", "pyproject.toml", "setup.py", "requirements.txt"])
_IMPORTS_BY_NAME = re.compile(r"import_module\(|__import__\(")
_RUNS_CODE = re.compile(r"if +__name__|[\w.]+\(|for\b|with\b")


class Users:
    def __init__(self, files: Sequence[str], resolver: Resolver) -> None:
        self.files = files
        self.resolver = resolver
        self.is_whole = True  # every file of the project was looked at

    def naming(self, names: set[str]) -> list[str]:
        return self._importers(names, lambda outline: bool(names & set(WORD.findall(outline.bare))))

    def inheriting(self, classes: set[str]) -> list[str]:
        return self._importers(classes, lambda outline: bool(heirs_in(outline, classes)))

    def starring(self, names: set[str]) -> list[str]:
        """Those that would get these new names through `import *`, and use them already."""

        def stars(outline: Outline) -> bool:
            has_star = any(each.member == "*" for each in outline.imports)
            return has_star and not names.isdisjoint(WORD.findall(outline.bare))

        return self._importers(names, stars, through_modules=True)

    def setting_up(self) -> list[str]:
        """The scripts that set TensorFlow up, which must happen before any variable is made."""

        def sets_up(outline: Outline) -> bool:
            texts = (outline.text(item) for item in outline.items if item.kind == "other")
            return any(map(_RUNS_CODE.match, texts)) and bool(
                set_up.call_pattern().search(outline.bare)
            )

        return self._importers(set_up.words(), sets_up, through_modules=True)

    def _importers(
        self, words: Iterable[str], holds: Callable[[Outline], bool], through_modules: bool = False
    ) -> list[str]:
        workspace, found = self.resolver.workspace, []
        wanted = [word.encode() for word in words]
        for file in self._project if wanted else ():
            data = workspace.read(file) or b""
            if file in self.files or not any(word in data for word in wanted):
                continue
            outline = outline_of(workspace.text(file))
            imported = imported_modules(
                file, self.resolver, _IMPORT_DEPTH, packages_only=not through_modules
            )
            may_import = through_modules and _IMPORTS_BY_NAME.search(outline.bare)
            if holds(outline) and (may_import or not set(self.files).isdisjoint(imported)):
                found.append(file)
        return found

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


def heirs_in(outline: Outline, classes: set[str]) -> list[str]:
    """The classes of a file that descend from one of these."""
    heirs: list[str] = []
    for item in outline.items:
        header = outline.bare[item.start : outline.header_end(item)] if item.kind == "class" else ""
        bases = WORD.findall(header.partition(f"class {item.name}")[2])
        if not {*classes, *heirs}.isdisjoint(bases):
            heirs.append(item.name)
    return heirs
