"""Load a module's top level, parsing each definition only when it is first read."""

from __future__ import annotations

import os
import re
from functools import partial

import libcst as cst

from loopfix.analysis import definitions, statements
from loopfix.analysis.context import Activation, Context
from loopfix.analysis.heap import present
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    UNKNOWN,
    Class,
    Const,
    Lazy,
    Module,
    Scope,
    Symbol,
    Value,
)
from loopfix.source.chunk import Chunk, chunk_of
from loopfix.source.document import Source, UnreadableSourceError
from loopfix.source.outline import Import, Item, outline_of, parse_import
from loopfix.specs.names import LIBRARIES

_SIMPLE_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=(?!=)[^=;]*(?:\(.*\)\s*)?$", re.DOTALL)
_IMPORT = re.compile(r"(?:import|from)\b[^;]*$")
_BINDS = re.compile(r"\s*(?:if|try|with|for|import|from)\b|[^(]*=|\s*\w+\s*:")
_FIRST_WORD = re.compile(r"\s*(\w*)")


def run_entry(t: Tracer, *, as_script: bool) -> Scope:
    """Load the file being checked. A script's statements all run, in order."""
    scope = t.modules[t.entry.path] = Scope(None, 0)
    scope.slots["__name__"] = Const("__main__" if as_script else "module")
    items = outline_of(t.entry.code).items
    if as_script:
        _run_items(t, t.entry, scope, items, every=True)
    else:
        with t.importing():
            _run_items(t, t.entry, scope, items, every=False)
    return scope


def _load(t: Tracer, path: str) -> Scope:
    if path not in t.modules:
        scope = t.modules[path] = Scope(None, 0)
        scope.slots["__name__"] = Const("module")
        try:
            source = t.resolver.workspace.source(path)
            with t.importing():
                _run_items(t, source, scope, outline_of(source.code).items, every=False)
        except UnreadableSourceError:
            scope.slots.clear()
    return t.modules[path]


def _run_items(t: Tracer, source: Source, scope: Scope, items: list[Item], *, every: bool) -> None:
    outline = outline_of(source.code)
    for item in items:
        text = outline.text(item)
        if item.kind != "other":
            t.heap.write(scope, item.name, Lazy(partial(_define, t, source, scope, item)))
            if every and item.name in t.leads_to_loop:
                t.force(scope.slots[item.name])  # before a later statement rebinds what it reads
        elif _IMPORT.match(text):
            for imported in parse_import(text):
                bind_import(t, scope, source.path, imported)
        elif every:
            _execute(t, chunk_of(source, item.start, item.end), scope)
        elif (simple := _SIMPLE_ASSIGNMENT.match(text)) and simple[1] not in scope.slots:
            t.heap.write(scope, simple[1], Lazy(partial(_assigned, t, source, scope, item)))
        elif _may_bind(text, scope):
            _execute(t, chunk_of(source, item.start, item.end), scope)


def _may_bind(text: str, scope: Scope) -> bool:
    if text.startswith("if __name__"):
        return False
    first = _FIRST_WORD.match(text)
    mutates = first and isinstance(scope.slots.get(first[1]), Lazy) and text[first.end()] in ".["
    return bool(_BINDS.match(text) or mutates)


def _top_level(scope: Scope, chunk: Chunk) -> Context:
    return Context(Activation(scope, chunk))


def _execute(t: Tracer, chunk: Chunk, scope: Scope) -> None:
    with t.within(_top_level(scope, chunk)):
        statements.run_all(t, chunk.statements)


def _assigned(t: Tracer, source: Source, scope: Scope, item: Item) -> Value:
    private = Scope(scope, 0)  # the name may have been rebound since
    _execute(t, chunk_of(source, item.start, item.end), private)
    return next(iter(private.slots.values()), UNKNOWN)


def _define(t: Tracer, source: Source, scope: Scope, item: Item) -> Value:
    outline = outline_of(source.code)
    members = outline.members(item) if item.kind == "class" else []
    if members:
        chunk = chunk_of(source, item.start, outline.header_end(item), " pass\n")
    else:
        chunk = chunk_of(source, item.start, item.end)
    node = chunk.statements[0]
    with t.within(_top_level(scope, chunk)):
        if isinstance(node, cst.FunctionDef):
            return definitions.function(t, node)
        cls = definitions.class_(t, cst.ensure_type(node, cst.ClassDef))
    _run_items(t, source, cls, members, every=False)
    cls.outlined = outline, members
    return cls


def bind_import(t: Tracer, scope: Scope, importer: str, imported: Import) -> None:
    if imported.member == "*":
        scope.stars.append(_module(t, importer, imported.level, imported.module))
    elif imported.module.partition(".")[0] in LIBRARIES and not imported.level:
        t.heap.write(scope, imported.bound_name, _imported(t, importer, imported))
    else:
        t.heap.write(scope, imported.bound_name, Lazy(partial(_imported, t, importer, imported)))


def _imported(t: Tracer, importer: str, imported: Import) -> Value:
    if not imported.member:
        return _module(t, importer, 0, imported.module if imported.alias else imported.bound_name)
    module = _module(t, importer, imported.level, imported.module)
    if isinstance(module, Symbol):
        return Symbol(f"{module.path}.{imported.member}")
    if not isinstance(module, Module):
        return UNKNOWN
    if module.location.file == importer:  # a package that imports its own submodule
        return _submodule(t, module, imported.member) or UNKNOWN
    return member(t, module, imported.member) or UNKNOWN


def _module(t: Tracer, importer: str, level: int, name: str) -> Value:
    location = t.resolver.find(importer, level, name)
    return Module(location) if location else UNKNOWN if level else Symbol(name)


def _submodule(t: Tracer, module: Module, name: str) -> Value | None:
    folder = module.location.folder
    location = t.resolver.at(os.path.join(folder, name)) if folder else None
    return Module(location) if location else None


def scope_of(t: Tracer, module: Module) -> Scope | None:
    return _load(t, module.location.file) if module.location.file else None


def member(t: Tracer, module: Module, name: str, seen: tuple[Scope, ...] = ()) -> Value | None:
    scope = scope_of(t, module)
    if scope and name in scope.slots:
        value = present(t.force(scope.slots[name]))
        return (_submodule(t, module, name) or value) if value is UNKNOWN else value
    found = _submodule(t, module, name)
    if found or not scope or scope in seen:
        return found
    return starred(t, scope, name, seen)


def starred(t: Tracer, scope: Scope, name: str, seen: tuple[Scope, ...] = ()) -> Value | None:
    """What a `from project import *` binds to a name."""
    for star in reversed(scope.stars):
        if isinstance(star, Module) and (found := member(t, star, name, (*seen, scope))):
            return found
    return None


def class_member(t: Tracer, classes: list[Value], name: str) -> Value | None:
    for cls in classes:
        if isinstance(cls, Class) and name in cls.slots:
            return present(t.force(cls.slots[name]))
    return None
