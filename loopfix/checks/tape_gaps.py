"""LF302: a loop's tape has no record of the source or of the loss that it is asked about."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain
from loopfix.checks.tape_misuse import is_in_loop, plain_tapes
from loopfix.core.sites import Site
from loopfix.facts.gradient_events import TapeUsed
from loopfix.facts.queries import is_plain, leaves
from loopfix.facts.repairs import ReplacedVariable, Unrecorded, Unwatched
from loopfix.facts.values import UNKNOWN, Tensor, Value, Variable
from loopfix.specs.gradients import SMOOTH

# These never hand back what they are given, which might be a variable or a watched tensor.
_NEW_TENSORS = (SMOOTH - {"cast", "add_n"}) | {"fill", "zeros", "ones", "normal", "uniform"}


def check(reporter: Reporter) -> None:
    replaced = set[Site]()  # a later pass finds such a source unwatched, which is no second mistake
    for uses, asks in plain_tapes(reporter):
        entered, watches = uses[0], [each for each in uses if each.method == "watch"]
        for asked in asks if is_in_loop(entered) else ():
            assert asked.args
            _check_target(reporter, entered, asked)
            if _check_replaced(reporter, entered, asked, bool(watches)):
                replaced.add(asked.site)
            if asked.site in replaced:
                continue
            source, written = asked.args.get("sources"), asked.args.where("sources")
            if source and written and _is_unwatched(source, written, asked, watches):
                _report_unwatched(reporter, entered, asked, written, watches)


def _is_new(value: Value | None) -> bool:
    return type(value) is Tensor and value.op in _NEW_TENSORS


def _is_unwatched(source: Value, written: Site, asked: TapeUsed, watches: list[TapeUsed]) -> bool:
    tape = asked.tape
    watched = [leaf for each in watches for leaf in leaves(each.watched or UNKNOWN)]
    if type(source) is not Tensor or len(watched) > 1:
        return False
    if watched and source is watched[0]:  # which holds for the first pass only
        loops = (each for each in watches[0].steady_in if each in tape.ctx.loops)
        return any((loop, written.brief) in asked.stepped and loop.count != 1 for loop in loops)
    if source.op == "loop_var" and source.kind == "tensor":
        # With a variable, or a tape from outside the loop, there may be a record after all.
        start = source.origin or UNKNOWN
        is_own = source.frame is asked.ctx.frame is tape.ctx.frame
        return not watches and is_own and (type(start) is Tensor or is_plain(start))
    is_other = all(getattr(each, "born", tape.born) < source.born for each in watched)
    return _is_new(source) and source.born < tape.born and is_other


def _report_unwatched(
    reporter: Reporter, entered: TapeUsed, asked: TapeUsed, written: Site, watches: list[TapeUsed]
) -> None:
    reporter.report(
        "LF302",
        "warning",
        asked.site,
        f"`{written.brief}` is a tensor of the loop, which the tape does not watch",
        ctx=asked.ctx,
        label="gives None",
        related=[
            *chain(asked.ctx),
            (entered.site, "the tape records here"),
            *((each.site, "this watches only where it began") for each in watches),
        ],
        note="A tape watches only variables by itself.",
        advice=f"Begin its block with `watch({written.brief})`.",
        mistake=Unwatched(entered.site, written),
    )


def _check_target(reporter: Reporter, entered: TapeUsed, asked: TapeUsed) -> None:
    assert asked.args
    target = asked.args.get("target")
    if not isinstance(target, Tensor) or not _is_new(target) or target.born < asked.tape.born:
        return
    if entered.ctx.activation.yields:  # its block is still open where the items are used
        return
    blocks = target.ctx.blocks  # one `with` may open several tapes
    is_late = blocks == entered.ctx.blocks[: len(blocks)] and target.frame is entered.ctx.frame
    if is_late and target.ctx.traced is entered.ctx.traced and not target.ctx.is_in("GradientTape"):
        reporter.report(
            "LF302",
            "warning",
            target.site,
            "this is computed outside the tape's block, so the tape has no record of it",
            ctx=asked.ctx,
            related=[(entered.site, "the tape records here"), (asked.site.head, "this gives None")],
            advice="Compute all of the loss inside the `with` block.",
            mistake=Unrecorded(entered.site, target.site),
        )


def _check_replaced(reporter: Reporter, entered: TapeUsed, asked: TapeUsed, watches: bool) -> bool:
    """`w = w - step` leaves a plain tensor where the next pass's tape needs the variable."""
    is_found = False
    for (loop, name), (site, value) in asked.stepped.items():
        is_repeated = loop in entered.ctx.loops and loop.count != 1
        if isinstance(value, Variable) and is_repeated and not watches and asked.mode == "eager":
            is_found = True
            reporter.report(
                "LF302",
                "warning",
                site,
                f"this replaces the variable `{name}` with a tensor, which no tape watches",
                ctx=asked.ctx,
                related=[(asked.site.head, "on the next pass this gives None")],
                advice=f"Update it in place, with `{name}.assign(...)` or `assign_sub`.",
                mistake=ReplacedVariable(loop.site, name),
            )
    return is_found
