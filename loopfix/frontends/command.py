"""Carry out a call of the command: run, report, and choose the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib import import_module
from typing import NamedTuple, TextIO

import click

from loopfix.core.errors import LoopfixError
from loopfix.core.outcome import Outcome
from loopfix.core.paths import relative
from loopfix.frontends.output_file import refuse_to_replace, save
from loopfix.frontends.terminal import ProgressBar, emit, is_terminal, say, wants_colour
from loopfix.project.config import Configuration
from loopfix.project.discover import discover, is_excluded
from loopfix.project.session import Session
from loopfix.report.summary import statistics, summary
from loopfix.report.wording import count, location
from loopfix.source.limits import MAX_FILE_BYTES
from loopfix.source.workspace import Workspace

# Each worker holds its own syntax trees, and few projects have the work for more.
MOST_DEFAULT_JOBS = 8


class Call(NamedTuple):
    """The flags that are not settings."""

    paths: tuple[str, ...]
    apply: bool
    diff: bool
    format: str
    output_file: str | None
    force_exclude: bool
    stdin_filename: str | None
    write_baseline: str | None
    exit_zero: bool
    statistics: bool
    jobs: int | None
    no_cache: bool
    verbose: bool


def execute(call: Call, configuration: Configuration) -> int:
    if call.write_baseline and (call.apply or call.diff):
        raise LoopfixError("--write-baseline cannot be used with --apply or --diff")
    if call.diff and (call.statistics or call.format not in ("full", "concise")):
        raise LoopfixError("--diff prints a patch, so it takes no --format or --statistics")
    piped = _read_standard_input(call)
    files, problems = _files(call, configuration, piped)
    baselines = {configuration.for_file(file).baseline for file in files}
    inputs = [*files, *configuration.files]
    refuse_to_replace("--write-baseline", call.write_baseline, inputs)
    refuse_to_replace("--output-file", call.output_file, [*inputs, *baselines])
    bar = ProgressBar()
    session = Session(
        files,
        configuration,
        overlay=piped,
        jobs=call.jobs or min(_processors(), MOST_DEFAULT_JOBS),
        cached=not call.no_cache and not piped,
        editing=call.apply or call.diff,
        baselines=not call.write_baseline,
        progress=bar.update if is_terminal(sys.stderr) else None,
    )
    writes = call.apply and not call.diff and not piped
    with _owning_up(session) if writes else nullcontext():
        with closing(bar), closing(session):
            before = outcome = session.outcome()
            if call.apply or call.diff:
                session.fix()
                if writes:
                    session.write()
                outcome = session.outcome()
        outcome = outcome._replace(problems=problems + outcome.problems)
        return _conclude(call, session, before, outcome, piped)


@contextmanager
def _owning_up(session: Session) -> Iterator[None]:
    """Say what --apply did, if the run ends before its summary."""
    try:
        yield
    except BaseException as error:
        written = session.written()
        if written or not isinstance(error, Exception):
            say(f"Stopped after changing {count(len(written), 'file')}{':' if written else '.'}")
        for path in written:
            say(f"  {relative(path)}")
        raise


def _conclude(
    call: Call, session: Session, before: Outcome, outcome: Outcome, piped: Iterable[str]
) -> int:
    workspace = session.workspace
    if call.verbose:
        for place, message in outcome.remarks:
            say(f"{location(place)}: {message}")
    for problem in outcome.problems:
        say(f"loopfix: error: {problem}")
    if call.write_baseline:
        return _write_baseline(outcome, session, call.write_baseline)
    if call.diff:
        _show_diff(before, outcome, workspace, call.output_file)
    elif call.apply and piped:
        for path in piped:
            emit(workspace.overlay[path], sys.stdout)
            if len(workspace.overlay[path]) > MAX_FILE_BYTES:  # the rest has not been read
                while rest := sys.stdin.buffer.read(MAX_FILE_BYTES):
                    emit(rest, sys.stdout)
        _show_report(outcome, workspace, call, sys.stderr)
    else:
        _show_report(outcome, workspace, call, sys.stdout)
    for line in summary(outcome, preview=call.diff):
        say(line)

    if outcome.problems:
        return 2
    return int(bool(outcome.findings or (call.diff and outcome.changes)) and not call.exit_zero)


def _read_standard_input(call: Call) -> dict[str, bytes]:
    if "-" not in call.paths and call.stdin_filename is None:
        return {}
    if set(call.paths) - {"-"}:
        raise LoopfixError("standard input cannot be checked together with other paths")
    if sys.stdin is None:
        raise LoopfixError("standard input is closed")
    return {os.path.abspath(call.stdin_filename or "-"): sys.stdin.buffer.read(MAX_FILE_BYTES + 1)}


def _files(
    call: Call, configuration: Configuration, piped: dict[str, bytes]
) -> tuple[list[str], list[str]]:
    if piped:
        return [p for p in piped if not (call.force_exclude and is_excluded(p, configuration))], []
    return discover(call.paths or [os.curdir], configuration, force_exclude=call.force_exclude)


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _write_baseline(outcome: Outcome, session: Session, path: str) -> int:
    if outcome.problems:
        raise LoopfixError(f"{path} was not written, as not every file could be checked")
    save(session.baseline_text(path).encode(), path)
    say(f"Recorded {count(len(outcome.findings), 'finding')} in {path}.")
    return 0


def _show_diff(
    before: Outcome, outcome: Outcome, workspace: Workspace, output_file: str | None
) -> None:
    from loopfix.report import concise, diff

    patch = diff.patch(outcome.changes)
    if output_file:
        save(patch, output_file)
    elif is_terminal(sys.stdout):
        _show(diff.for_terminal(patch), sys.stdout)
    else:
        emit(patch, sys.stdout)
    if outcome.findings:
        # At their places in the files as they are, not as they would be.
        unfixed = [finding for finding in before.findings if not before.is_fixable(finding)]
        _show(concise.render(outcome._replace(findings=unfixed), workspace), sys.stderr)


def _show_report(outcome: Outcome, workspace: Workspace, call: Call, stream: TextIO) -> None:
    for_people = call.format in ("full", "concise")
    if call.statistics and (for_people or call.format == "json"):
        text = statistics(outcome, as_json=not for_people)
    elif for_people and not outcome.findings:
        text = ""
    else:
        text = import_module(f"loopfix.report.{call.format}").render(outcome, workspace)
        if call.statistics:
            emit(statistics(outcome, as_json=False), sys.stderr)
    if call.output_file:
        save(click.unstyle(text).encode(), call.output_file)
    else:
        _show(text, stream)


def _show(text: str, stream: TextIO) -> None:
    emit(text if wants_colour(stream) else click.unstyle(text), stream)
