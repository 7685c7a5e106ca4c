"""LF107, of a loop's rows: an RNN's input that lacks an axis, and results that do not stack."""

from __future__ import annotations

from loopfix.checks.contract import inside, is_checked
from loopfix.checks.loop_functions import signature_wanted
from loopfix.checks.reporting import Reporter, chain
from loopfix.checks.words import shape_text
from loopfix.facts.conversion import type_of
from loopfix.facts.dtypes import differ
from loopfix.facts.events import LoopInput, Mapped, StepReturned
from loopfix.facts.graph import ancestors, walk
from loopfix.facts.keras_events import OtherBatch
from loopfix.facts.queries import const_of, exact_items, is_tensor, leaves, tensors_in
from loopfix.facts.types import DYNAMIC, Shape, is_fixed
from loopfix.facts.values import Tensor, Value
from loopfix.specs import lookup, masks
from loopfix.specs.infer import basic


def check(reporter: Reporter) -> None:
    for event in reporter.events(LoopInput):
        value = event.value
        if not event.is_sequence or not isinstance(value, Tensor) or not is_tensor(value):
            continue
        if value.shape is not None and len(value.shape) < 3 and not event.ctx.is_under("try"):
            reporter.report(
                "LF107",
                "error",
                event.site,
                f"an RNN needs batch, time and feature axes, and gets {shape_text(value.shape)}",
                ctx=event.ctx,
                related=[(value.site, "its input is made here")],
                advice="For one number a step, add the last axis with `tf.expand_dims(x, -1)`.",
            )
    for other in reporter.events(OtherBatch):
        if other.ctx.is_under("try"):
            continue
        reporter.report(
            "LF107",
            "error",
            other.site,
            f"a stateful RNN keeps a state of {other.rows} rows, and not every batch has as many",
            ctx=other.ctx,
            related=[(other.layer, "it is built for that size here")],
            advice=f"Give it batches of {other.rows}, and drop the remainder of the data.",
        )
    for step in reporter.events(StepReturned):
        is_sound = is_checked(step.frame) and not reporter.has_broken(step.frame)
        if is_sound and step.frame.api == "keras.ops.scan":
            _check_outputs(reporter, step)
    for mapped in reporter.events(Mapped):
        if is_checked(mapped.frame) and all(map(is_tensor, _leaves(mapped.expected))):
            _check_lengths(reporter, mapped)


def _check_lengths(reporter: Reporter, mapped: Mapped) -> None:
    results = list(tensors_in(mapped.result))
    is_several = _has_several_rows(mapped)
    uneven = [e for e in results if _is_sized_by_element(e) or (is_several and _is_filtered(e))]
    unknown = [each for each in results if each.shape is None and mapped.is_uneven and not uneven]
    ragged = [*uneven, *unknown, *(each for each in results if _is_open(each.shape or ()))]
    places = [(each.site, each.ctx, "this result its") for each in uneven]
    if mapped.is_uneven and not uneven:  # the error does not say which result it is
        places = [(mapped.site, mapped.ctx, "a result its")]
    for site, ctx, what in places:
        reporter.report(
            "LF107",
            "error",
            site,
            f"each element gives {what} own length, and the map must stack them",
            ctx=ctx,
            related=[*chain(inside(mapped.frame)), *((e.site, "this may vary") for e in ragged)],
            advice="Pad the results to one length, or give a `tf.RaggedTensorSpec` as "
            "`fn_output_signature`.",
            mistake=signature_wanted(reporter, mapped, ragged),
        )


def _has_several_rows(mapped: Mapped) -> bool:
    """A lone result always stacks, and a model is often served with a batch of one."""
    args = mapped.frame.args
    given = filter(None, map(args.get, ("elems", "xs"))) if args else ()
    rows = ((type_of(each).shape or (None,))[0] for nest in given for each in leaves(nest))
    return 1 not in rows


def _is_open(shape: Shape) -> bool:
    return bool(shape) and not is_fixed(shape[0])


def _check_outputs(reporter: Reporter, step: StepReturned) -> None:
    """On TensorFlow, Keras's `scan` collects the outputs in arrays that it makes for the state."""
    pair = exact_items(step.result) or ()
    states = _leaves(step.frame.carried[0]) if step.frame.carried and len(pair) == 2 else []
    for state, output in zip(states, _leaves(pair[1]) if states else (), strict=False):
        if not is_tensor(state) or not is_tensor(output):
            return
        (old_dtype, old), (new_dtype, new) = type_of(state), type_of(output)
        if differ(old_dtype, new_dtype):
            code, before, after = "LF108", f"dtype {old_dtype}", f"dtype {new_dtype}"
        elif old is not None and new is not None and _are_other_shapes(old, new):
            code, before, after = "LF107", shape_text(old), shape_text(new)
        else:
            continue
        reporter.report(
            code,
            "error",
            step.site,
            f"the output has {after}, but `scan` needs it like the state, which has {before}",
            ctx=step.ctx,
            related=chain(inside(step.frame)),
            note="On TensorFlow, `keras.ops.scan` collects outputs in the form of its state.",
            advice="Output the state, and compute from the stacked states after the scan.",
        )


def _are_other_shapes(first: Shape, second: Shape) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) != len(second) or any(a and b and min(a, b) > 0 and a != b for a, b in pairs)


def _leaves(value: Value) -> list[Value]:
    return (
        [leaf for each in items for leaf in _leaves(each)]
        if (items := exact_items(value))
        else [value]
    )


def _is_filtered(result: Tensor) -> bool:
    """Whether it keeps those rows of an element that pass a threshold which ranks nothing."""
    while len(result.inputs) == 1 and _keeps_rows(result):
        result = result.inputs[0]
    if result.op not in ("slice", "boolean_mask") or len(result.inputs) != 2 or not result.frame:
        return False
    values, mask = result.inputs
    if "Than" not in mask.op or not mask.inputs or result.frame.varies not in mask.marks:
        return False
    born = result.frame.born
    sources = walk(
        mask, lambda each: each.inputs if each.born > born and each is not values else ()
    )
    is_plain = all(
        each.op in masks.UNRANKED for each in sources if each.born > born and each is not values
    )
    maker = _maker_of(mask.inputs[0])
    is_measured = values in sources and "int" not in (mask.inputs[0].dtype or "")
    # Above zero, a distance or an indicator only says that an item is there, as in every row.
    tests_presence = maker in masks.UNSIGNED and any(
        const_of(each) == 0 for each in mask.must_agree
    )
    is_patterned = any(each.op in masks.PATTERNS for each in ancestors(mask, since=0))
    is_uneven = (is_measured or maker in masks.SCORES) and not (tests_presence or is_patterned)
    return is_plain and is_uneven and _is_open(result.shape or (None,))


def _keeps_rows(op: Tensor) -> bool:
    spec = lookup.spec_of(op.call)
    return bool(spec and (spec.elementwise or spec.infer is basic.clipped))


def _maker_of(value: Value) -> str:
    """The op that made what is mapped over."""
    while isinstance(value, Tensor) and value.op in ("element", "argument") and value.link:
        value = value.link[0]
    return value.op if isinstance(value, Tensor) else ""


def _is_sized_by_element(result: Tensor) -> bool:
    if result.op == "range" and result.args and len(result.args.values()) == 1:
        size: Value | None = result.args.first()
    elif result.op == "slice" and result.shape and result.shape[0] == DYNAMIC:
        size = result.inputs[1] if len(result.inputs) == 2 else None
    else:
        return False
    if not isinstance(size, Tensor) or size.op != "element" or size.frame is not result.frame:
        return False
    sizes = size.link[0] if size.link else None
    while isinstance(sizes, Tensor) and sizes.op == "argument" and sizes.link:
        sizes = sizes.link[0]
    # Lengths that come from outside may all be the same, as in a bucket.
    args = sizes.args if isinstance(sizes, Tensor) and sizes.op == "constant" else None
    return len(set(map(const_of, exact_items(args.first()) or () if args else ()))) > 1
