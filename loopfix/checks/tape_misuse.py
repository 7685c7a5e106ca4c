"""LF301 and LF302: a tape that a loop asks again and again, or that misses the loop's tensor."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter, chain, grouped
from loopfix.facts.events import TapeUsed
from loopfix.facts.queries import const_of, is_plain, leaves
from loopfix.facts.repairs import MissingOption, Unwatched, Visit
from loopfix.facts.values import UNKNOWN, Const, Tensor, Variable
from loopfix.specs.gradients import SMOOTH

_NEW_TENSORS = SMOOTH - {"cast", "add_n"}  # those two may hand back what they are given


def check(reporter: Reporter) -> None:
    for uses in grouped(reporter.events(TapeUsed), lambda each: each.tape):
        methods = [each.method for each in uses]
        if methods[0] != "enter" or methods.count("enter") > 1 or "reset" in methods:
            continue
        for asked in (each for each in uses if each.args and not each.ctx.is_under("try")):
            _check_passes(reporter, uses[0], asked)
            if "watch" not in methods:
                _check_source(reporter, uses[0], asked)
            else:
                _check_watched(reporter, uses, asked)


def _check_passes(reporter: Reporter, entered: TapeUsed, asked: TapeUsed) -> None:
    tape = asked.tape
    if (
        not tape.args
        or const_of(tape.option("persistent") or Const(False), True)
        or tape.args.positional
    ):
        return
    for loop in (each for each in asked.steady_in if each not in entered.ctx.loops):
        if loop.count != 1 and not loop.has_tests and not asked.ctx.conditions_since(loop.ctx):
            changes = "the tape keeps its tensors until it is deleted"
            reporter.report(
                "LF301",
                "error",
                asked.site,
                "each pass of the loop asks this tape, which gives only one gradient",
                ctx=asked.ctx,
                related=[
                    (tape.site, "the tape is made before the loop"),
                    (loop.site.head, "the loop"),
                ],
                advice="Record inside the loop, or make the tape with `persistent=True`.",
                mistake=MissingOption(
                    Visit(tape.site, tape.ctx), tape.args, "persistent", "True", changes
                ),
            )


def _check_watched(reporter: Reporter, uses: list[TapeUsed], asked: TapeUsed) -> None:
    """A loop moves a tensor on, and each pass's tape watches the one that it started from."""
    assert asked.args
    source, written = asked.args.get("sources"), asked.args.where("sources")
    tape, watches = asked.tape, [each for each in uses if each.method == "watch"]
    watched = [leaf for each in watches for leaf in leaves(each.watched or UNKNOWN)]
    if not source or not written or len(watched) != 1 or isinstance(source, Variable):
        return
    is_left_behind = source is watched[0] and any(
        loop in asked.moves_on_in and loop.count != 1
        for loop in watches[0].steady_in
        if loop in tape.ctx.loops
    )
    is_other = (
        type(source) is Tensor
        and source.op in _NEW_TENSORS
        and getattr(watched[0], "born", tape.born) < source.born < tape.born
    )
    if is_left_behind or (is_other and (tape.ctx.loops or tape.ctx.frame)):
        reporter.report(
            "LF302",
            "warning",
            asked.site,
            f"`{written.brief}` moves on in the loop, and the tape watches only where it began",
            ctx=asked.ctx,
            label="gives None",
            related=[(watches[0].site, "this watches another tensor")],
            advice=f"Begin its block with `watch({written.brief})`.",
            mistake=Unwatched(uses[0].site, written),
        )


def _check_source(reporter: Reporter, entered: TapeUsed, asked: TapeUsed) -> None:
    assert asked.args
    source, written = asked.args.get("sources"), asked.args.where("sources")
    if not isinstance(source, Tensor) or source.op != "loop_var" or source.kind != "tensor":
        return
    start = source.origin or UNKNOWN
    # With a variable, or a tape from outside the loop, there may be a record after all.
    is_own = source.frame is entered.ctx.frame is asked.tape.ctx.frame
    if written and is_own and (type(start) is Tensor or is_plain(start)):
        reporter.report(
            "LF302",
            "warning",
            asked.site,
            f"`{written.brief}` is a tensor of the loop, which the tape does not watch",
            ctx=asked.ctx,
            label="gives None",
            related=[*chain(asked.ctx), (entered.site, "the tape records here")],
            note="A tape watches only variables by itself.",
            advice=f"Begin its block with `watch({written.brief})`.",
            mistake=Unwatched(entered.site, written),
        )
