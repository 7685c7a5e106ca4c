"""LF101: the parts of a `while_loop` disagree in length."""

from __future__ import annotations

from typing import NamedTuple

from loopfix.checks.reporting import Reporter
from loopfix.core.sites import Site
from loopfix.facts.events import LoopTraced
from loopfix.facts.queries import exact_items, is_none, is_tensor

# For each part: what it does with its values, and what to write.
_WORDING = {
    "cond": ("`cond` takes", "Give it one parameter for each."),
    "body": ("`body` takes", "Give it one parameter for each."),
    "return": ("the body returns", "Return one value for each, in order."),
    "shape_invariants": ("`shape_invariants` lists", "Give one shape for each."),
}


class Mismatch(NamedTuple):
    part: str
    found: str
    site: Site


def check(reporter: Reporter) -> None:
    for loop in reporter.events(LoopTraced):
        mismatch, ctx = mismatch_in(loop), loop.frame.ctx
        if not mismatch or ctx.is_under("try", "probe"):
            continue
        count = len(loop.entered)
        expected = f"{count} loop variable" + "s" * (count != 1)
        message, advice = _WORDING[mismatch.part]
        related = [(loop.frame.site.head, f"this loop has {expected}")]
        if callback := loop.callbacks.get(mismatch.part):
            related.append((callback.definition, "it is defined here"))
        reporter.report(
            "LF101",
            "error",
            mismatch.site,
            f"the loop has {expected}, but {message} {mismatch.found}",
            ctx=ctx,
            related=related,
            note="`cond` and `body` both receive all of `loop_vars`, and `body` returns them.",
            advice=advice,
        )


def mismatch_in(loop: LoopTraced) -> Mismatch | None:
    """The first part that has the wrong length for the loop variables."""
    frame, args, count = loop.frame, loop.frame.args, len(loop.entered)
    if frame.api != "tf.while_loop" or not args:
        return None
    for part in ("body", "cond"):
        callback = loop.callbacks.get(part)
        if callback and not callback.accepts(count):
            found = callback.least if count < callback.least else callback.most
            return Mismatch(part, str(found), args.where(part) or args.site)
    invariants = exact_items(args.get("shape_invariants"))
    if invariants is not None and len(invariants) != count and count > 1 and frame.mode != "eager":
        site = args.where("shape_invariants") or args.site
        return Mismatch("shape_invariants", str(len(invariants)), site)
    length = _length_returned(loop)
    # A lone loop variable may be a structure of its own, returned with or without a list.
    is_flat = count > 1 or (count == 1 and is_tensor(loop.entered[0]))
    if is_flat and length not in (None, count) and len(frame.bodies) == 1:
        returns = frame.bodies[0].returns
        site = returns[0][0] if returns else args.where("body") or args.site
        return Mismatch("return", str(length or "nothing"), site)
    return None


def _length_returned(loop: LoopTraced) -> int | None:
    if (returned := exact_items(loop.came_back)) is not None:
        return len(returned)
    return 0 if is_none(loop.came_back) else 1 if is_tensor(loop.came_back) else None
