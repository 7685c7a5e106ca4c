"""Graphs, sessions and savers, and the calls that ask for a tensor's value."""

from __future__ import annotations

from collections.abc import Iterable

from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Context
from loopfix.facts.events import Evaluation, Evaluator, How
from loopfix.facts.gradient_events import Detached
from loopfix.facts.marks import OPAQUE
from loopfix.facts.queries import is_handle, is_none, leaves, tensors_in
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.values import (
    ABSENT,
    NONE,
    Handle,
    Items,
    Manager,
    Map,
    Plain,
    Symbol,
    Tensor,
    Value,
)
from loopfix.interpreter import havoc
from loopfix.interpreter.operators import is_text
from loopfix.models import graph_collections, scopes, structures, tensors
from loopfix.models.fetches import note_rebound
from loopfix.models.tracer import Model, Tracer
from loopfix.specs import graphs


def evaluate(t: Tracer, how: Evaluator, fetches: Value, args: Arguments) -> Value:
    tensors.use(t, [fetches], args.site, fetched=True)
    has_feeds = "feed_dict" in args.keywords or len(args.positional) > (how == "Session.run")
    t.emit(Evaluation(args.site, t.ctx, t.mode, how, fetches, has_feeds))
    t.has_effect()
    _note_names(t, [fetches], args)
    if how == "numpy":
        t.notes.is_a(Role.PURE)
    elif t.runs_eagerly or t.escaped or t.has_hooks:  # the graph may call back into Python
        t.notes.writes([Shared.OBJECTS])
    for tensor in tensors_in(fetches):
        t.use(tensor, How.FETCHED, args.site)
    if how != "numpy" and not t.ctx.frame:
        for loop in t.ctx.loops:
            loop.runs.append(args.site)
            loop.runs_prebuilt |= any(
                loop not in leaf.marks and not (isinstance(leaf, Tensor) and leaf.born > loop.born)
                for leaf in leaves(fetches)
            )
        if t.ctx.loops and not t.recorder:
            note_rebound(t, args)
    result = Plain("data", frozenset([OPAQUE, *t.ctx.loops]))
    is_taped = t.ctx.is_in("GradientTape") and t.mode == "eager" and not t.recorder
    if how == "numpy" and is_taped and isinstance(fetches, Tensor):
        result.marks |= {Detached(args.site, fetches)}
    t.notes.is_fresh(result)
    return result


def _note_names(t: Tracer, wanted: Iterable[Value], args: Arguments) -> None:
    """A session takes a name for a fetch or a feed, and so may reach any op."""
    fed = (key for each in args.values() if isinstance(each, Map) for key in each.slots)
    if str in map(type, fed) or any(is_text(leaf) for each in wanted for leaf in leaves(each)):
        graph_collections.note_ops_read(t, args.site)


def run(t: Tracer, args: Arguments) -> Value:
    return evaluate(t, "Session.run", args.keywords.get("fetches", args.first()), args)


def _backend_eval(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if t.ctx.traced and t.ctx.traced.kind == "estimator":
        t.ctx.traced.has_session = True  # Keras opens one
    # It leaves the function to read a variable, which works.
    fetched = args.first() if type(args.first()) is Tensor else NONE
    return evaluate(t, "numpy" if t.mode == "function" else "eval", fetched, args)


def reset_graph(t: Tracer) -> Value:
    for key, value in list(t.graph_state.slots.items()):
        if isinstance(key, tuple) or key == "root scope":
            empty = Items((), exact=False) if isinstance(value, Items) else ABSENT
            t.heap.write(t.graph_state, key, empty)
    t.each_pass_differs()
    t.may_reset_graph()
    t.notes.writes([Shared.RUNTIME, Shared.COLLECTIONS])
    return NONE


def _graph(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.each_pass_differs()
    t.may_reset_graph()
    return Handle("graph", args.site, t.ctx, t.tick())


def _default_graph(t: Tracer, args: Arguments) -> Handle:
    graph = t.ctx.graph
    if graph and graph.kind == "graph":
        return graph
    handle = Handle("graph", args.site, t.ctx, 0)
    handle.name = "default"
    return handle


def _session(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    session = Handle("session", args.site, t.ctx, t.tick())
    t.notes.derive(session, "", t.notes.term())
    given = args.get("graph")
    graph = given if given and not is_none(given) else _default_graph(t, args)
    session.slots["graph"] = t.notes.labelled(graph)
    if "get_" not in symbol.name:
        t.each_pass_differs()
        for loop in (each for each in t.ctx.loops if not t.ctx.conditions_since(each.ctx)):
            loop.session = args.site
        if t.ctx.traced:
            t.ctx.traced.has_session = True
    if hooks := [value for name, value in args.keywords.items() if name.endswith("hooks")]:
        t.has_hooks = True
        havoc.havoc(t, args.site, hooks)
    folders = (args.keywords.get(name) for name in ("checkpoint_dir", "summary_dir"))
    is_told = any(name.startswith(("save_summaries", "scaffold")) for name in args.keywords)
    is_told |= graph_collections.has_entries(t, "tf.GraphKeys.SUMMARY_OP")
    if not all(map(is_none, folders)) and not is_told and not args.more_keywords:
        graph_collections.save_summaries(t, args)
    if symbol.name in graphs.FINALIZING_SESSIONS:
        graph_collections.note_read(t)
        t.heap.write(t.graph_state, tensors.finalizer_slot(session), session)
    elif symbol.name == "tf.InteractiveSession" and "graph" in args.keywords:
        reset_graph(t)
    return session


def as_default(t: Tracer, handle: Handle, ctx: Context) -> tuple[Context, Value]:
    graph = ctx.graph if handle.name == "default" or handle.kind == "session" else handle
    ctx = _outside_others(ctx, graph)
    if graph is not ctx.graph:
        ctx = t.in_block(ctx, "placement", "as_default", t.notes.term(handle))
    return ctx._replace(graph=graph), handle


def _outside_others(ctx: Context, graph: Value | None) -> Context:
    """The loops and functions of one graph are nothing to another."""
    region = ctx.traced or ctx.frame
    is_other = region and is_handle(graph, "graph") and graph is not region.ctx.graph
    return ctx._replace(frame=None, traced=None) if is_other and graph is not ctx.graph else ctx


def enter_session(t: Tracer, session: Handle) -> tuple[Context, Value]:
    """`with session:` makes the session's graph the default one too."""
    ctx, graph = t.ctx, session.slots["graph"]
    if graph is not ctx.graph and not (isinstance(graph, Handle) and graph.name == "default"):
        ctx = t.in_block(ctx, "placement", "Session", t.notes.term(graph))
        ctx = _outside_others(ctx, graph)._replace(
            graph=graph if isinstance(graph, Handle) else session
        )
    t.heap.write(t.graph_state, (tensors.ENTERED, session), NONE)
    ctx = ctx._replace(sessions=(*ctx.sessions, session))
    return ctx._replace(graph=ctx.graph or session), session


def call_method(t: Tracer, handle: Handle, name: str, args: Arguments) -> Value | None:
    if handle.kind == "session" and name == "run":
        return run(t, args)
    if handle.kind == "session" and name in ("make_callable", "partial_run_setup"):
        _note_names(t, args.values(), args)
        for fed in tensors_in(args.keyword("feed_list") or args.keyword("feeds") or args.second()):
            t.use(fed, How.CALLED, args.site)
    if handle.kind == "iterator" and name == "get_next":
        t.notes.is_a(Role.ACTION if t.mode == "graph" else Role.EFFECT)
        element = structures.fed(t, name, args.site, getattr(handle, "element", None))
        for tensor in tensors_in(element):
            tensor.marks |= set(handle.ctx.loops)  # a new iterator starts again
        return element
    if handle.kind == "iterator" and name == "make_initializer" and t.mode == "graph":
        return _initializer(t, args)
    if name in ("managed_session", "prepare_or_wait_for_session"):
        return handle
    if name == "should_stop":
        return Plain("data", frozenset([OPAQUE, *t.ctx.loops]))
    if name == "close":
        t.heap.write(t.graph_state, (tensors.ENTERED, handle), NONE)
        return NONE
    if name == "as_default":
        return Manager(lambda ctx: as_default(t, handle, ctx))
    if name == "control_dependencies":
        return scopes.control_dependencies(t, args)
    if name in ("finalize", "_unsafe_unfinalize"):
        finalizer = Handle("graph", args.site, t.ctx, t.tick()) if name == "finalize" else ABSENT
        t.heap.write(t.graph_state, tensors.finalizer_slot(handle), finalizer)
        return NONE
    if name in ("add_to_collection", "get_collection", "get_collection_ref", "clear_collection"):
        with t.within(as_default(t, handle, t.ctx)[0]):
            same = name.replace("clear_collection", "get_collection_ref")
            return t.call(t.symbol(f"tensorflow.{same}"), args)
    return None


def _initializer(t: Tracer, args: Arguments) -> Value | None:
    dataset = args.keywords.get("dataset", args.first())
    if not isinstance(dataset, Handle):
        return None
    t.notes.is_a(Role.ACTION)
    marks = frozenset(dataset.ctx.loops)
    return tensors.make(t, "make_initializer", args.site, [dataset], kind="op", marks=marks)


def _saver(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    t.notes.is_a(Role.OBJECT)
    graph_collections.note_read(t)
    tensors.note_started(t)
    return tensors.make(t, "Saver", args.site, args.values(), kind="op", args=args)


def call_saver(t: Tracer, saver: Tensor, name: str, args: Arguments) -> Value | None:
    if name not in ("save", "restore"):
        return None
    t.notes.writes([Shared.FILES] if name == "save" else [])
    args.names = ("sess", "save_path", "global_step")
    keeps_all = saver.args and saver.args.get("max_to_keep") is NONE
    if name == "save" and not keeps_all:
        # A saver remembers the files that it wrote, and deletes the older ones.
        path = args.get("save_path") if is_none(args.get("global_step")) else None
        t.use(saver, How.CALLED, args.site, t.notes.term(path))
    return Plain("text")


MODELS: dict[str, Model] = {
    "tf.Graph": _graph,
    "tf.train.Saver": _saver,
    "tf.get_default_graph": lambda t, symbol, args: _default_graph(t, args),
    "keras.ops.convert_to_numpy": lambda t, _, args: evaluate(t, "numpy", args.first(), args),
    **dict.fromkeys(["keras.backend.eval", "keras.backend.get_value"], _backend_eval),
    **dict.fromkeys(graphs.SESSIONS | graphs.FINALIZING_SESSIONS, _session),
    **dict.fromkeys(graphs.GRAPH_RESETS, lambda t, symbol, args: reset_graph(t)),
}
