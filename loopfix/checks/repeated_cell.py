"""LF207: `[cell] * n` stacks one cell on itself, though its input is not as wide as its output."""

from __future__ import annotations

from loopfix.checks.reporting import Reporter
from loopfix.facts.conversion import type_of
from loopfix.facts.events import LoopInput
from loopfix.facts.queries import const_of, is_none
from loopfix.facts.repairs import RepeatedCell
from loopfix.facts.values import Handle, Seq, Value
from loopfix.specs import makers


def check(reporter: Reporter) -> None:
    for event in reporter.events(LoopInput):
        cells, shape = _stacked(event.cell), type_of(event.value).shape
        if not cells or not cells.repeated_at or not shape or len(shape) != 3:
            continue
        width, values = shape[-1], cells.items.values
        units = _units(values[0]) if values else None
        # A count that is read from elsewhere may be 1, but not one that any caller may choose.
        is_open = len(values) == 1 and event.ctx.assumed
        is_several = len(values) > 1 and values[0] is values[1] if cells.items.exact else is_open
        if is_several and units and width and width > 0 and width != units:
            reporter.report(
                "LF207",
                "error",
                cells.repeated_at,
                f"one cell is every layer, but it cannot take both {width} and {units} inputs",
                ctx=event.ctx,
                label="the same cell, with the same weights",
                related=[(event.site.head, f"the first layer gets {width} features here")],
                advice="Make a cell for each layer: `[make_cell() for _ in range(n)]`.",
                mistake=RepeatedCell(cells.repeated_at),
            )


def _stacked(cell: Value | None) -> Seq | None:
    while (
        isinstance(cell, Handle)
        and cell.args
        and (cell.name in makers.CELL_STACKS or cell.name.endswith("DropoutWrapper"))
    ):
        cell = cell.args.first()
    return cell if isinstance(cell, Seq) else None


def _units(cell: Value) -> int | None:
    while isinstance(cell, Handle) and cell.args and cell.name.endswith("DropoutWrapper"):
        cell = cell.args.first()
    if not isinstance(cell, Handle) or not cell.args or not cell.name.endswith("Cell"):
        return None
    units = const_of(cell.args.first())
    may_project = any(type(const_of(each)) is int for each in cell.args.positional[1:])
    may_project = may_project or not is_none(cell.args.keyword("num_proj"))
    return units if type(units) is int and not may_project else None
