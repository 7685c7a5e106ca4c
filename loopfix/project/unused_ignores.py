"""LF901: ignore comments that suppress nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from loopfix.core.catalog import DEFAULT_CODES
from loopfix.core.findings import Edit, Finding, Fix
from loopfix.core.selection import matching
from loopfix.project.ignores import Ignore, Ignores
from loopfix.source.workspace import Workspace


def unused_ignores(
    path: str, ignores: Ignores, enabled: frozenset[str], workspace: Workspace
) -> Iterator[Finding]:
    for ignore in ignores.in_file(path):
        unused = [
            selector
            for selector in (ignore.own_selectors() if ignore.selectors else [""])
            if (ignore.place, selector) not in ignores.used and _was_tried(selector, enabled)
        ]
        if unused:
            yield _finding(ignore, unused, workspace.source(path).text)


def _was_tried(selector: str, enabled: frozenset[str]) -> bool:
    """An ignore of a rule that is off may be needed when the rule is on."""
    codes = matching(selector) if selector else DEFAULT_CODES
    return codes <= enabled and codes != {"LF901"}


def _finding(ignore: Ignore, unused: list[str], text: str) -> Finding:
    names = ", ".join(f"`{selector}`" for selector in unused)
    message = f"the ignore of {names}" if ignore.selectors else "this ignore"
    finding = Finding("LF901", "warning", f"{message} suppresses nothing", ignore.place)
    if unknown := [selector for selector in unused if selector and not matching(selector)]:
        # Probably a slip of the pen, which the author would rather mend than lose.
        return finding._replace(advice=f"There is no rule `{unknown[0]}`: correct it or remove it.")
    if kept := [selector for selector in ignore.selectors if selector not in unused]:
        edit = Edit(ignore.place.path, *ignore.list_span, ", ".join(kept))
        return finding._replace(fix=Fix(f"remove {names} from the comment", (edit,)))
    return finding._replace(fix=Fix("remove the ignore", (_removal(ignore, text),)))


def _removal(ignore: Ignore, text: str) -> Edit:
    """Remove the directive, and keep whatever else the comment says."""
    path, start, end = ignore.place[:3]
    before = text[text.rfind("\n", 0, start) + 1 : start]
    after = text[end:].partition("\n")[0]
    rest = re.sub(r"^[\s,:;-]+", "", after)
    if rest:
        return Edit(path, start, end + len(after) - len(rest), "" if rest[0] == "#" else "# ")
    end += len(after)
    # In a notebook the line end may be the one between two cells.
    if not before.strip() and ignore.place.cell is None:
        return Edit(path, start - len(before), min(end + 1, len(text)), "")
    return Edit(path, start - len(before) + len(before.rstrip()), end, "")
