"""Choose where to start tracing a file: its script, then definitions that nothing here calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import libcst as cst

from loopfix.analysis import attributes, calls, modules, state, triggers
from loopfix.analysis.arguments import unseen_arguments
from loopfix.analysis.context import Activation, Context
from loopfix.analysis.events import Trace
from loopfix.analysis.imports import Resolver
from loopfix.analysis.models import layers
from loopfix.analysis.modes import dialect_of
from loopfix.analysis.tracer import STEPS_PER_FUNCTION, Tracer
from loopfix.analysis.values import (
    UNKNOWN,
    Class,
    Const,
    Function,
    Instance,
    Map,
    Scope,
    Seq,
    Tensor,
    Value,
    leaves,
)
from loopfix.model import Options
from loopfix.source import nodes
from loopfix.source.chunk import Site
from loopfix.source.outline import Item, Outline, outline_of
from loopfix.source.workspace import Workspace

# How many calls above a loop a trace starts, when the file's script does not lead there.
_CALLER_LEVELS = 2
_KERAS_METHODS = ("call", "train_step", "test_step", "predict_step")


def trace_file(path: str, workspace: Workspace, options: Options) -> Trace:
    source = workspace.source(path)
    outline = outline_of(source.code)
    resolver = Resolver(workspace, options.source_roots)
    t = Tracer(source, resolver, options, dialect_of(path, outline.bare, resolver, options))
    seeds = triggers.alias_words(outline)
    seeds |= triggers.imported_loop_names(path, resolver, outline.bare)
    plan = _Plan(outline, seeds)
    t.leads_to_loop = plan.names
    as_script = any(plan.is_script(item) for item in outline.items if item.kind == "other")
    with t.budget(4 * STEPS_PER_FUNCTION):
        scope = modules.run_entry(t, as_script=as_script)
    for owner, item in plan.roots():
        _trace_root(t, scope, owner, item, plan)
    _trace_leftovers(t, seeds)
    return t.trace


class _Plan:
    """The definitions that hold a trigger, and those that call them, by distance."""

    def __init__(self, outline: Outline, seeds: set[str]) -> None:
        self.outline = outline
        self.names = set(seeds)
        self.levels: dict[tuple[Item | None, Item], int] = {}
        definitions: list[tuple[Item | None, Item]] = []
        for item in outline.items:
            if item.kind == "def":
                definitions.append((None, item))
            elif item.kind == "class":
                definitions += [(item, m) for m in outline.members(item) if m.kind != "other"]
        words = {key: triggers.item_words(outline, key[1]) - {key[1].name} for key in definitions}
        texts = {key: outline.text(key[1]) for key in definitions}
        self.runners = {key[1].name for key in definitions if triggers.runs_session(texts[key])}
        found = [key for key in definitions if self._triggers(texts[key], words[key])]
        level = 0
        while True:
            found += [key for key in words if not self.names.isdisjoint(words[key])]
            if not found:
                break
            for key in found:
                self.levels.setdefault(key, level)
                words.pop(key, None)
                self.names |= {each.name for each in key if each and not each.name.startswith("__")}
            found, level = [], level + 1

    def _triggers(self, text: str, words: set[str]) -> bool:
        repeats_run = not self.runners.isdisjoint(words) and triggers.has_python_loop(text)
        return repeats_run or triggers.is_trigger(text)

    def is_script(self, item: Item) -> bool:
        text = self.outline.text(item)
        if text.startswith(("import ", "from ")):
            return False
        words = triggers.item_words(self.outline, item)
        runs = triggers.runs_session(text) or triggers.drives_keras(text)
        return runs or not (self.names | self.runners).isdisjoint(words) or triggers.is_trigger(text)

    def roots(self) -> list[tuple[Item | None, Item]]:
        near = [key for key, level in self.levels.items() if level <= _CALLER_LEVELS]
        ordered = sorted(near, key=lambda key: -self.levels[key])
        # A subclass may override a step of a loop that it inherits.
        heirs = [
            (item, item)
            for item in self.outline.items
            if item.kind == "class"
            and self.names & set(triggers.WORD.findall(self._header(item))) - {item.name}
        ]
        return ordered + list[tuple[Item | None, Item]](heirs)

    def _header(self, item: Item) -> str:
        return self.outline.bare[item.start : self.outline.header_end(item)]


def _as_root(t: Tracer, ctx: Context, run: Callable[[], object]) -> None:
    t.root_started = t.now
    with t.within(ctx), t.budget(STEPS_PER_FUNCTION), t.and_undo():
        run()


def _root_context(t: Tracer, scope: Scope) -> tuple[Context, Site]:
    chunk = t.ctx.activation.chunk
    return Context(Activation(scope, chunk), assumed=True), Site(chunk, chunk.tree)


def _was_entered(t: Tracer, item: Item) -> bool:
    return item.start in t.entered_items


def _trace_root(t: Tracer, scope: Scope, owner: Item | None, item: Item, plan: _Plan) -> None:
    if owner is not item and _was_entered(t, item):
        return
    ctx, site = _root_context(t, scope)
    value = t.force(scope.slots.get((owner or item).name, UNKNOWN))
    if owner is None:
        _as_root(t, ctx, partial(calls.call, t, value, unseen_arguments(site)))
    elif isinstance(value, Class):
        names = [item.name] if owner is not item else _inherited_loops(t, value)
        for name in names:
            _as_root(t, ctx, partial(_trace_method, t, value, name, site, plan.outline, owner))


def _inherited_loops(t: Tracer, cls: Class) -> list[str]:
    """The methods of a class's bases that hold a loop, if no instance of it was traced."""
    if cls in t.constructed:
        return []
    names = []
    for base in cls.lineage()[1:]:
        if isinstance(base, Class):
            names += [name for name in base.loop_methods if name not in cls.slots]
    return list(dict.fromkeys(names))


def _trace_method(
    t: Tracer, cls: Class, name: str, site: Site, outline: Outline, owner: Item
) -> None:
    args = unseen_arguments(site)
    instance = calls.construct(t, cls, args)
    if not isinstance(instance, Instance) or name == "__init__":
        return _read_leaks(t, instance, site, outline, owner)
    _blur(t, instance, name, outline, owner)
    if name in _KERAS_METHODS and layers.is_layer(cls):
        layers.call_instance(t, instance, args, name)
    else:
        calls.call(t, attributes.get(t, instance, name, site), args)
    return _read_leaks(t, instance, site, outline, owner)


def _blur(t: Tracer, instance: Instance, traced: str, outline: Outline, owner: Item) -> None:
    """Forget the first value of each attribute that some other method may have changed."""
    others = [m for m in outline.members(owner) if m.name not in ("__init__", traced)]
    text = "".join(map(outline.text, others))
    changed = state.attributes_changed(text)
    instance.complete = instance.complete and not changed - set(instance.slots)
    for name, value in list(instance.slots.items()):
        if name in changed and isinstance(value, Const | Seq | Map):
            t.heap.write(instance, name, UNKNOWN)


def _read_leaks(t: Tracer, instance: Value, site: Site, outline: Outline, owner: Item) -> None:
    """Trace the methods that may be called next and read a tensor left behind by a loop."""
    if not isinstance(instance, Instance):
        return
    leaked = {
        name
        for name, value in instance.slots.items()
        if any(isinstance(leaf, Tensor) and leaf.store for leaf in leaves(value))
    }
    for member in outline.members(owner) if leaked else []:
        reads = member.kind == "def" and not leaked.isdisjoint(triggers.item_words(outline, member))
        if reads and not _was_entered(t, member) and triggers.runs_session(outline.text(member)):
            with t.and_undo():
                calls.call(
                    t, attributes.get(t, instance, member.name, site), unseen_arguments(site)
                )


def _trace_leftovers(t: Tracer, aliases: set[str]) -> None:
    """Trace each function whose loops no caller reached, such as one given to unseen code."""
    done: set[cst.CSTNode] = set()
    while t.defined:
        function = t.defined.pop()
        if function.node in done or not _has_unreached_loop(t, function, aliases):
            continue
        done.add(function.node)
        ctx, site = _root_context(t, function.closure)
        args = unseen_arguments(site)
        if function.owner:
            args = args.after((Instance(function.owner, site, ctx, t.tick()),), {})
        ctx = ctx._replace(variable_scope=function.ctx.variable_scope, graph=function.ctx.graph)
        t.known_frames = set(t.opened)
        _as_root(t, ctx, partial(calls.call, t, function, args))


def _has_unreached_loop(t: Tracer, function: Function, aliases: set[str]) -> bool:
    if function.node in t.runs_eagerly or not function.chunk.mentions(
        triggers.LOOP_WORDS | aliases
    ):
        return False
    return any(
        type(node) is cst.Call
        and node not in t.opened
        and nodes.dotted(node.func).rpartition(".")[2] in triggers.LOOP_WORDS
        for node in nodes.walk(function.node, nested=function.node not in t.entered)
    )
