"""Check one file: trace it, run the rules, and verify their fixes."""

from __future__ import annotations

from loopfix import checks
from loopfix.analysis.context import Frame
from loopfix.analysis.events import Trace, VariableMade
from loopfix.analysis.roots import trace_file
from loopfix.checks.common import Checker
from loopfix.core.findings import FileResult, Finding, Options, Related
from loopfix.fixes import guard
from loopfix.project.recursion import deep_recursion
from loopfix.source.workspace import Workspace


@deep_recursion
def check_file(path: str, workspace: Workspace, options: Options) -> FileResult:
    """Raises UnreadableSourceError if the file itself cannot be decoded or parsed."""
    trace = trace_file(path, workspace, options)
    checker = Checker(trace, options, with_fixes=True)
    findings = checks.run(checker)

    def recheck(edited: Workspace) -> list[Finding]:
        return checks.run(Checker(trace_file(path, edited, options), options, with_fixes=False))

    visited = {
        event.site.node: event.site
        for event in trace.events
        if isinstance(event, VariableMade) and event.ctx.frame
        if event.ctx.frame.site.chunk.source.path != path
    }
    return FileResult(
        findings=tuple(guard.verified(findings, workspace, recheck)),
        remarks=_remarks(trace, options) if options.verbose else (),
        visited=tuple(site.place for site in visited.values()),
        assumed=tuple(checker.assumed),
    )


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
