"""What the formats for code hosts share: paths from the repository's root, and fingerprints."""

from __future__ import annotations

import os
from collections import Counter

from loopfix.core.digest import digest
from loopfix.core.findings import Finding, Place
from loopfix.core.paths import is_under, nearest_with, relative
from loopfix.source.document import Region
from loopfix.source.marks import mark
from loopfix.source.workspace import Workspace


def repository_root() -> str:
    here = os.getcwd()
    if root := nearest_with(here, ".git"):
        return root
    # A job without git gets its files as an archive.
    for name in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR"):
        if (root := os.environ.get(name)) and is_under(here, root):
            return root
    return here


def located(place: Place, message: str) -> str:
    """Hosts know nothing of cells, so in a notebook the message says where."""
    return message if place.cell is None else f"cell {place.cell}, line {place.line}: {message}"


def region(place: Place, workspace: Workspace) -> Region:
    """Where a host shows a place. In a notebook that is a line of its JSON."""
    if place.cell is None:
        return Region(place.line, place.column, place.end_line, place.end_column)
    return workspace.source(place.path).stored_region(place)


def fingerprints(findings: list[Finding], workspace: Workspace, root: str) -> list[str]:
    """One for each finding: unique, and the same after lines have moved."""
    seen: Counter[object] = Counter()
    prints = []
    for finding in findings:
        own = mark(finding, workspace).without_layout()
        key = (relative(own.path, root), *own[1:])
        seen[key] += 1
        prints.append(digest(ascii((key, seen[key])).encode()))
    return prints
