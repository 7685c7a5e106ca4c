"""Load a module's top level, parsing each definition only when it is first read."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Set
from functools import partial

import libcst as cst

from loopfix.core.findings import Finding
from loopfix.facts.context import Activation, Context
from loopfix.facts.values import (
    UNKNOWN,
    Class,
    Const,
    Function,
    Instance,
    Lazy,
    Module,
    Scope,
    Symbol,
    Value,
    is_foreign,
)
from loopfix.interpreter.heap import present
from loopfix.interpreter.machine import Machine
from loopfix.source import nodes
from loopfix.source.chunk import Chunk, chunk_of
from loopfix.source.document import Source, UnreadableSourceError
from loopfix.source.outline import WORD, Import, Item, Outline, outline_of

_SIMPLE_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=(?!=)[^=;]*(?:\(.*\)\s*)?$", re.DOTALL)
_BINDS = re.compile(r"\s*(?:if|try|with|for|while|del|import|from)\b|[^(]*=|\s*\w+\s*:")
_DECORATOR = re.compile(r"^[ \t]*@(\w+)", re.MULTILINE)
_SETS = re.compile(r"\n\w+\.\w+(?:\.\w+|\[[^]\n]*\])*(?: *[-+*/]?=(?!=)|\.set_\w+\()")
_REGISTERS = re.compile(r"^@register\w*\b(?!\.)", re.MULTILINE)
_DEFAULT = re.compile(r"= *(\w+)")
_SETTERS = ("exec", "globals", "locals", "setattr", "vars")


def run_in_full(t: Machine, source: Source, name: str) -> Scope:
    """Run all of a module's statements, in order."""
    scope = t.modules[source.path] = Scope(None, 0)
    scope.slots["__name__"] = Const(name)
    _run_items(t, source, scope, outline_of(source.code).items, every=True)
    return scope


def load(t: Machine, path: str) -> Scope:
    if path not in t.modules:
        scope = t.modules[path] = Scope(None, 0)
        scope.slots["__name__"] = Const("module")
        try:
            source = t.entry if path == t.entry.path else t.resolver.workspace.source(path)
            with t.importing():
                _run_items(t, source, scope, outline_of(source.code).items, every=False)
        except UnreadableSourceError as error:
            if path == t.entry.path:
                raise
            scope.slots.clear()
            note = "A file that imports it could not be checked in full."
            t.trace.unreadable.append(
                Finding("LF900", "error", error.reason, error.place, notes=(note,))
            )
            t.notes.gap(f"`{os.path.basename(path)}` cannot be read")
    return t.modules[path]


def _run_items(t: Machine, source: Source, scope: Scope, items: list[Item], *, every: bool) -> None:
    outline = outline_of(source.code)
    put_off: dict[Item, Lazy] = {}
    with_defaults: dict[Lazy, list[str]] = {}
    for item in items:
        text = outline.text(item)
        if item.kind == "other" and with_defaults:
            _bind_defaults(t, with_defaults, scope.slots.keys() & outline.assigned(item))
        if item.kind != "other":
            define, words = partial(_define, t, source, scope, item), partial(outline.words, item)
            earlier = scope.slots.get(item.name)
            if earlier and text.lstrip().startswith(f"@{item.name}."):
                define = partial(_define_over, t, source, scope, item, earlier)
            t.heap.write(scope, item.name, lazy := Lazy(define, UNKNOWN, "definition", words))
            if item.kind == "def" and not scope.is_class:
                with_defaults[lazy] = _DEFAULT.findall(text, 0, text.find("):"))
            if every and item.name in t.wanted:
                t.force(scope.slots[item.name])  # before a later statement rebinds what it reads
            elif t.recorder and (
                _runs_code(outline, item) if every else _is_registered(t, scope, outline, item)
            ):
                t.force(scope.slots[item.name])
            elif _REGISTERS.match(text) and _is_registered(t, scope, outline, item):
                t.force(scope.slots[item.name])  # it may be reached through its registry alone
        elif (imports := outline.imports_in(item)) is not None:
            for imported in imports:
                bind_import(t, scope, source.path, imported)
                if every:
                    _load_if(t, source.path, imported, _SETS)
                if every or source.path.endswith("__init__.py"):
                    _load_if(t, source.path, imported, _REGISTERS)
        elif every:
            _execute(t, chunk_of(source, item.start, item.end), scope)
        elif (simple := _SIMPLE_ASSIGNMENT.match(text)) and simple[1] not in scope.slots:
            put_off[item] = Lazy(partial(_assigned, t, source, scope, item, simple[1]))
            t.heap.write(scope, simple[1], put_off[item])
        elif _may_bind(text, scope):
            if rebound := scope.slots.keys() & {*outline.assigned(item), _first_word(text)}:
                for reader in [e for e in put_off if not outline.words(e).isdisjoint(rebound)]:
                    t.force(put_off.pop(reader))  # while the names have the values that it read
            _execute(t, chunk_of(source, item.start, item.end), scope)


def _bind_defaults(t: Machine, defaults: dict[Lazy, list[str]], rebound: Set[Hashable]) -> None:
    """A default is what its name held at the `def`, so it is read before the name is rebound."""
    for function, names in defaults.items() if rebound else ():
        if not rebound.isdisjoint(names):
            t.force(function)


def _load_if(t: Machine, importer: str, imported: Import, sign: re.Pattern[str]) -> None:
    """A module is read only when one of its names is, unless it changes another."""
    if imported.level or not t.resolver.is_library(imported.module):
        for path in t.resolver.files(importer, imported):
            if path not in t.modules and sign.search(t.resolver.workspace.text(path)):
                load(t, path)


def _runs_code(outline: Outline, item: Item) -> bool:
    """Whether making a definition evaluates a class's body, a decorator or a default."""
    header = outline.bare[item.start : outline.header_end(item)]
    return item.kind == "class" or "@" in header or "=" in header


def _is_registered(t: Machine, scope: Scope, outline: Outline, item: Item) -> bool:
    """Whether the project's own code runs as a definition is made, and may keep or count it."""
    header = outline.bare[item.start : outline.header_end(item)]
    if item.kind == "class":
        bases = (scope.slots.get(name) for name in WORD.findall(header) if name != item.name)
        if any(isinstance(e, Lazy) and "__init_subclass__" in e.words() for e in bases):
            return True
    for name in _DECORATOR.findall(header):
        decorator = t.force(scope.slots.get(name, UNKNOWN))
        if isinstance(decorator, Instance):
            return True
        if isinstance(decorator, Function) and _stores(decorator.site.node):
            return True
    return False


def _stores(function: cst.CSTNode) -> bool:
    targets = (each for node in nodes.walk(function) for each in nodes.own_targets(node))
    adds = not nodes.words(function).isdisjoint(("append", "add", "insert", "setdefault"))
    return adds or any(isinstance(each, cst.Subscript) for each in targets)


def _may_bind(text: str, scope: Scope) -> bool:
    if text.startswith("if __name__"):
        return False
    if _BINDS.match(text):
        return True
    first = _first_word(text)
    subject, follows = scope.slots.get(first), text.lstrip()[len(first) :][:1]
    if follows == "(":  # the module's own function may set it up
        return getattr(subject, "kind", "") == "definition" or first in _SETTERS
    if isinstance(subject, Symbol):  # it may set the library up
        return subject.is_tensorflow and "flags." not in text
    return isinstance(subject, Lazy) and follows in (".", "[")


def _first_word(text: str) -> str:
    word = WORD.match(text.lstrip())
    return word[0] if word else ""


def _top_level(scope: Scope, chunk: Chunk) -> Context:
    return Context(Activation(scope, chunk))


def _execute(t: Machine, chunk: Chunk, scope: Scope) -> None:
    with t.within(_top_level(scope, chunk)):
        t.run(chunk.statements)


def _assigned(t: Machine, source: Source, scope: Scope, item: Item, name: str) -> Value:
    private = Scope(scope, 0)  # the name may have been rebound since
    private.name = scope.name
    _execute(t, chunk_of(source, item.start, item.end), private)
    return private.slots.get(name, UNKNOWN)


def _define_over(t: Machine, source: Source, scope: Scope, item: Item, earlier: Value) -> Value:
    """A definition whose decorator reads the one before it, as a property's setter does."""
    own, scope.slots[item.name] = scope.slots[item.name], earlier
    value = _define(t, source, scope, item)
    scope.slots[item.name] = own
    return value


def _define(t: Machine, source: Source, scope: Scope, item: Item) -> Value:
    outline = outline_of(source.code)
    members = outline.members(item) if item.kind == "class" else []
    if members:
        chunk = chunk_of(source, item.start, outline.header_end(item), " pass\n")
    else:
        chunk = chunk_of(source, item.start, item.end)
    node = chunk.statements[0]

    def fill(cls: Class) -> None:
        _run_items(t, source, cls, members, every=False)
        for name, member in list(cls.slots.items()) if t.recorder else ():
            if isinstance(member, Lazy) and member.kind == "assignment":
                cls.slots[name] = t.force(member)  # while the globals are as its body found them
        methods = (each for each in members if each.kind == "def")
        cls.method_words = {each.name: partial(outline.words, each) for each in methods}

    with t.within(_top_level(scope, chunk)):
        assert isinstance(node, (cst.FunctionDef, cst.ClassDef))
        return t.define(node, fill)


def bind_import(t: Machine, scope: Scope, importer: str, imported: Import) -> None:
    if imported.member == "*":
        scope.stars.append(_module(t, importer, imported.level, imported.module))
        if t.recorder and not t.loading:
            _follow_import(t, scope, t.resolver.files(importer, imported))
        _bind_over(t, scope, scope.stars[-1])
    elif not imported.level and t.resolver.is_library(imported.module):
        t.heap.write(scope, imported.bound_name, _imported(t, importer, imported))
    else:
        t.heap.write(
            scope,
            imported.bound_name,
            Lazy(partial(_imported, t, importer, imported), kind="import"),
        )
        if t.recorder and not t.loading:
            _follow_import(t, scope, t.resolver.files(importer, imported))


def _bind_over(t: Machine, scope: Scope, star: Value) -> None:
    """A star import replaces the settings and definitions that come before it."""
    for name, old in list(scope.slots.items()):
        is_import = isinstance(old, (Symbol, Module)) or getattr(old, "kind", "") == "import"
        if not isinstance(name, str) or name.startswith("_") or is_import:
            continue
        if not isinstance(star, Module):
            t.notes.doubts(f"a star import may replace `{name}`")
            if t.recorder and not (isinstance(star, Symbol) and star.is_steady):
                t.heap.write(scope, name, t.one_of([old, UNKNOWN]))
        elif (theirs := t.load(star)) and (name in theirs.slots or starred(t, theirs, name)):
            new = member(t, star, name) or UNKNOWN
            t.heap.write(scope, name, t.one_of([old, new]) if "__all__" in theirs.slots else new)


def _follow_import(t: Machine, scope: Scope, paths: list[str]) -> None:
    """For a proof, what a module does as it is imported counts."""
    for path in paths:
        is_late = _is_late(t, scope)
        if path not in t.modules and (is_late or t.acts_on_import(path)):
            outer, t.imports_late = t.imports_late, is_late
            run_in_full(t, t.resolver.workspace.source(path), "module")
            t.imports_late = outer
        elif "\n@" in t.resolver.workspace.text(path):  # it may register its definitions
            load(t, path)


def _is_late(t: Machine, scope: Scope) -> bool:
    """Whether an import comes after code that a fix may move something to."""
    kinds = (value.kind for value in scope.slots.values() if isinstance(value, Lazy))
    return t.imports_late or bool(t.ctx.activation.function) or "definition" in kinds


def _imported(t: Machine, importer: str, imported: Import) -> Value:
    if not imported.member:
        return _module(t, importer, 0, imported.module if imported.alias else imported.bound_name)
    module = _module(t, importer, imported.level, imported.module)
    if isinstance(module, Symbol):
        return t.symbol(f"{module.path}.{imported.member}")
    if not isinstance(module, Module):
        return UNKNOWN
    if module.file == importer:  # a package that imports its own submodule
        return _submodule(t, module, imported.member) or UNKNOWN
    return member(t, module, imported.member) or UNKNOWN


def _module(t: Machine, importer: str, level: int, name: str) -> Value:
    location = t.resolver.find(importer, level, name)
    return Module(*location) if location else UNKNOWN if level else t.symbol(name)


def _submodule(t: Machine, module: Module, name: str) -> Value | None:
    folder = module.folder
    location = t.resolver.at(os.path.join(folder, name)) if folder else None
    return Module(*location) if location else None


def member(t: Machine, module: Module, name: str, seen: set[Scope] | None = None) -> Value | None:
    scope = t.load(module)
    if scope and name in scope.slots:
        value = present(t.force(scope.slots[name]))
        return (_submodule(t, module, name) or value) if value is UNKNOWN else value
    found = _submodule(t, module, name)
    if found or not scope:
        return found
    return starred(t, scope, name, seen)


def starred(t: Machine, scope: Scope, name: str, seen: set[Scope] | None = None) -> Value | None:
    """What a `from project import *` binds to a name."""
    seen = seen or set()
    if scope in seen:
        return None
    seen.add(scope)
    for star in reversed(scope.stars):
        if isinstance(star, Module) and (found := member(t, star, name, seen)):
            return found
    return None


def class_member(t: Machine, classes: list[Value], name: str) -> Value | None:
    for cls in classes:
        if isinstance(cls, Class) and name in cls.slots:
            if t.recorder and name == "__init__":
                _note_hidden(t, classes, cls)
            return present(t.force(cls.slots[name]))
    return None


def _note_hidden(t: Machine, classes: list[Value], owner: Class) -> None:
    """A base from outside the project need not call the `__init__` of the bases after it."""
    if any(map(is_foreign, classes[: classes.index(owner)])):
        t.notes.gap(f"another base class may never call the `__init__` of `{owner.name}`")
