"""A variable that leaves a traced function must be owned, trained and saved."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from loopfix.facts.events import How, VariableMade
from loopfix.facts.nests import leaves_held
from loopfix.facts.shared import Shared
from loopfix.facts.terms import Log, Term
from loopfix.facts.values import Class, Handle, Instance, Symbol, Value, Variable
from loopfix.proof import gradients, listings, weights
from loopfix.proof.claim import Claim, Verdict, named
from loopfix.proof.matching import Matcher
from loopfix.proof.readers import readers_of
from loopfix.proof.sharing import entry_of
from loopfix.specs.generated import names_in
from loopfix.specs.names import may_be_keras3, under

_KERAS_OWN = ("weight", "keras_variable")
_KERAS_PLAIN = under("keras.", "Layer Model layers.Layer layers.AbstractRNNCell")
# What a plain owner may take from its base class, define anew or set. Any other use of the base
# may build it, freeze it, save it or go through its parts.
_PLAIN_NAMES = under(
    "",
    """__init__ __call__ __class__ call train_step test_step predict_step add_weight compile fit
    evaluate predict train_on_batch summary count_params variables weights trainable_variables
    trainable_weights non_trainable_variables non_trainable_weights get_weights state_size
    output_size""",
)


def check(
    matcher: Matcher, claim: Claim, old: Term, was: VariableMade, now: VariableMade
) -> Iterator[Verdict]:
    assert was.ctx.traced
    user = was.ctx.receiver_before(was.ctx.traced.born)
    family = _family(user) if user else ""
    holders = holders_of(matcher.after, now.value)
    is_bare = isinstance(now.value, Variable) and now.maker.kind not in _KERAS_OWN and not now.owner
    if family == "keras" and is_bare:
        yield Verdict("Keras 3 does not train or save a plain `tf.Variable`")
    is_sublayer = now.maker.kind == "layer" or was.owner_since(was.ctx.traced.born)
    is_numbered = is_sublayer and "name" not in now.args.keywords
    is_renamed = is_numbered or was.ctx.name_scopes != now.ctx.name_scopes
    if is_renamed and Shared.NAMES in matcher.before.reads:
        yield Verdict("names would change, and the program looks at names")
    if family == "module" and _is_of_keras3(now, claim) and _may_list(matcher, was):
        yield Verdict(
            "a `tf.Module` does not list the weights of a Keras 3 layer, so none is trained"
        )
    entry = entry_of(was.ctx)
    is_compiled_call = entry and entry.function and entry.function.decorated is not entry.function
    if family == "keras" and is_sublayer and not claim.dialect.keras2 and is_compiled_call:
        yield Verdict("Keras 3 would first build it within the trace, and `fit` would not train it")
    if family in ("", "none") and gradients.is_left_out(matcher.before, was):
        yield Verdict("no gradient is asked for it, though it is made to be trained")
    if not holders and now.maker.kind != "weight":
        if family in ("keras", "module") or was.ctx.traced.kind == "keras":
            yield Verdict("no model would own it, and so none would train or save it")
        elif Shared.OWNERS in matcher.before.reads:
            yield Verdict("no object would own it, so an export would not find it")
    if user:
        yield from _plain_owners(matcher.before, user, was, is_sublayer=bool(is_sublayer))
        if family == "keras" and now.symbol and not _is_of_same_keras(user, now.symbol, claim):
            yield Verdict("its owner is of another Keras, which would not track it")
    if holders or now.maker.kind == "weight":
        yield from listings.check(matcher.before, old, was)
    yield from gradients.check_readers(matcher.before, old)
    if Shared.OPS in matcher.before.reads or ".as_graph_def" in matcher.before.by_head:
        yield Verdict("a graph that is copied or exported would lack its value")
    yield from _only_computed_with(matcher.before, old, was)
    if any(use.how is How.KEPT and use.ctx.traced for use in matcher.after.uses.get(now.value, ())):
        yield Verdict("the function would still store it, in place of what may be another variable")
    is_called = any(use.how is How.CALLED for use in matcher.before.uses.get(was.value, ()))
    yield from weights.check_depth(was)
    is_late = _is_after_first_trace(matcher.before, was)
    if now.maker.kind == "layer" and (is_late or (not is_called and not was.owner)):
        yield Verdict("a later trace may be the first to call it, and may not make its weights")


def check_guard(log: Log, now: VariableMade) -> Iterator[Verdict]:
    """One that stays in its traced function, behind a guard, must be made in the first trace."""
    traced = now.ctx.traced
    assert traced
    owners = (call.receiver for call in now.ctx.activation.chain())
    if any(_family(e) not in ("none", "module") for e in owners if isinstance(e, Instance)):
        yield Verdict("Keras may refuse what is made after `build`, or may not train it")
    elif _is_after_first_trace(log, now) or now.ctx.conditions_since(traced.ctx):
        yield Verdict("a later trace may be the first to reach it, and may not make variables")


def _is_after_first_trace(log: Log, event: VariableMade) -> bool:
    """Whether its function is traced, with other arguments, before any trace reaches it."""
    traced = event.ctx.traced
    reaching = (each.ctx.traced for each in log.variables.values() if each.site == event.site)
    first = min((each.born for each in reaching if each), default=0)
    others = {step.ctx.traced for step in log.effects if step.ctx and step.ctx.traced}
    return any(traced and e.wrapper is traced.wrapper and e.born < first for e in others)


def _only_computed_with(log: Log, old: Term, was: VariableMade) -> Iterator[Verdict]:
    """A function that hands a new variable on is there to make one for each call."""
    steps = [reader.step for reader in readers_of(log, old)]
    is_kept = any(use.how is How.KEPT for use in log.uses.get(was.value, ()))
    is_used = any(step.ctx and step.ctx.traced is was.ctx.traced for step in steps)
    if any(step.head == "result" and step.ctx and not step.ctx.frame for step in steps):
        yield Verdict("the function returns it, and a caller may expect a new variable each time")
    elif is_kept and not is_used and not was.owner and isinstance(was.value, Variable):
        yield Verdict("the function only stores it, and so may be meant to start it afresh")


def _is_of_same_keras(owner: Instance, maker: Symbol, claim: Claim) -> bool:
    bases = (base for base in owner.cls.lineage() if isinstance(base, Symbol))
    paths = [each.path for each in (maker, *bases) if each.name.startswith("keras")]
    return claim.dialect.keras2 or len(set(map(may_be_keras3, paths))) == 1


def _family(owner: Instance) -> str:
    """Which of the ways to track variables it has; "other" if it is not known to be a plain one."""
    bases = set(owner.cls.foreign_bases())
    if not bases:
        return "none"
    return "module" if bases == {"tf.Module"} else "keras" if bases <= _KERAS_PLAIN else "other"


def is_tracked(log: Log, event: VariableMade) -> bool:
    """Whether an object holds it whose base class may list and save it."""
    return any(_family(holder) != "none" for holder in holders_of(log, event.value))


def holders_of(log: Log, value: Value) -> list[Instance]:
    kept = (use.holder for use in log.uses.get(value, ()) if use.how is How.KEPT)
    return [holder for holder in kept if isinstance(holder, Instance)]


def _plain_owners(
    log: Log, user: Instance, was: VariableMade, *, is_sublayer: bool
) -> Iterator[Verdict]:
    """The object that gets the variable, and each that calls or holds it, must hand it up."""
    receivers = [call.receiver for call in was.ctx.activation.chain() if call.function]
    owners = list(dict.fromkeys([user, *(e for e in receivers if isinstance(e, Instance))]))
    for owner in owners:
        owners += [each for each in dict.fromkeys(holders_of(log, owner)) if each not in owners]
    families = list(map(_family, owners))
    if "other" in families:
        yield Verdict("a base class decides whether it is trained and saved")
    # An object that tracks nothing may stand around those that do, but not between them.
    tracking = list(takewhile(families[0].__eq__, families))
    is_mixed = set(families[len(tracking) :]) - {"none"}
    if is_mixed or (families[0] != "keras" and was.ctx.traced and was.ctx.traced.kind == "keras"):
        yield Verdict("the model around its owner would not track it, and so would not train it")
    callers = [e for e in dict.fromkeys(receivers) if isinstance(e, Instance) and e is not user]
    if any(_family(each) == "keras" and not _tracks(each, user, set()) for each in callers):
        yield Verdict("a layer calls its owner but does not hold it, and so would not train it")
    for owner in owners:
        if name := _special_name(log, owner, is_sublayer=is_sublayer):
            how = f"has its weights read {name}" if " " in name else f"uses `{name}`"
            yield Verdict(f"`{owner.cls.name}` {how}, which may freeze, miss or reorder it")
        for use in log.uses.get(owner, ()):
            if use.how is How.HANDED_OVER and not use.ctx.assumed:
                yield Verdict(f"{named(use.site)} may save, load or go through its owner's parts")


def _tracks(outer: Instance | Handle, inner: Instance, seen: set[Value]) -> bool:
    """Whether Keras gets from one layer to another, through attributes, lists and wrappers."""
    seen.add(outer)
    held = [*outer.slots.values(), *(outer.parts if isinstance(outer, Handle) else ())]
    parts = leaves_held(held)
    objects = (each for each in parts if isinstance(each, (Instance, Handle)))
    layers = (e for e in objects if isinstance(e, Instance) or e.kind == "layer")
    return inner in parts or any(e not in seen and _tracks(e, inner, seen) for e in layers)


def _special_name(log: Log, owner: Instance, *, is_sublayer: bool) -> str:
    """A part of its base class, or a look into it, that no plain owner needs."""
    looks = [use for use in log.uses.get(owner, ()) if use.how is How.INSPECTED and use.detail]
    names = {use.detail.head for use in looks if use.detail and not use.ctx.assumed}
    # What `__init__` lists, it lists before the new variable is there.
    early = {
        use.detail.head
        for use in looks
        if use.detail and use.ctx.is_in_initializer_of(owner) and use.detail.head != "add_weight"
    }
    if _family(owner) == "keras":
        classes = (each for each in owner.cls.lineage() if isinstance(each, Class))
        own = {*owner.slots, *(name for each in classes for name in each.slots)} - {"built"}
        # Its own `build` puts off that of a sublayer, but a weight is there from the start.
        own -= {"get_config", *(() if is_sublayer else ("build", "compute_output_shape"))}
        names |= names_in("layer_attributes") & own
        names |= {"trainable"} if owner.term and "option trainable" in owner.term.parts else set()
    return min((names - _PLAIN_NAMES) | early, default="")


def _is_of_keras3(event: VariableMade, claim: Claim) -> bool:
    is_layer = event.maker.kind in ("layer", *_KERAS_OWN)
    return (
        is_layer
        and not claim.dialect.keras2
        and (not event.symbol or may_be_keras3(event.symbol.path))
    )


def _may_list(matcher: Matcher, event: VariableMade) -> bool:
    """Whether the program may ask a module for its variables."""
    uses = (use for each in matcher.before.uses.values() for use in each)
    asks = any(use.detail and use.detail.head.endswith("variables") for use in uses)
    return asks or event.ctx.assumed or Shared.OWNERS in matcher.before.reads
