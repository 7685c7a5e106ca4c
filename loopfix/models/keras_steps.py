"""`fit`, `evaluate` and `predict`, which trace one step of a model and run it on each batch."""

from __future__ import annotations

from loopfix.core.sites import Site
from loopfix.facts.arguments import Arguments
from loopfix.facts.context import Traced
from loopfix.facts.conversion import type_of
from loopfix.facts.gradient_events import GradientAsked
from loopfix.facts.keras_events import OtherBatch, StaleTrainable, Stepped
from loopfix.facts.queries import (
    const_of,
    exact_items,
    is_none,
    is_tensor,
    unwrapped,
)
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Role
from loopfix.facts.types import STATIC
from loopfix.facts.values import (
    ABSENT,
    NONE,
    UNKNOWN,
    Const,
    Handle,
    Holder,
    Instance,
    Seq,
    Symbol,
    Unknown,
    Value,
)
from loopfix.interpreter import attributes, havoc, modules
from loopfix.interpreter.operators import truth
from loopfix.models import (
    batches,
    functions,
    graph_collections,
    keras_callbacks,
    keras_models,
    keras_scores,
    structures,
    subclasses,
    variables,
)
from loopfix.models.tracer import Tracer
from loopfix.specs import makers

Model = Instance | Handle

# The methods that trace a model, and the step of its own that each calls.
_STEPS = {
    **dict.fromkeys(["fit", "train_on_batch"], "train_step"),
    **dict.fromkeys(["evaluate", "test_on_batch"], "test_step"),
    **dict.fromkeys(["predict", "predict_on_batch"], "predict_step"),
}
# Slots that are no attributes.
_COMPILED, _EAGER, _XLA = ("compiled",), ("run_eagerly",), ("jit_compile",)


def call_method(t: Tracer, model: Model, name: str, args: Arguments) -> Value | None:
    if name == "compile":
        t.heap.write(model, _COMPILED, Seq("list", args.values(), t.tick()))
        args.names = ("optimizer", "loss", "metrics")  # the versions differ in those that follow
        t.heap.write(model, _EAGER, args.get("run_eagerly") or NONE)
        t.heap.write(model, _XLA, args.keywords.get("jit_compile", NONE))
        _forget_traces(t, model)
        t.last_compile = t.now
        return NONE
    if name in _STEPS:
        return _drive(t, model, name, args)
    if name == "get_layer" and isinstance(model, Handle):
        return keras_models.layer_named(t, model, args)
    if name.startswith("make_") and name.endswith("_function"):
        _forget_traces(t, model)
    # A proof does without these, since they also change the model's metrics.
    if t.ctx.batch and not t.recorder and name in _STEPS.values():
        return Unknown(havoc.result_marks([_usual_step(t, model, name, args.first(), args.site)]))
    if t.ctx.batch and not t.recorder and name == "compute_loss":
        args.names = ("x", "y", "y_pred")
        keras_scores.score(
            t, model.slots.get(_COMPILED, NONE), args.get("y"), args.get("y_pred"), args.site
        )
        return subclasses.output(t, args)
    return None


def _unpack(t: Tracer, symbol: Symbol, args: Arguments) -> Value | None:
    parts = (args.first(),) if is_tensor(args.first()) else exact_items(args.first())
    t.notes.is_a(Role.PURE)
    return Seq("tuple", [*parts, NONE, NONE][:3], t.tick()) if parts and len(parts) < 4 else None


def _forget_traces(t: Tracer, model: Model) -> None:
    for slot in ((step, model) for step in _STEPS.values()):
        if slot in t.graph_state.slots:
            t.heap.write(t.graph_state, slot, ABSENT)


def _drive(t: Tracer, model: Model, name: str, args: Arguments) -> Value:
    step, started = _STEPS[name], t.now
    feed = batches.feed_of(name, args.after((), {}), t.keras_float)
    feed = batches.UNKNOWN_FEED if t.mode == "graph" else feed
    variables.note_all_built(t, [model, model.slots.get(_COMPILED, NONE)])

    def run() -> Value:
        data = structures.fed(t, "batch", args.site, feed.element)
        compiled = const_of(model.slots.get(_XLA)) is True and not t.dialect.may_refuse_xla
        with t.within(t.ctx._replace(batch=feed.batch, compiled=compiled)):
            if step in model.slots:
                return t.call_back(model.slots[step], Arguments(args.site, [data]), None)
            if isinstance(model, Instance) and _member(t, model, step):
                return subclasses.call(t, model, Arguments(args.site, [data]), step)
            result = _usual_step(t, model, step, data, args.site)
        if step != "predict_step":
            since = min((each.born for each in keras_models.inputs_of(model)), default=started)
            graph_collections.use_layer_losses(t, since, args.site)
        return result

    t.notes.reads([Shared.SEED])
    t.notes.writes([Shared.OBJECTS])
    switches = (model.slots.get(_EAGER), _member(t, model, "run_eagerly"))
    may_be_eager = any(truth(each) is not False for each in switches if each)
    if may_be_eager or t.dialect.keras_runs_eagerly or functions.may_run_eagerly(t):
        havoc.havoc(t, args.site, [model])
    else:
        traced = _new_trace(t, model, step, args.site, is_single=feed.is_single)
        functions.trace(t, traced, run)
        fed = Seq("tuple", [args.first(), args.keyword("batch_size") or NONE], t.now)
        t.emit(Stepped(args.site, t.ctx, t.mode, traced, fed))
        _note_stateful(t, model, feed.batch.size, args.site)
        if name == "fit":
            _note_unfrozen(t, model, traced, args.site)
            keras_callbacks.between_steps(t, model, traced, args)
    # A callback may save the model, or change it.
    is_watched = t.recorder and not is_none(args.keywords.get("callbacks"))
    havoc.havoc(t, args.site, [*args.values(), *([model] if is_watched else [])])
    return Unknown(frozenset(t.ctx.loops))


def _member(t: Tracer, model: Model, name: str) -> Value | None:
    """What the project's own class defines."""
    return (
        modules.class_member(t, model.cls.lineage(), name) if isinstance(model, Instance) else None
    )


def _note_unfrozen(t: Tracer, model: Model, traced: Traced, site: Site) -> None:
    """The step trains the weights that were trainable when it was first traced."""
    if traced.wrapper and t.last_compile > traced.wrapper.born:
        return  # the change may be for that other model, as in a GAN
    if own := unwrapped(_member(t, model, "train_step")):
        text = own.site.chunk.text(own.site.node)
        if "self.trainable_" not in text and "super(" not in text:
            return  # it picks the weights that it trains
    layers = [model, *filter(_may_be_trained, keras_models.layers_in(t, model))]
    now = {each: const_of(each.slots.get("trainable", Const(True))) for each in layers}
    for layer, was in (
        t.trainable_in.setdefault(traced.wrapper, now).items() if traced.wrapper else ()
    ):
        if {was, now.get(layer)} == {True, False} and not t.ctx.loops:
            t.emit(StaleTrainable(site, t.ctx, t.mode, layer.site))
            return


def _may_be_trained(layer: Model) -> bool:
    return not isinstance(layer, Handle) or makers.may_be_trained(layer.name)


def _note_stateful(t: Tracer, model: Model, size: int | None, site: Site) -> None:
    """TensorFlow 1's Keras takes the batch size from the model."""
    if not isinstance(model, Handle) or not t.dialect.is_keras3:
        return
    inputs = keras_models.inputs_of(model) or keras_models.parts_of(model)
    declared = (type_of(next(iter(inputs), UNKNOWN)).shape or (None,))[0]
    for layer, args, _ in keras_models.applications(t, model):
        is_stateful = isinstance(layer, Handle) and const_of(layer.option("stateful")) is True
        rows = (type_of(args.first()).shape or (None,))[0]
        if is_stateful and rows and 0 < rows == declared and size not in (None, STATIC, rows):
            t.emit(OtherBatch(site, t.ctx, t.mode, args.site, rows))


def _new_trace(t: Tracer, model: Model, step: str, site: Site, *, is_single: bool) -> Traced:
    """A model keeps the function of each step until it is compiled again."""
    traced = functions.new_trace(t, "keras", site)
    if t.recorder or t.builds_graph:
        return traced
    kept = t.graph_state.slots.get((step, model))
    is_dropped = step.replace("step", "function") in model.slots
    if not isinstance(kept, Holder) or is_dropped:
        kept = Holder(t.tick())
        t.heap.write(t.graph_state, (step, model), kept)
    is_reused = kept.born < traced.born or any(model.born < loop.born for loop in t.ctx.loops)
    traced.wrapper, traced.is_step = kept, is_reused or not is_single
    return traced


def _usual_step(t: Tracer, model: Model, step: str, data: Value, site: Site) -> Value:
    x, *rest = exact_items(data) or [data]
    with t.within(t.ctx._replace(training=Const(step == "train_step"))):
        result = t.call_back(model, Arguments(site, [x]), None)
    if (
        step != "predict_step"
        and _member(t, model, "compute_loss")
        and rest
        and t.dialect.is_keras3
    ):
        given = {"x": x, "y": rest[0], "y_pred": result}
        loss = attributes.get(t, model, "compute_loss", site)
        t.call_back(loss, Arguments(site, [], given, more_keywords=True), False)
    elif step != "predict_step":
        keras_scores.score(
            t, model.slots.get(_COMPILED, NONE), next(iter(rest), None), result, site
        )
    if step == "train_step":
        if t.ctx.compiled:
            t.emit(GradientAsked(site, t.ctx, t.mode, result, None))
        keras_scores.call_schedules(t, model.slots.get(_COMPILED, NONE), site)
    return result


MODELS = {"keras.utils.unpack_x_y_sample_weight": _unpack}
