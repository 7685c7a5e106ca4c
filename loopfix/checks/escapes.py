"""LF002, LF005 and LF006: a tensor of a frame is kept, and used after the frame has closed."""

from __future__ import annotations

from functools import partial

from loopfix.checks.reporting import Reporter, chain, grouped, is_traced, is_unconditional, noun
from loopfix.facts.context import Frame, FrameMark, TensorIf, Traced
from loopfix.facts.events import Escape, Store
from loopfix.facts.marks import OPAQUE, RANDOM, STATEFUL
from loopfix.facts.repairs import KeptTensor, MisplacedConstant
from loopfix.facts.values import Tensor

_UNREPEATABLE = frozenset([RANDOM, STATEFUL, OPAQUE])


def check(reporter: Reporter) -> None:
    escapes = [
        (e, e.tensor.store)
        for e in reporter.events(Escape)
        if e.tensor.store and _fails(reporter, e, e.tensor.store)
    ]
    for group in grouped(escapes, lambda pair: pair[1].site.node):
        escape, store = group[0]
        tensor = escape.tensor
        where = noun(store.region) if store.region else "loop"
        use = escape.site.head
        related = [*chain(store.ctx), (use, f"it is used here, outside the {where}")]
        report = partial(reporter.report, ctx=store.ctx, related=related)
        kept_in = store.site.subject.brief
        if store.collection:
            report(
                "LF006",
                "error",
                store.site,
                f"an op made in the {where} joins `{store.collection}`, which is used outside it",
                label=f"made in the {where}'s frame",
                note=f"Nothing outside a {where} can depend on an op inside it.",
                advice=_collection_advice(store.collection),
                raises="(?i)summar" if store.collection == "summaries" else "",
            )
        elif (
            tensor.frame is store.region
            and is_constant(tensor)
            and reporter.enabled("LF002")
            and not (_is_appended(store) or _builds_on_itself(tensor))
        ):
            report(
                "LF002",
                "error",
                store.site,
                f"`{kept_in}` holds a constant made inside the {where}, and is used outside it",
                label=f"made in the {where}'s frame",
                note=f"A tensor leaves a {where} only as one of its results.",
                advice=f"Build the value of `{kept_in}` before the {where}.",
                mistake=MisplacedConstant(tensor, store.has_fallback or where != "loop"),
            )
        else:
            report(
                "LF005",
                "error",
                store.site,
                f"`{kept_in}` keeps a tensor of the {where}, and is used outside it",
                label=f"stored while the {where} is traced",
                note=f"A tensor leaves a {where} only as one of its results.",
                advice=f"Make `{kept_in}` a `tf.TensorArray` that the loop carries and writes to."
                if _is_appended(store) and where == "loop"
                else f"Set a name in both branches, and give it to `{kept_in}` after the `if`."
                if isinstance(store.region, TensorIf)
                else f"Return the value from the {where}, and assign `{kept_in}` from its result.",
                mistake=KeptTensor(store, tensor) if tensor.frame is store.region else None,
            )


def _fails(reporter: Reporter, escape: Escape, store: Store) -> bool:
    frame = store.region
    if not frame or not is_traced(store) or escape.ctx.is_under("try", "probe"):
        return False
    if any(each.site == escape.site for each in escape.ctx.conditions):
        return False  # it is one of several values whose method is called here
    if "wrapper" in store.ctx.conditions_since((store.ctx.traced or frame).ctx):
        return False
    if isinstance(frame, Traced):
        # A later call runs the graph that has the tensor, and not the Python that reads it.
        user = escape.ctx.traced
        is_other = not user or (user.wrapper is not frame.wrapper and user.certain)
        return is_other and is_unconditional(store.ctx) and escape.mode != "graph"
    if not isinstance(frame, Frame):
        return is_unconditional(store.ctx) and escape.ctx.traced is store.ctx.traced
    # A TF1 branch's tensor may feed later ops, which run whenever that branch is taken.
    only_branches = not any(each.is_loop for each in frame.chain() if not each.is_open)
    if only_branches and frame.mode == "graph" and not reporter.trace.dialect.control_flow_v2:
        return escape.fetched
    return True


def is_constant(tensor: Tensor) -> bool:
    """Whether it has the same value on every iteration, and could be built anywhere."""
    varies = any(isinstance(mark, FrameMark) and mark.kind != "inside" for mark in tensor.marks)
    return not varies and not tensor.marks & _UNREPEATABLE and tensor.kind == "tensor"


def _builds_on_itself(tensor: Tensor) -> bool:
    """Whether it is computed from state that its frame goes on to replace."""
    frame = tensor.frame
    reads = frame.reads.items() if frame else ()
    return any(frame and slot in frame.writes and mark in tensor.marks for slot, (mark, _) in reads)


def _is_appended(store: Store) -> bool:
    return store.site.form in ("call", "update")


def _collection_advice(collection: str) -> str:
    if collection == "summaries":
        return "Return the value from the loop, and make the summary from the result."
    if "update" in collection:
        return (
            "Run the updates inside the body, under `tf.control_dependencies`, "
            "and do not gather them outside."
        )
    return f"Return the value from the loop, and add the result to `{collection}` afterwards."
