"""Check one file: trace it, run the rules, and find their fixes."""

from __future__ import annotations

from functools import partial

from loopfix import checks
from loopfix.checks.reporting import Report
from loopfix.core.findings import Assumed, FileResult, Options, Related
from loopfix.facts.context import Frame
from loopfix.facts.events import Trace, VariableMade
from loopfix.facts.evidence import Evidence
from loopfix.project.tracing.room import with_room
from loopfix.project.tracing.roots import trace_file
from loopfix.source.workspace import Workspace

_SIGNS = ("graph", "only_tf1", "only_tf2", "is_keras3")


def check_file(
    path: str, workspace: Workspace, options: Options, shown: Evidence | None = None
) -> FileResult:
    """Raises UnreadableSourceError if the file itself cannot be decoded or parsed."""
    return with_room(partial(_check, path, workspace, options, shown))


def _check(path: str, workspace: Workspace, options: Options, shown: Evidence | None) -> FileResult:
    trace = trace_file(path, workspace, options, shown)
    reports = checks.run(trace, options)
    findings = []
    if reports:
        from loopfix.project.fixing.offers import with_fixes
        from loopfix.project.fixing.trial import Trial

        findings = with_fixes(reports, Trial(path, workspace, options, trace, reports))
    visited = {
        event.site.node: event.site
        for event in trace.events
        if isinstance(event, VariableMade) and event.ctx.frame
        if event.ctx.frame.site.chunk.path != path
    }
    return FileResult(
        findings=(*findings, *trace.unreadable),
        remarks=_remarks(trace, options) if options.verbose else (),
        visited=tuple(site.place for site in visited.values()),
        assumed=tuple(_assumed(report) for report in reports if report.ctx.assumed),
        called=tuple(sorted(key for key in trace.called if key[0] != path)),
        signs=tuple(name for name in _SIGNS if getattr(trace.dialect, name)),
    )


def _assumed(report: Report) -> Assumed:
    calls = report.ctx.activation.chain()
    way = () if report.ctx.conditions else {each.function.key for each in calls if each.function}
    return Assumed(report.finding.place, tuple(sorted(way)))


def _remarks(trace: Trace, options: Options) -> tuple[Related, ...]:
    remarks = [
        Related(frame.site.place, f"loop in {frame.mode} mode: {_why(frame, trace, options)}")
        for frame in trace.frames
        if frame.is_loop
    ]
    remarks += [Related(site.place, f"trace stopped: {reason}") for site, reason in trace.stops]
    return tuple(sorted(set(remarks), key=lambda remark: (remark.place[:3], remark.message)))


def _why(frame: Frame, trace: Trace, options: Options) -> str:
    if options.mode != "auto":
        return "set by --mode or the configuration"
    if frame.mode == "function" and frame.ctx.traced:
        return f"traced by {frame.ctx.traced.tracer}"
    if frame.mode == "graph" and not trace.dialect.graph:
        return "built in an explicit graph"
    return trace.dialect.reason
