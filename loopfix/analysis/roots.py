"""Choose where to start tracing a file: its script, then definitions that nothing here calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import libcst as cst

from loopfix.analysis import attributes, calls, modules, state
from loopfix.analysis.arguments import unseen_arguments
from loopfix.analysis.context import Activation, Context
from loopfix.analysis.events import Trace
from loopfix.analysis.models import layers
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
from loopfix.core.findings import Options
from loopfix.facts.dialect import Dialect
from loopfix.project import triggers
from loopfix.project.dialect import dialect_of
from loopfix.project.plan import Plan, Root, plan_of
from loopfix.source import nodes
from loopfix.source.chunk import Site
from loopfix.source.imports import Resolver
from loopfix.source.outline import Item, Outline, outline_of
from loopfix.source.workspace import Workspace

_RUN_WORDS = frozenset(["run", "eval"])
_KERAS_METHODS = ("call", "train_step", "test_step", "predict_step")


def trace_file(path: str, workspace: Workspace, options: Options) -> Trace:
    source = workspace.source(path)
    resolver = Resolver(workspace, options.source_roots)
    if not source.is_notebook:
        # Most mentions of a loop turn out to be in strings and comments, and need no parse.
        sketch = outline_of(source.text)
        if sketch.is_balanced and not _plan(path, sketch, resolver).has_work:
            return Trace(Dialect(graph=False, reason=""))
    outline = outline_of(source.code)
    plan = _plan(path, outline, resolver)
    t = Tracer(source, resolver, options, dialect_of(path, outline.bare, resolver, options))
    t.leads_to_loop = plan.names
    with t.budget(8 * STEPS_PER_FUNCTION):
        scope = modules.run_entry(t, as_script=plan.is_script)
    for root in plan.roots():
        _trace_root(t, scope, root, outline)
    _trace_leftovers(t)
    return t.trace


def _plan(path: str, outline: Outline, resolver: Resolver) -> Plan:
    return plan_of(outline, frozenset(triggers.imported_loop_names(path, resolver, outline.bare)))


def _as_root(t: Tracer, ctx: Context, run: Callable[[], object]) -> None:
    t.root_started = t.now
    with t.within(ctx), t.budget(STEPS_PER_FUNCTION), t.and_undo():
        run()


def _root_context(t: Tracer, scope: Scope) -> tuple[Context, Site]:
    chunk = t.ctx.activation.chunk
    return Context(Activation(scope, chunk), assumed=True), Site(chunk, chunk.tree)


def _was_entered(t: Tracer, item: Item) -> bool:
    return item.start in t.entered_items


def _trace_root(t: Tracer, scope: Scope, root: Root, outline: Outline) -> None:
    owner, item = root
    if item and _was_entered(t, item):
        return
    ctx, site = _root_context(t, scope)
    if owner:
        cls = t.force(scope.slots.get(owner.name, UNKNOWN))
        if isinstance(cls, Class):
            makes_variables = "Variable" in outline.words(owner)
            for name in [item.name] if item else _inherited_loops(t, cls, makes_variables):
                _as_root(t, ctx, partial(_trace_method, t, cls, name, site, outline, owner))
    elif item:
        function = t.force(scope.slots.get(item.name, UNKNOWN))
        _as_root(t, ctx, partial(calls.call, t, function, unseen_arguments(site)))


def _inherited_loops(t: Tracer, cls: Class, makes_variables: bool) -> list[str]:
    """The inherited methods whose loops a class may change, unless an instance was traced."""
    methods: dict[str, frozenset[str]] = {}
    for base in reversed(cls.lineage()[1:] if cls not in t.constructed else []):
        if isinstance(base, Class) and base.outlined:
            outline, members = base.outlined
            methods |= {each.name: outline.words(each) for each in members if each.kind == "def"}

    def reaches_override(words: frozenset[str]) -> bool:
        called = words.union(*(methods[name] for name in words & methods.keys()))
        return any(name in called for name in cls.slots if name != "__init__")

    return [
        name
        for name, words in methods.items()
        if words & triggers.LOOP_WORDS and name not in cls.slots
        if makes_variables or reaches_override(words)
    ]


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
        reads = member.kind == "def" and not leaked.isdisjoint(outline.words(member))
        if reads and not _was_entered(t, member) and _RUN_WORDS & outline.words(member):
            with t.and_undo():
                calls.call(
                    t, attributes.get(t, instance, member.name, site), unseen_arguments(site)
                )


def _trace_leftovers(t: Tracer) -> None:
    """Trace each function whose loops no caller reached, such as one given to unseen code."""
    done: set[cst.CSTNode] = set()
    while t.defined:
        function = t.defined.pop()
        if function.node in done or not _has_unreached_loop(t, function):
            continue
        done.add(function.node)
        ctx, site = _root_context(t, function.closure)
        args = unseen_arguments(site)
        if function.owner:
            args = args.after((Instance(function.owner, site, ctx, t.tick()),), {})
        ctx = ctx._replace(variable_scope=function.ctx.variable_scope, graph=function.ctx.graph)
        t.known_frames = set(t.opened)
        _as_root(t, ctx, partial(calls.call, t, function, args))


def _has_unreached_loop(t: Tracer, function: Function) -> bool:
    if function.node in t.runs_eagerly or not function.chunk.mentions(triggers.LOOP_WORDS):
        return False
    return any(
        type(node) is cst.Call
        and node not in t.opened
        and nodes.dotted(node.func).rpartition(".")[2] in triggers.LOOP_WORDS
        for node in nodes.walk(function.node, nested=function.node not in t.entered)
    )
