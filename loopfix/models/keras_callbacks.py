"""The project's callbacks, which `fit` runs as plain Python between its traced steps."""

from __future__ import annotations

from dataclasses import replace

from loopfix.facts.arguments import Arguments
from loopfix.facts.call_events import Rebound
from loopfix.facts.context import Traced
from loopfix.facts.keras_events import ChangedBetweenSteps
from loopfix.facts.marks import Mark, Marks
from loopfix.facts.queries import const_of, is_number, is_plain, is_same, leaves, with_marks
from loopfix.facts.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Counter,
    Function,
    Handle,
    Holder,
    Instance,
    Partial,
    Symbol,
    Value,
)
from loopfix.interpreter import modules
from loopfix.models import variables
from loopfix.models.tracer import Model, Tracer
from loopfix.source import nodes

_BATCH_HOOKS = ["on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end"]
_HOOKS = ["on_epoch_begin", "on_epoch_end", *_BATCH_HOOKS]
_FIT = ("x", "y", "batch_size", "epochs")
# A callback that names one of these may have the step traced again, or run no more.
_RETRACES = frozenset(["compile", "make_train_function", "train_function", "stop_training"])


def between_steps(t: Tracer, model: Holder, traced: Traced, args: Arguments) -> None:
    """Run the hooks, and see whether they change a number that the step has captured."""
    numbers = {slot: value for slot, (_, value) in traced.captured.items() if is_number(value)}
    callbacks = leaves(args.keywords.get("callbacks", NONE)) if numbers and traced.is_step else []
    if any(words & _RETRACES for each in callbacks for words in _words(each)):
        return
    changing = frozenset([Mark()])
    names = _HOOKS if _has_later_epoch(t, args) else _BATCH_HOOKS
    for callback in callbacks:
        first_event = len(t.trace.events)
        with t.and_undo():
            if isinstance(callback, Instance):
                t.heap.write(callback, "model", model)
            marked = {slot: with_marks(value, changing) for slot, value in numbers.items()}
            for slot, value in marked.items():
                t.heap.write(*slot, value)
            for hook in _hooks(t, callback, names):
                t.call_back(hook, Arguments(args.site, [Counter(changing), UNKNOWN]))
            is_kept = t.graph_state.slots.get(("train_step", model)) is traced.wrapper
            is_kept &= "train_function" not in model.slots
        writes = {e.slot: e for e in t.trace.events[first_event:] if isinstance(e, Rebound)}
        for slot, old in marked.items() if is_kept else ():
            if slot in writes and _is_changed(t, old, writes[slot], changing):
                t.emit(ChangedBetweenSteps(writes[slot].site, t.ctx, t.mode, traced, slot))


def _has_later_epoch(t: Tracer, args: Arguments) -> bool:
    """In this `fit`, or in that of a later pass which does not compile the model again."""
    epochs = replace(args, names=_FIT).get("epochs") or Const(1)
    is_refitted = any(t.last_compile <= each.born and each.count != 1 for each in t.ctx.loops)
    return is_refitted or const_of(epochs) != 1


def _is_changed(t: Tracer, old: Value, last: Rebound, changing: Marks) -> bool:
    """What every pass sets alike may have been set before the trace."""
    new = last.value
    if isinstance(old, Const) and isinstance(new, Const):
        is_later = changing <= new.marks or last.ctx.conditions_since(t.ctx)
        return bool(is_later and old.value != new.value)
    return is_plain(new) and changing <= new.marks and not is_same(old, new)


def _hooks(t: Tracer, callback: Value, names: list[str]) -> list[Value]:
    if isinstance(callback, Instance):
        methods = (modules.class_member(t, callback.cls.lineage(), name) for name in names)
        return [Partial(method, (callback,)) for method in methods if method]
    if isinstance(callback, Handle) and callback.name == "keras.callbacks.LambdaCallback":
        return [each for each in map(callback.option, names) if isinstance(each, Function)]
    return []


def _words(callback: Value) -> list[frozenset[str]]:
    if isinstance(callback, Instance):
        classes = (each for each in callback.cls.lineage() if isinstance(each, Class))
        return [words() for each in classes for words in each.method_words.values()]
    parts = callback.parts if isinstance(callback, Handle) else []
    return [nodes.words(each.site.node) for each in parts if isinstance(each, Function)]


def _lambda_callback(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    if t.recorder:
        return None
    return variables.new_handle(t, "library", symbol, args)


MODELS: dict[str, Model] = {"keras.callbacks.LambdaCallback": _lambda_callback}
