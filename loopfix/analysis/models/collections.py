"""Graph collections: summaries, losses and update ops that are gathered later."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from loopfix.analysis import api, state, tensors
from loopfix.analysis.arguments import Arguments
from loopfix.analysis.operators import truth
from loopfix.analysis.tracer import Tracer
from loopfix.analysis.values import (
    NONE,
    STATEFUL,
    UNKNOWN,
    Const,
    Holder,
    Items,
    Seq,
    Symbol,
    Value,
    const_of,
    exact_items,
    is_none,
    is_tensor,
)

if TYPE_CHECKING:
    from loopfix.analysis.models.dispatch import Model

_STATEFUL = frozenset([STATEFUL])


def _name_of(key: Value | None) -> str | None:
    if isinstance(key, Symbol):
        return api.GRAPH_KEYS.get(key.name, key.name)
    return const_of(key) if isinstance(const_of(key), str) else None


def _slot(t: Tracer, name: str | None) -> Hashable:
    graph = t.ctx.graph
    return "collection", name, graph if graph and graph.kind == "graph" else None


def _entries(holder: Holder, slot: Hashable) -> tuple[Value, ...]:
    entries = holder.slots.get(slot)
    return entries.values if isinstance(entries, Items) else ()


def _add(t: Tracer, name: str | None, value: Value, args: Arguments) -> None:
    for loop in t.ctx.loops:
        loop.adds_to_collections = True
    if name and t.mode == "graph":
        slot = _slot(t, name)
        entries = Items((*_entries(t.graph_state, slot)[-32:], value), exact=False)
        # So that a branch which adds nothing still leaves a list to join with.
        t.graph_state.slots.setdefault(slot, Items((), exact=False))
        state.store(t, t.graph_state, slot, entries, args.site, value, name)


def _gather(t: Tracer, name: str | None, scope: Value | None) -> Seq:
    entries = _entries(t.graph_state, _slot(t, name)) if is_none(scope) else ()
    return Seq("list", [*entries, UNKNOWN], t.tick(), exact=False)


def _add_to_collection(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    _add(t, _name_of(args.get("name")), args.get("value") or UNKNOWN, args)
    return NONE


def _get_collection(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return _gather(t, _name_of(args.get("key")), args.get("scope"))


def _forget(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """`get_collection_ref` lets the caller empty the collection."""
    for slot in list(t.graph_state.slots):
        if isinstance(slot, tuple) and slot[:2] == ("collection", _name_of(args.first())):
            t.heap.write(t.graph_state, slot, Items((), exact=False))
    return UNKNOWN


def _summary(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    summary = tensors.make(
        t, "summary", args.site, args.values(), kind="op", args=args, marks=_STATEFUL
    )
    is_v2 = "step" in args.keywords or ".v2." in symbol.path
    if is_v2 or (".v1." not in symbol.path and t.dialect.only_tf2):
        return UNKNOWN
    is_short = symbol.name.endswith(("scalar", "histogram", "text"))
    args.names = ("name", "values", *(() if is_short else ("limit",)), "collections")
    given = args.get("collections")
    for key in [None] if is_none(given) else exact_items(given) or ():
        _add(t, _name_of(key) if key else "summaries", summary, args)
    return summary


def merge_all(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    key = args.get("key")
    gathered = _gather(t, "summaries" if is_none(key) else _name_of(key), args.get("scope"))
    return tensors.make(t, "merge_all", args.site, [gathered], kind="op", args=args)


def _loss(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    loss = args.first()
    if symbol.name != "tf.losses.add_loss":
        loss = tensors.make(t, "loss", args.site, args.values(), args=args)
    # Its place among the positional parameters differs from loss to loss.
    leading = 1 if symbol.name.endswith("add_loss") else 3
    given = UNKNOWN if len(args.positional) > leading else args.get("loss_collection")
    if ".v1." in symbol.path or t.dialect.only_tf1:
        _add(t, _name_of(given) if given else "losses", loss, args)
    return loss


def _total_loss(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    scope = args.keywords.get("scope")
    names = ["losses", "regularization_losses"]
    if "regularization" in symbol.name:
        scope, names = args.first() if args.values() else None, names[1:]
    return tensors.make(
        t, "total_loss", args.site, [_gather(t, n, scope) for n in names], args=args
    )


def batch_norm(
    t: Tracer, args: Arguments, training: Value | None, layer: Holder | None = None
) -> None:
    """Note the update ops: in a Keras layer if one is given, else in the graph's collection."""
    is_frozen = truth(args.keywords.get("trainable", Const(True))) is not True
    if (
        training
        and not is_frozen
        and "arg_scope" not in t.ctx.managers
        and (truth(training) or is_tensor(training))
    ):
        update = tensors.make(t, "update", args.site, [args.first()], kind="op", marks=_STATEFUL)
        if not layer:
            _add(t, "update_ops", update, args)
        elif t.mode == "graph":
            add_to_layer(t, layer, "updates", update, args)


def _batch_normalization(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if "contrib" not in symbol.name:
        batch_norm(t, args, args.keywords.get("training"))
    elif "updates_collections" not in args.keywords and "slim" not in symbol.path:
        batch_norm(t, args, args.keywords.get("is_training", Const(True)))
    for loop in t.ctx.loops:
        loop.differs = True
    return tensors.make(t, "layer", args.site, [args.first()], marks=_STATEFUL)


def add_to_layer(t: Tracer, layer: Holder, attribute: str, value: Value, args: Arguments) -> Value:
    """Add to a layer's own `losses` or `updates`."""
    entries = layer.slots.get(attribute)
    if not isinstance(entries, Seq):
        entries = Seq("list", [UNKNOWN], layer.born, exact=False)
        t.heap.write(layer, attribute, entries)
    items = Items((*entries.items.values[-32:], value), exact=False)
    state.store(t, entries, None, items, args.site, value, attribute)
    return NONE


MODELS: dict[str, Model] = {
    "tf.add_to_collection": _add_to_collection,
    "tf.get_collection": _get_collection,
    "tf.get_collection_ref": _forget,
    "tf.summary.merge_all": merge_all,
    "tf.losses.add_loss": _loss,
    "tf.losses.get_losses": lambda t, _, args: _gather(
        t, "losses", args.first() if args.values() else None
    ),
    "tf.losses.get_total_loss": _total_loss,
    "tf.losses.get_regularization_loss": _total_loss,
    "tf.layers.batch_normalization": _batch_normalization,
    "tf.contrib.layers.batch_norm": _batch_normalization,
    **dict.fromkeys(api.SUMMARIES, _summary),
    **dict.fromkeys(api.LOSSES, _loss),
}
