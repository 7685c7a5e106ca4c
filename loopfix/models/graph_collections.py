"""Graph collections: summaries, losses and update ops that are gathered later."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.events import Gathered
from loopfix.facts.marks import LISTED
from loopfix.facts.queries import (
    const_of,
    exact_entries,
    exact_items,
    is_none,
    is_tensor,
    tensors_in,
)
from loopfix.facts.shared import Shared
from loopfix.facts.terms import VARIABLE_COUNT, Role
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Handle,
    Holder,
    Items,
    Map,
    Method,
    Parameter,
    Seq,
    Symbol,
    Tensor,
    Unknown,
    Value,
)
from loopfix.interpreter.operators import truth
from loopfix.models import state, tensors
from loopfix.models.tensors import IS_STATEFUL
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes
from loopfix.specs import graphs

_MOST_ENTRIES = 32


def note_read(t: Tracer) -> None:
    """What the current call gives depends on the collections, and so on the variables so far."""
    if t.recorder:
        t.notes.reads([Shared.COLLECTIONS])
        made = t.recorder.log.count_in_graphs()
        slots = sum(isinstance(key, tuple) and key[0] == "slots" for key in t.graph_state.slots)
        t.notes.operand(Const((made, slots)), VARIABLE_COUNT)


def note_ops_read(t: Tracer, site: Site) -> None:
    t.notes.reads([Shared.OPS])
    t.emit(Gathered(site, t.ctx, t.mode, "operations"))


def _name_of(key: Value | None) -> str | None:
    if isinstance(key, Symbol):
        return graphs.GRAPH_KEYS.get(key.name, key.name)
    return const_of(key) if isinstance(const_of(key), str) else None


def _slot(t: Tracer, name: str | None) -> Hashable:
    graph, traced = t.ctx.graph, t.ctx.traced
    if traced and traced.kind == "dataset":  # its function has a graph of its own
        return "collection", name, traced
    return "collection", name, graph if graph and graph.kind == "graph" else None


def _entries(holder: Holder, slot: Hashable) -> tuple[Value, ...]:
    entries = holder.slots.get(slot)
    return entries.values if isinstance(entries, Items) else ()


def has_entries(t: Tracer, name: str) -> bool:
    return bool(_entries(t.graph_state, _slot(t, name)))


def _add(t: Tracer, name: str | None, value: Value, args: Arguments) -> None:
    t.notes.writes([Shared.COLLECTIONS])
    t.has_effect()
    is_followed = t.recorder or ("referenced", name) not in t.graph_state.slots
    if name and t.mode == "graph" and is_followed:
        slot = _slot(t, name)
        entries = Items((*_entries(t.graph_state, slot)[-_MOST_ENTRIES:], value), exact=False)
        # So that a branch which adds nothing still leaves a list to join with.
        t.graph_state.slots.setdefault(slot, Items((), exact=False))
        t.heap.write(t.graph_state, slot, entries)
        state.note_store(t, t.graph_state, slot, value, args.site, name)


def _gather(t: Tracer, name: str | None, scope: Value | None, args: Arguments) -> Seq:
    t.notes.is_a(Role.OP)
    note_read(t)
    if not is_none(scope) or name not in graphs.GRAPH_KEYS.values():  # it may hold variables
        t.notes.reads([Shared.NAMES] if is_none(scope) else [Shared.NAMES, Shared.FULL_NAMES])
    t.emit(Gathered(args.site, t.ctx, t.mode, name))
    entries = _entries(t.graph_state, _slot(t, name)) if is_none(scope) else ()
    holds_variables = name in (*graphs.VARIABLE_KEYS, *graphs.VARIABLE_KEYS.values())
    other = Unknown(frozenset([LISTED])) if holds_variables and not t.recorder else UNKNOWN
    return Seq("list", [*entries, other], t.tick(), exact=False)


def _add_to_collection(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    _add(t, _name_of(args.get("name")), args.get("value") or UNKNOWN, args)
    return NONE


def _add_to_collections(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    names = args.get("names") or UNKNOWN
    for name in exact_items(names) or [names]:
        _add(t, _name_of(name), args.get("value") or UNKNOWN, args)
    return NONE


def _get_collection(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return _gather(t, _name_of(args.get("key")), args.get("scope"), args)


def _forget(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    """`get_collection_ref` lets the caller empty the collection, now or later."""
    name = _name_of(args.first())
    t.heap.write(t.graph_state, ("referenced", name), NONE)
    t.emit(Gathered(args.site, t.ctx, t.mode, name))
    t.notes.writes([Shared.COLLECTIONS])
    for slot in list(t.graph_state.slots):
        if isinstance(slot, tuple) and slot[:2] == ("collection", name):
            t.heap.write(t.graph_state, slot, Items((), exact=False))
    return UNKNOWN


def _summary(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    summary = tensors.make(
        t, "summary", args.site, args.values(), kind="op", args=args, marks=IS_STATEFUL
    )
    is_v2 = "step" in args.keywords or ".v2." in symbol.path
    if is_v2 or (".v1." not in symbol.path and t.dialect.only_tf2):
        return UNKNOWN
    given = args.get("collections")
    for key in [None] if is_none(given) else exact_items(given) or ():
        _add(t, _name_of(key) if key else "summaries", summary, args)
    return summary


def merge_all(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    key = args.get("key")
    gathered = _gather(t, "summaries" if is_none(key) else _name_of(key), args.get("scope"), args)
    return tensors.make(t, "merge_all", args.site, [gathered], kind="op", args=args)


def save_summaries(t: Tracer, args: Arguments) -> None:
    """TensorFlow gathers every summary by itself."""
    entries = _entries(t.graph_state, _slot(t, "summaries"))
    tensors.use(t, entries, args.site)


def _loss(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    loss = args.first()
    if symbol.name != "tf.losses.add_loss":
        loss = tensors.make(t, "loss", args.site, args.values(), args=args)
    if ".v1." in symbol.path or t.dialect.only_tf1:
        _add(t, _collection_of_losses(args), loss, args)
    return loss


def _collection_of_losses(args: Arguments) -> str | None:
    return _name_of(args.get("loss_collection") or Const("losses"))


def _get_losses(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    return _gather(t, _collection_of_losses(args), args.get("scope"), args)


def _total_loss(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    names = ["losses", "regularization_losses"][("regularization" in symbol.name) :]
    adds = truth(args.get("add_regularization_losses") or Const(True))
    # A finding needs it to be sure, and a proof must allow for it.
    if adds is False or (adds is None and not t.recorder):
        names.pop()
    gathered = [_gather(t, name, args.get("scope"), args) for name in names]
    return tensors.make(t, "total_loss", args.site, gathered, args=args)


def batch_norm(
    t: Tracer, args: Arguments, training: Value | None, layer: Holder | None = None
) -> None:
    """Note the update ops: in a Keras layer if one is given, else in the graph's collection."""
    is_frozen = truth(args.keyword("trainable") or Const(True)) is not True
    if isinstance(training, Tensor) and training.op == "constant" and training.args:
        training = training.args.first()  # the layer looks into a constant
    trains = training and (truth(training) or is_tensor(training))
    if trains and not is_frozen and not t.ctx.is_in("arg_scope"):
        update = tensors.make(t, "update", args.site, [args.first()], kind="op", marks=IS_STATEFUL)
        if not layer:
            _add(t, "update_ops", update, args)
        elif t.mode == "graph":
            add_to_layer(t, layer, "updates", update, args)


def _batch_normalization(t: Tracer, symbol: Symbol, args: Arguments) -> Value:
    if "contrib" not in symbol.name:
        batch_norm(t, args, args.keywords.get("training"))
    else:
        _slim_batch_norm(t, symbol, args.keywords, args)
    t.each_pass_differs()
    t.notes.writes([Shared.COLLECTIONS])
    return tensors.make(t, "layer", args.site, [args.first()], marks=IS_STATEFUL)


def _slim_batch_norm(
    t: Tracer, symbol: Symbol, options: Mapping[Any, Value], args: Arguments
) -> None:
    # A caller that is out of sight may have set slim's defaults with an `arg_scope`.
    is_plain = "slim" not in symbol.path or not t.ctx.assumed
    if is_plain and "updates_collections" not in options and not args.more_keywords:
        batch_norm(t, args, options.get("is_training", Const(True)))


def note_layer_options(
    t: Tracer,
    options: Arguments,
    output: Value,
    layer: Handle | None = None,
    call: Arguments | None = None,
    *,
    makes_weights: bool = False,
) -> None:
    """The losses and updates that a layer's options make it add, each time that it is applied."""
    args = call or options
    has_bias = makes_weights and truth(options.keyword("use_bias") or Const(True)) is True
    names = ["activity_regularizer", *["kernel_regularizer"] * makes_weights]
    names += ["bias_regularizer"] * has_bias
    if any(_is_regularizer(options.keywords.get(name)) for name in names):
        loss = tensors.make(t, "loss", args.site, [output])
        if layer and layer.name.startswith("keras"):
            add_to_layer(t, layer, "losses", loss, args)
        else:
            _add(t, "regularization_losses", loss, args)
    normalizer = options.keywords.get("normalizer_fn")
    given = exact_entries(options.keywords.get("normalizer_params", Map(0)))
    if (
        isinstance(normalizer, Symbol)
        and normalizer.name.endswith(".batch_norm")
        and given is not None
    ):
        _slim_batch_norm(t, normalizer, given, args)


def _is_regularizer(value: Value | None) -> bool:
    if isinstance(value, Unknown):
        return not isinstance(value, (Parameter, Method))
    if isinstance(value, Function):  # one that gives None adds nothing
        return "None" not in nodes.words(value.site.node)
    is_op = isinstance(value, Symbol) and value.is_tensorflow
    return is_op or isinstance(value, Handle) or const_of(value) in ("l1", "l2", "l1_l2")


def _regularizer(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    scales = [const_of(each) for name, each in args.bound().items() if name != "scope"]
    is_off = scales and all(each == 0 or isinstance(each, str) for each in scales)
    return NONE if is_off else None


def _create_train_op(t: Tracer, symbol: Symbol, args: Arguments) -> None:
    """It makes its op wait for every update. All else that it does is opaque."""
    if "update_ops" not in args.keywords and len(args.positional) < 4 and not args.more_keywords:
        tensors.use(t, [_gather(t, "update_ops", None, args)], args.site)


def use_layer_losses(t: Tracer, since: int, site: Site) -> None:
    """Keras adds up the losses of a model's layers. `since`: when the model began to add some."""
    for slot, losses in t.graph_state.slots.items():
        if isinstance(slot, tuple) and slot[0] == "losses of":
            tensors.use(t, [each for each in tensors_in(losses) if each.born > since], site)


def add_to_layer(t: Tracer, layer: Holder, attribute: str, value: Value, args: Arguments) -> Value:
    """Add to a layer's own `losses` or `updates`."""
    entries = layer.slots.get(attribute)
    if not isinstance(entries, Seq):
        entries = Seq("list", [UNKNOWN], layer.born, exact=False)
        t.heap.write(layer, attribute, entries)
    t.heap.write(entries, None, Items((*entries.items.values[-_MOST_ENTRIES:], value), exact=False))
    if attribute == "losses":
        t.heap.write(t.graph_state, ("losses of", layer), entries)
    t.has_effect(layer.born)
    state.note_store(t, entries, None, value, args.site, attribute)
    return NONE


MODELS: dict[str, Model] = {
    "tf.add_to_collection": _add_to_collection,
    "tf.add_to_collections": _add_to_collections,
    "tf.get_collection": _get_collection,
    "tf.get_collection_ref": _forget,
    "tf.summary.merge_all": merge_all,
    "tf.losses.add_loss": _loss,
    "tf.losses.get_losses": _get_losses,
    "tf.losses.get_total_loss": _total_loss,
    "tf.losses.get_regularization_loss": _total_loss,
    **dict.fromkeys(graphs.TRAIN_OP_MAKERS, _create_train_op),
    "tf.layers.batch_normalization": _batch_normalization,
    "tf.contrib.layers.batch_norm": _batch_normalization,
    **dict.fromkeys(graphs.REGULARIZERS, _regularizer),
    **dict.fromkeys(graphs.SUMMARIES, _summary),
    **dict.fromkeys(graphs.LOSSES, _loss),
}
