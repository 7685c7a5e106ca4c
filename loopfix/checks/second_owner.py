"""LF004: a layer or optimizer makes its variables in a function that has been traced before."""

from __future__ import annotations

from loopfix.checks.calls import follows
from loopfix.checks.reporting import Reporter, is_unconditional
from loopfix.facts.call_events import Called, FirstUsed
from loopfix.facts.queries import const_of
from loopfix.facts.values import Const, Function, Handle, Instance, Value
from loopfix.specs.generated import names_in


def check(reporter: Reporter) -> None:
    calls = list(reporter.events(Called))
    for event in reporter.events(FirstUsed):
        call = next((each for each in calls if each.traced is event.ctx.traced), None)
        if not call or not _makes_variables(event.owner) or not is_unconditional(event.ctx):
            continue
        earlier_calls = [e for e in calls[: calls.index(call)] if _is_retraced(e, call)]
        for earlier in [*earlier_calls, *[call] * _is_new_on_each_pass(event.owner, call)]:
            if follows(call.ctx, earlier.ctx):
                reporter.report(
                    "LF004",
                    "error",
                    call.site,
                    f"this call needs a new trace, in which the {event.owner.kind} makes variables",
                    ctx=call.ctx,
                    related=[
                        (call.function.site, "this keeps one set of variables for all calls"),
                        (earlier.site.head, "the function was first traced here"),
                        (event.owner.site, "this has no variables yet"),
                        (event.site.head, "it makes them here"),
                    ],
                    note="A traced function may create variables on its first call only.",
                    advice="`build` it first, or give it a `tf.function` of its own.",
                )


def _is_new_on_each_pass(owner: Handle, call: Called) -> bool:
    """One pass of a `for` stands for all, and the next gives the function another such object."""
    is_given = owner in call.keyed
    is_method = getattr(call.function.callee, "owner", None)
    wrapper = call.function.state
    if not is_given or is_method or call.has_signature or not wrapper:
        return False
    loops = (each for each in call.ctx.loops if wrapper.born < each.born < owner.born)
    return any(
        loop.is_summed_up and not call.ctx.conditions_since(loop.ctx)
        for loop in loops
        if loop.site.form == "for" and (loop.count or loop.rows) != 1
    )


def _makes_variables(owner: Handle) -> bool:
    if owner.name == "keras.optimizers.SGD":
        return bool(const_of(owner.option("momentum")))
    is_weighted = owner.name in names_in("weighted_layers") and "Normalization" not in owner.name
    return is_weighted or owner.name in names_in("optimizers")


def _is_retraced(first: Called, second: Called) -> bool:
    """Whether the second goes to the same function, and has other objects or constants."""
    function = first.function.callee
    if first.function.state is not second.function.state or first.has_signature:
        return False
    ones, others = first.keyed, second.keyed
    if isinstance(function, Function) and function.owner and ones[:1] != others[:1]:
        return False  # each object has its own copy of a method
    return any(_differ(*pair) for pair in zip(ones, others, strict=False))


def _differ(first: Value, second: Value) -> bool:
    if isinstance(first, Const) and isinstance(second, Const):
        return bool(first.value != second.value)
    return first is not second and all(isinstance(e, (Handle, Instance)) for e in (first, second))
