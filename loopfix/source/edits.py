"""Choose the fixes that can be made in one pass, and join their edits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from loopfix.core.findings import Edit, Fix
from loopfix.source.workspace import Workspace


def compatible(fixes: Iterable[Fix], *, keep_order: bool = True) -> list[Fix]:
    """The first fixes whose edits do not overlap. The others wait for the next pass.

    With `keep_order`, no fix adds its lines ahead of those of an earlier one that waits.
    """
    chosen: list[Fix] = []
    taken: dict[str, list[Edit]] = {}
    claimed: set[str] = set()
    reserved: set[tuple[str, int]] = set()
    for fix in dict.fromkeys(fixes):
        places = {(edit.path, edit.start) for edit in fix.edits if _adds_lines(edit)}
        is_free = claimed.isdisjoint(fix.claims) and reserved.isdisjoint(places)
        if is_free and not any(
            _clash(e, other) for e in fix.edits for other in taken.get(e.path, ())
        ):
            chosen.append(fix)
            claimed.update(fix.claims)
            for edit in fix.edits:
                taken.setdefault(edit.path, []).append(edit)
        elif keep_order:
            reserved |= places
    return chosen


def _clash(first: Edit, second: Edit) -> bool:
    if first.start == second.start:
        return not (_adds_lines(first) and _adds_lines(second))
    return first.start < second.end and second.start < first.end


def _adds_lines(edit: Edit) -> bool:
    # After a last line that has no line feed, the added lines begin with one.
    return edit.start == edit.end and "\n" in (edit.text[:1], edit.text[-1:])


def joined(fixes: Iterable[Fix], workspace: Workspace) -> list[Edit]:
    """The edits of compatible fixes, in the order in which they are made.

    What several fixes add at one place stays in their order. A header or a blank line that each
    of them adds there is added once, and the blank line comes last.
    """
    edits = dict.fromkeys(edit for fix in fixes for edit in fix.edits)
    ordered = sorted(edits, key=lambda e: (e.path, e.start, e.end, e.text.isspace()))
    return list(_without_stray_blanks(ordered, workspace))


def _without_stray_blanks(edits: list[Edit], workspace: Workspace) -> Iterator[Edit]:
    """Where a whole paragraph is deleted, the blank line after it goes too."""
    run_start = 0
    for previous, edit, following in zip([None, *edits], edits, [*edits[1:], None], strict=False):
        if not (previous and not previous.text and _adjoin(previous, edit)):
            run_start = edit.start
        source = workspace.source(edit.path)
        if edit.text or (following and _adjoin(edit, following)) or source.is_notebook:
            yield edit
            continue
        text = source.text
        above = text[text.rfind("\n", 0, max(run_start - 1, 0)) + 1 : run_start]
        opens = above.endswith("\n") and (above.isspace() or above.rstrip().endswith(":"))
        stray = opens and text[edit.end - 1 : edit.end + 1] == "\n\n"
        yield edit._replace(end=edit.end + 1) if stray else edit


def _adjoin(first: Edit, second: Edit) -> bool:
    return first.path == second.path and first.end == second.start
