"""One line for each finding."""

from __future__ import annotations

import click

from loopfix.core.findings import Finding
from loopfix.core.outcome import Outcome
from loopfix.report.printable import printable
from loopfix.report.wording import location
from loopfix.source.workspace import Workspace

COLOURS = {"error": "red", "warning": "yellow"}


def render(outcome: Outcome, _workspace: Workspace) -> str:
    return "".join(headline(finding) + "\n" for finding in outcome.findings)


def headline(finding: Finding) -> str:
    where = click.style(printable(location(finding.place)), bold=True)
    what = click.style(f"{finding.severity} {finding.code}", COLOURS[finding.severity], bold=True)
    return f"{where}: {what} {finding.name}: {printable(finding.message)}"
