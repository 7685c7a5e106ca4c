"""LF301: a tape that gives only one gradient is asked for several."""

from __future__ import annotations

from collections.abc import Iterator

from loopfix.checks.reporting import Reporter, grouped
from loopfix.core.sites import Site
from loopfix.facts.gradient_events import TapeUsed
from loopfix.facts.queries import const_of
from loopfix.facts.repairs import MissingOption, Visit
from loopfix.facts.values import Const


def plain_tapes(reporter: Reporter) -> Iterator[tuple[list[TapeUsed], list[TapeUsed]]]:
    """For each tape that records one block: all its uses, and the gradients that it must give."""
    for uses in grouped(reporter.events(TapeUsed), lambda each: each.tape):
        methods = [each.method for each in uses]
        if methods[0] == "enter" and methods.count("enter") == 1 and "reset" not in methods:
            yield uses, [each for each in uses if each.args and not each.ctx.is_under("try")]


def is_in_loop(entered: TapeUsed) -> bool:
    """A traced function is there to be called again and again."""
    ctx = entered.ctx
    return bool(ctx.loops or ctx.frame or (ctx.traced and ctx.traced.certain))


def check(reporter: Reporter) -> None:
    for (entered, *_), asks in plain_tapes(reporter):
        tape = entered.tape
        is_persistent = const_of(tape.option("persistent") or Const(False), True)
        if not tape.args or tape.args.positional or is_persistent:
            continue
        for asked in asks:
            _check_passes(reporter, entered, asked)
        sure = [each for each in asks if each.ctx.conditions == entered.ctx.conditions]
        sure = [each for each in sure if each.ctx.regions() == entered.ctx.regions()]
        sure = [each for each in sure if each.ctx.loops == entered.ctx.loops]
        if len(sure) > 1 and is_in_loop(entered) and not sure[0].ctx.is_in("GradientTape"):
            _report(
                reporter,
                sure[1],
                "this tape has given its one gradient already",
                [(sure[0].site.head, "it is asked here first")],
                "Make the tape with `persistent=True`, or give each loss a tape of its own.",
            )


def _check_passes(reporter: Reporter, entered: TapeUsed, asked: TapeUsed) -> None:
    for loop in (each for each in asked.steady_in if each not in entered.ctx.loops):
        is_several = loop.count != 1 and (loop.count or loop.is_counted or loop.is_over_weights)
        if is_several and not loop.has_tests and not asked.ctx.conditions_since(loop.ctx):
            _report(
                reporter,
                asked,
                "each pass of the loop asks this tape, which gives only one gradient",
                [
                    (asked.tape.site, "the tape is made before the loop"),
                    (loop.site.head, "the loop"),
                ],
                "Record inside the loop, or make the tape with `persistent=True`.",
            )


def _report(
    reporter: Reporter, asked: TapeUsed, message: str, related: list[tuple[Site, str]], advice: str
) -> None:
    tape, changes = asked.tape, "the tape keeps its tensors until it is deleted"
    assert tape.args
    reporter.report(
        "LF301",
        "error",
        asked.site,
        message,
        ctx=asked.ctx,
        related=related,
        advice=advice,
        mistake=MissingOption(Visit(tape.site, tape.ctx), tape.args, "persistent", "True", changes),
    )
