"""Measurements that are written with more than a number: 20.7 °C, or <1."""

import re
from collections.abc import Collection
from dataclasses import replace

from regard.data.tables.numerals import Number, is_missing, is_number
from regard.data.tables.rows import Row
from regard.data.tables.sheet import Sheet
from regard.errors import warn

_UNIT = re.compile(r"(?<=\d)\s?(?:°|[^\W\d])[^\s\d]{0,7}$")
_TRACE = "<1"


def as_numbers(sheet: Sheet, dates: Collection[int]) -> Sheet:
    """Without the unit of each column that has just one, and with 0.5 for Google Trends' <1."""
    units = {i: unit for i in sheet.columns if i not in dates and (unit := _unit(sheet.cells(i)))}
    traces = sum(row.cells.count(_TRACE) for row in sheet.rows)
    if traces:
        warn(f"{sheet.place} has {_TRACE!r} in {traces:,} of its cells, which is read as 0.5.")
    elif not units:
        return sheet

    def plain(column: int, cell: str) -> str:
        if cell == _TRACE:
            return Number("0.5")
        return cell.removesuffix(units[column]) if column in units else cell

    rows = [Row(row.line, [plain(*each) for each in enumerate(row.cells)]) for row in sheet.rows]
    return replace(sheet, rows=rows)


def _unit(cells: list[str]) -> str | None:
    known = [cell for cell in cells if not is_missing(cell)]
    if not known or not (found := _UNIT.search(known[0])):
        return None
    unit = found[0]
    is_shared = all(cell.endswith(unit) and is_number(cell.removesuffix(unit)) for cell in known)
    return unit if is_shared else None
