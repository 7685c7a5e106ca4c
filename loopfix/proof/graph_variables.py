"""A mended variable of a TF1 graph is initialised, shared and trained as its author meant."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.core.sites import Site
from loopfix.facts.context import Frame, FrameMark
from loopfix.facts.conversion import type_of
from loopfix.facts.events import How, Use, VariableMade
from loopfix.facts.queries import const_of, is_none, marks_of
from loopfix.facts.shared import Shared
from loopfix.facts.terms import NAME, Log, Role, Term, computed_from
from loopfix.facts.values import NONE, Tensor
from loopfix.proof import gradients, listings, weights
from loopfix.proof.claim import Verdict, named, wrong
from loopfix.proof.graph_lists import collection_in
from loopfix.proof.graphs import is_drawn_data
from loopfix.proof.matching import Matcher
from loopfix.proof.owners import holders_of
from loopfix.proof.sharing import entry_of
from loopfix.specs.graphs import STATIC_READS, TRAINABLE
from loopfix.specs.loops import PRIMED_LOOPS
from loopfix.specs.weights import SUMS

_TRAINING = (".minimize", ".compute_gradients", ".apply_gradients", "tf.gradients")


def check(matcher: Matcher, was: VariableMade, now: VariableMade) -> Iterator[Verdict]:
    yield from _starts(now)
    if was.maker.kind == "get_variable":
        yield from _reused(matcher.before, was, now)
    elif not was.ctx.regions():
        return  # its helper makes the mended one too, but this one never failed
    else:
        yield from _made_once(matcher.before, was, now)
        yield from _owned(matcher.before, was)
    yield from _not_written(matcher.before, was)
    for use in matcher.before.uses.get(was.value, ()):
        if use.how is How.REPLACED and _adds_up(matcher.before, use):
            yield Verdict(
                f"`{use.site.brief}` may be meant to carry its new value to the next pass"
            )
    if not is_found_again(matcher.before, was):
        yield from gradients.check(matcher.before, was)
    if (_trains if was.ctx.assumed else _may_train)(matcher.before):
        yield from weights.check_depth(was)
    is_listed = any(collection_in(step) == TRAINABLE for step in matcher.before.steps)
    if was.value.term and (is_listed or _may_train(matcher.before)):
        yield from weights.check_uses(matcher.before, was.value.term, was)


def is_found_again(log: Log, event: VariableMade) -> bool:
    """Whether a `get_variable` reuses what the same line made before, as a second tower does."""
    first = log.made_at[event.site][0]
    paths = {each.ctx.variable_scope and each.ctx.variable_scope.path for each in (first, event)}
    names = {const_of(each.args.get("name")) for each in (first, event)}
    is_same = (
        len(paths) == len(names) == 1 and None not in names and first.ctx.graph is event.ctx.graph
    )
    return event.reused and first is not event and is_same


def _starts(now: VariableMade) -> Iterator[Verdict]:
    if now.ctx.traced and now.ctx.traced.kind == "dataset":
        yield Verdict("it would still be made in a dataset's function")
    if gradients.has_own_gradient(now.ctx):
        yield Verdict("a function with a gradient of its own may refuse the variable")
    if _may_be_of_frame(now):
        yield Verdict("its initial value may depend on the loop")
    if _waits(now):
        yield Verdict("its initial value would wait for the `control_dependencies` around it")
    if getattr(now.initial, "result_of", None):
        yield wrong("its initial value would still be the result of a loop")


def _reused(log: Log, was: VariableMade, now: VariableMade) -> Iterator[Verdict]:
    """A later `get_variable` checks its shape and dtype, and calls no callable."""
    reusers = [each for each in log.variables.values() if each.reused]
    if not reusers and any(_has_same_name(was, each) for each in log.variables.values()):
        yield Verdict("another `get_variable` asks for its name, and does not reuse it")
    name = (was.args.get("name") or NONE).term
    if name and any(getattr(e.value, "frame", None) for e in computed_from([name], STATIC_READS)):
        yield Verdict("its name is made from a tensor of the loop")
    shapes = {getattr(e.value, "shape", None) for e in (was, *reusers) if e.site == was.site}
    if len(shapes) > 1 and "shape" in now.args.keywords and "shape" not in was.args.keywords:
        yield Verdict("a `get_variable` that reuses it would now ask for another shape")
    is_shared = was.ctx.assumed or reusers or _is_stepped_by_python(was)
    loses_dtype = now.deferred and not was.deferred and not now.args.get("dtype")
    if loses_dtype and is_shared and getattr(was.value, "dtype", None) != "float32":
        yield Verdict("with a callable, a `get_variable` that reuses it would ask for float32")
    scope = was.ctx.variable_scope
    for option in sorted(scope.getter_reads) if scope else ():
        if now.args.get(option) and not was.args.get(option):
            yield Verdict(f"its scope's custom getter would be asked for another {option}")
    if now.deferred and now.reused and any(map(is_drawn_data, _start_of(now))):
        yield Verdict("a `get_variable` that reuses it would skip a draw, and shift the later ones")


def _has_same_name(first: VariableMade, second: VariableMade) -> bool:
    if first is second or second.maker.kind != "get_variable" or first.ctx.assumed:
        return False
    names = [const_of(each.args.get("name")) for each in (first, second)]
    scopes = {each.ctx.variable_scope for each in (first, second)}
    is_one_graph = first.ctx.graph is second.ctx.graph and first.ctx.loops == second.ctx.loops
    return names[0] is not None and names[0] == names[1] and len(scopes) == 1 and is_one_graph


def _made_once(log: Log, was: VariableMade, now: VariableMade) -> Iterator[Verdict]:
    scope = was.ctx.variable_scope
    if scope and const_of(scope.state.slots["reuse"]) is True:
        yield Verdict("its scope is meant to reuse variables, which only `get_variable` does")
    elif scope and not is_none(scope.state.slots["reuse"]) and _has_namesake(log, was):
        yield Verdict("its scope may be meant to reuse a variable, which only `get_variable` does")
    if _is_stepped_by_python(was):
        yield Verdict("each call of its cell or layer would make a variable of its own")
    if any(_is_twin(log, was, other) for other in log.made_at.get(was.site, ())):
        is_primed = bool(now.ctx.frame and now.ctx.frame.api in PRIMED_LOOPS)
        risk = "this code runs more than once, and each time it makes a variable"
        yield Verdict(risk, is_wrong=is_primed)


def _adds_up(log: Log, rebinding: Use) -> bool:
    """Whether the line adds something that changes from pass to pass."""
    frame, line = rebinding.ctx.frame, rebinding.site.place.line
    ops = (step.value for step in log.steps if isinstance(step.value, Tensor))
    sums = (op for op in ops if frame and op.frame is frame and op.op in (*SUMS, "Subtract"))
    return any(frame and frame.varies in op.marks and op.site.place.line == line for op in sums)


def _has_namesake(log: Log, was: VariableMade) -> bool:
    name = const_of(was.args.get("name"))
    others = (each for each in log.variables.values() if each is not was)
    return name is not None and any(const_of(each.args.get("name")) == name for each in others)


def _not_written(log: Log, was: VariableMade) -> Iterator[Verdict]:
    """Only its author knows whether a write was meant to last."""
    frames = set(was.ctx.frames())
    for use in log.uses.get(was.value, ()):
        restarts = use.detail is not None and use.detail.head == "initializer"
        may_write = restarts or use.how in (How.WRITTEN, How.HANDED_OVER)
        if may_write and frames & set(use.ctx.frames()):
            verb = "writes" if use.how is How.WRITTEN else "may write"
            yield Verdict(f"{named(use.site)} {verb} to it, and it will not start afresh")
    unseen = (e for e in log.effects if e.role is Role.OPAQUE and e.ctx and e.ctx.frame in frames)
    for step in unseen:
        if step.site and step.site.head.brief.endswith(("minimize", "apply_gradients")):
            yield Verdict(f"{named(step.site)} may write to it, and it will not start afresh")
    for step in log.actions:
        is_update = step.ctx and frames & set(step.ctx.frames())
        if is_update and any(_is_found(log, e) for e in computed_from([step])):
            yield Verdict(f"{named(step.site)} may write to it, and it will not start afresh")


def _owned(log: Log, was: VariableMade) -> Iterator[Verdict]:
    """Only the graph lists a plain variable, so no object may be asked for it."""
    if was.ctx.receiver_before(was.args.started):
        if listing := listings.first_used(log):
            yield Verdict(f"{named(listing.site)} would not list it")
        elif was.ctx.traced and was.ctx.traced.kind == "keras":
            yield Verdict("no model would own it, and so none would train or save it")


def _trains(log: Log) -> bool:
    return any(head in log.by_head for head in _TRAINING)


def _may_train(log: Log) -> bool:
    """So may a library call that has no record, or one that adds to the collections."""
    callees = (step.parts.get("callee", step).thing for step in log.script_calls)
    is_unknown = any(each.head.startswith(NAME) for each in callees)
    return _trains(log) or is_unknown or Shared.COLLECTIONS in log.writes


def _is_found(log: Log, term: Term) -> bool:
    """Whether it is looked up, by a name or in a collection, and so may be any variable."""
    if event := log.variables.get(term):
        return event.reused
    return term.role is not Role.ACTION and Shared.COLLECTIONS in term.reads


def _is_twin(log: Log, first: VariableMade, second: VariableMade) -> bool:
    """Whether two come from one line of a cell, whose weights are meant to serve every call."""
    if first is second or _are_ordered_apart(first, second):
        return False
    scope = second.ctx.variable_scope
    if scope and not is_none(scope.state.slots["reuse"]):
        return True
    frame = first.ctx.frame
    if frame and frame.api in PRIMED_LOOPS and second.ctx.frame is frame.ctx.frame:
        return True
    if frame and (arm := second.ctx.frame) and not frame.is_loop and _are_arms(frame, arm):
        return True
    owners = {each.ctx.receiver_before(each.args.started) for each in (first, second)}
    # A model may be built twice, to train and to test. Two random ones would not even start alike.
    is_random = any(each.role is Role.DRAW for each in _start_of(first))
    loops = {each.ctx.route(each.site) for each in (frame, second.ctx.frame) if each}
    trains = _may_train(log) if len(loops) > 1 and not first.ctx.assumed else _trains(log)
    is_set = ".load" in log.by_head or any(
        e.how is How.WRITTEN for v in (first, second) for e in log.uses.get(v.value, ())
    )
    if (trains or is_set or is_random) and len(owners) == 1:
        return True
    holders = holders_of(log, first.value)
    if holders and holders == holders_of(log, second.value):
        return True
    one, other = entry_of(first.ctx), entry_of(second.ctx)
    is_layer = one and one.function and one.function.owner
    return bool(is_layer and one and other and one is not other and one.receiver is other.receiver)


def _are_ordered_apart(first: VariableMade, second: VariableMade) -> bool:
    """Whether two lines ask a helper for variables that differ in name or shape."""
    names = [const_of(each.args.get("name")) for each in (first, second)]
    one, other = (type_of(each.value).shape for each in (first, second))
    differ = None not in names and names[0] != names[1]
    if one is not None and other is not None:
        sizes = (pair for pair in zip(one, other, strict=False) if all((e or 0) > 0 for e in pair))
        differ |= len(one) != len(other) or any(a != b for a, b in sizes)
    return differ and _ordered_at(first) != _ordered_at(second)


def _ordered_at(event: VariableMade) -> Site:
    """The call of a helper such as `weight_variable(shape)`, which only makes what it is told."""
    site = event.site
    for call in event.ctx.activation.chain():
        is_told = call.function and not call.function.owner and call.function.signature.positional
        if not is_told or not call.site or call.result is not event.value:
            break
        site = call.site
    return site


def _are_arms(first: Frame, second: Frame) -> bool:
    """Whether they belong to one call of a branch, of which only one arm runs."""
    return first.args is not None and first.args is second.args


def _start_of(event: VariableMade) -> Iterator[Term]:
    """All that its initial value is computed from."""
    return computed_from([event.initial.term] if event.initial and event.initial.term else [])


def _may_be_of_frame(event: VariableMade) -> bool:
    """Whether a tensor that a frame computed, or unseen code in one, has a part in the start."""
    if not event.initial or not event.initial.term:
        return False
    marks = marks_of(event.initial)
    if any(isinstance(mark, FrameMark) and mark.kind == "maybe" for mark in marks):
        return True
    return any(
        (term.role is Role.OPAQUE or type(term.value) is Tensor)
        and term.ctx
        and term.ctx.frame
        and not term.ctx.lifted
        for term in computed_from([event.initial.term], up_to=STATIC_READS)
    )


def _waits(event: VariableMade) -> bool:
    """The variable itself is made free of them, but not the ops that give it its start."""
    ops = (term.ctx for term in _start_of(event) if type(term.value) is Tensor)
    return any(ctx and ctx.is_in("control_dependencies") and not ctx.lifted for ctx in ops)


def _is_stepped_by_python(event: VariableMade) -> bool:
    """Whether it lies in a branch of a cell or layer, which may be called once for each step."""
    entry = entry_of(event.ctx)
    return bool(entry and entry.function and entry.function.owner) and not event.ctx.loop_frames()
