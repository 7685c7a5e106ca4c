"""Graphs and sessions, and the calls that ask for a tensor's value."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import libcst as cst

from loopfix.analysis import api, calls, managers, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.context import Context
from loopfix.analysis.events import Evaluation
from loopfix.analysis.models import collections, functions, ops, scopes
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    ABSENT,
    NONE,
    OPAQUE,
    Decorated,
    Function,
    Handle,
    Items,
    Manager,
    Parameter,
    Partial,
    Plain,
    Symbol,
    Tensor,
    Unknown,
    Value,
    exact_items,
    is_none,
    leaves,
    tensors_in,
)
from loopfix.source import nodes
from loopfix.source.outline import outline_of

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model

_SESSION_NAME = re.compile(r"(?:^|[._])(?:sess|session)\d*$", re.IGNORECASE)
_DATASET_NAME = re.compile(r"(?:^|[._])(?:dataset|ds)$", re.IGNORECASE)


def evaluate(t: Tracer, how: str, fetches: Value, args: Arguments) -> Value:
    tensors.use(t, [fetches], args.site, fetched=True)
    has_feeds = "feed_dict" in args.keywords or len(args.positional) > (how == "Session.run")
    t.emit(Evaluation(args.site, t.ctx, t.mode, how, fetches, has_feeds))
    for activation in t.ctx.activation.chain():
        activation.has_effects = True
    for tensor in tensors_in(fetches):
        tensor.fetched = True
    if how != "numpy" and not t.ctx.frame:
        for loop in t.ctx.loops:
            loop.runs.append(args.site)
            loop.runs_prebuilt |= any(
                loop not in leaf.marks and not (isinstance(leaf, Tensor) and leaf.born > loop.born)
                for leaf in leaves(fetches)
            )
    return Plain("data", frozenset([OPAQUE, *t.ctx.loops]))


def _backend_eval(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    # It leaves the function to read a variable, which works.
    is_tensor = type(args.first()) is Tensor
    return evaluate(
        t, "numpy" if t.mode == "function" else "eval", args.first() if is_tensor else NONE, args
    )


def reset_graph(t: Tracer) -> Value:
    for key, value in list(t.graph_state.slots.items()):
        t.heap.write(t.graph_state, key, Items((), False) if isinstance(value, Items) else ABSENT)
    _new_round(t)
    return NONE


def _new_round(t: Tracer) -> None:
    for loop in t.ctx.loops:
        loop.differs = True


def _graph(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    _new_round(t)
    t.heap.write(t.graph_state, "finalized", ABSENT)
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
    session.slots["graph"] = args.keywords.get("graph") or _default_graph(t, args)
    if "get_" not in symbol.name:
        _new_round(t)
        if t.ctx.traced:
            t.ctx.traced.has_session = True
    saves_summaries = any(
        not is_none(args.keywords.get(k)) for k in ("checkpoint_dir", "summary_dir")
    )
    if saves_summaries and not any(name.startswith("save_summaries") for name in args.keywords):
        collections.merge_all(t, symbol, Arguments(args.site))
    if symbol.name in api.FINALIZING_SESSIONS:
        t.heap.write(t.graph_state, "finalized", session)
    return session


def call_method(t: Tracer, handle: Handle, name: str, args: Arguments) -> Value | None:
    def as_default(ctx: Context) -> tuple[Context, Value]:
        graph = ctx.graph if handle.name == "default" or handle.kind == "session" else handle
        region = ctx.traced or ctx.frame
        if region and handle.kind == "graph" and handle.born > region.born:
            ctx = ctx._replace(frame=None, traced=None)  # a private graph, with no loop in it
        return managers.affecting(ctx, "as_default")._replace(graph=graph), handle

    if handle.kind == "session" and name == "run":
        return evaluate(t, "Session.run", args.keywords.get("fetches", args.first()), args)
    if handle.kind == "iterator" and name == "get_next":
        element = tensors.fed(t, name, args.site)
        element.marks |= set(handle.ctx.loops)  # a new iterator starts again
        return element
    if name in ("managed_session", "prepare_or_wait_for_session"):
        return handle
    if name == "as_default":
        return Manager(as_default)
    if name == "control_dependencies":
        return scopes.control_dependencies(t, args)
    if name in ("finalize", "_unsafe_unfinalize"):
        finalizer = Handle("graph", args.site, t.ctx, t.tick())
        t.heap.write(t.graph_state, "finalized", finalizer if name == "finalize" else ABSENT)
        return NONE
    if name in ("add_to_collection", "get_collection", "get_collection_ref", "clear_collection"):
        with t.within(as_default(t.ctx)[0]):
            same = name.replace("clear_collection", "get_collection_ref")
            return calls.call(t, Symbol(f"tensorflow.{same}"), args)
    return None


def call_on_unknown(t: Tracer, receiver: Value, name: str, args: Arguments) -> Value | None:
    """A method of an unknown object, where its name and use leave little doubt."""
    node = args.site.node
    func = node.func if isinstance(node, cst.Call) else None
    written = nodes.dotted(func.value) if isinstance(func, cst.Attribute) else ""
    first = args.first()
    is_callable = isinstance(first, Function | Partial | Decorated)
    if name == "run" and is_callable:  # a distribution strategy
        given = exact_items(args.keywords.get("args") or [*args.positional, NONE, NONE][1])
        return calls.call(t, first, Arguments(args.site, list(given or ()), more_positional=True))
    if name == "run" and t.mode == "graph" and _SESSION_NAME.search(written):
        return evaluate(t, "Session.run", args.keywords.get("fetches", first), args)
    if name == "numpy" and isinstance(receiver, Parameter) and not args.values():
        return evaluate(t, name, receiver, args)
    if name == "map" and is_callable and _DATASET_NAME.search(written) and not _has_datasets(args):
        functions.map_dataset(t, args)
        return Handle("dataset", args.site, t.ctx, t.tick())
    if name == "reuse_variables":
        return scopes.call_method(t, scopes.current(t, t.ctx), name)
    if name in ("get_shape", "as_list") and isinstance(receiver, Unknown):
        return Plain("data", receiver.marks if name == "as_list" else frozenset())
    if name in ("watch", "gradient") and "tape" in written.lower():
        return Unknown(calls.result_marks(args.values()))
    if name in ("apply_gradients", "minimize"):
        ops.train(args)
    return None


def _has_datasets(args: Arguments) -> bool:
    """Hugging Face's `dataset.map` runs Python on each row, and traces nothing."""
    imports = outline_of(args.site.chunk.source.code).imports
    return any(each.module.partition(".")[0] == "datasets" for each in imports)


MODELS: dict[str, Model] = {
    "tf.Graph": _graph,
    **dict.fromkeys(["keras.backend.eval", "keras.backend.get_value"], _backend_eval),
    "tf.get_default_graph": lambda t, symbol, args: _default_graph(t, args),
    **dict.fromkeys(api.SESSIONS | api.FINALIZING_SESSIONS, _session),
    **dict.fromkeys(api.GRAPH_RESETS, lambda t, symbol, args: reset_graph(t)),
}
