"""Which columns of a table give the date, and which the values."""

import re
from collections.abc import Sequence

from regard.data.series.dates import DateColumn, looks_like_dates
from regard.data.series.spellings import is_time
from regard.data.tables.headers import name_key
from regard.data.tables.numerals import is_missing
from regard.data.tables.sheet import Sheet
from regard.errors import RegardError, warn

DATE_NAMES = ("date", "datetime", "timestamp", "ds", "time", "period", "datum", "fecha")
_OTHER_NAMES = ("year", "month", "quarter", "week", "day", "step", "t", "ts", "epoch")
NAMES = (*DATE_NAMES, *_OTHER_NAMES)
_COUNTERS = ("id", "no", "index", "row", "")
# How a column of whole numbers joins the fields before it, by its name.
_FIELDS = {"quarter": " Q{}", "week": " W{}", "month": " {}", "day": " {}", "hour": " {}:00"}
_TIME_NAME = re.compile("time|hour|hhmm|heure|hora|(uhr)?zeit")
_DOTTED = re.compile(r"([01]?\d|2[0-4])\.([0-5]\d)\.([0-5]\d)")
_LOOSE = re.compile(r"([01]?\d|2[0-4])[.h]?([0-5]\d)(?:\.([0-5]\d))?")
_AFTER_YEAR = (("month", "day"), ("month",), ("quarter",), ("week",))


def find_dates(sheet: Sheet, given: str | None) -> list[int]:
    """The columns that make up a date. `given` names one, or several joined by +."""
    if given is not None:
        names = [given] if sheet.find([given]) is not None else given.split("+")
        dates = [sheet.column(name) for name in names]
    else:
        dates = _written(sheet) or _in_fields(sheet) or _in_numbers(sheet)
    return dates + _time_of_day(sheet, dates)


def date_column(sheet: Sheet, dates: Sequence[int]) -> DateColumn:
    cells = sheet.cells(dates[0])
    for column in dates[1:]:
        key = name_key(sheet.name(column))
        cells = [_joined(a, b, key) for a, b in zip(cells, _as_times(sheet, column), strict=True)]
    name = sheet.name(dates[0]) if len(dates) == 1 else "+".join(map(sheet.name, dates))
    return DateColumn(sheet.place, name, cells, [row.line for row in sheet.rows])


def find_values(sheet: Sheet, dates: Sequence[int], given: Sequence[str]) -> list[int]:
    """The columns named in `given`, or else all that hold measurements."""
    if given:
        return _named(sheet, dates, given)
    others = [column for column in sheet.columns if column not in dates]
    reasons = {column: _why_not(sheet, column) for column in others}
    values = [column for column, reason in reasons.items() if reason is None]
    if not values:
        raise RegardError(
            f"{sheet.place} has no column of numbers that change, beside its dates: "
            f"{sheet.outline}. Write the values as plain numbers. If they are constant, or the "
            "dates are in another column, name both, as in --columns DATE,VALUE."
        )
    if left := [f"{sheet.name(column)} ({why})" for column, why in reasons.items() if why]:
        warn(f"These columns of {sheet.place} are left out: {', '.join(left)}.")
    return values


def _written(sheet: Sheet) -> list[int]:
    dated = [column for column in sheet.columns if looks_like_dates(sheet.cells(column))]
    if (named := sheet.find(DATE_NAMES)) in dated:
        return [named]
    if len(dated) > 1:
        warn(
            f"{sheet.place} has dates in {', '.join(map(sheet.name, dated))}. The first is used, "
            "and --columns DATE chooses another."
        )
    return dated[:1]


def _in_fields(sheet: Sheet) -> list[int]:
    if (year := sheet.find(["year"])) is None or sheet.find(["date"]) is not None:
        return []
    for names in _AFTER_YEAR:
        found = [column for name in names if (column := sheet.find([name])) is not None]
        if len(found) == len(names):
            return [year, *found]
    return [year]


def _in_numbers(sheet: Sheet) -> list[int]:
    """Numbers are dates only under such a name, or as a first column of years or Unix times."""
    if (named := sheet.find(NAMES)) is not None:
        return [named]
    cells = list(filter(None, sheet.cells(0)))
    years = all(
        cell.isdecimal() and "16" <= cell[:2] <= "21" and len(cell) in (4, 6, 8) for cell in cells
    )
    is_unix = all(cell.isdecimal() and len(cell) in (10, 12, 13) for cell in cells)
    if cells and (years or is_unix) and sorted(set(cells), key=int) in (cells, cells[::-1]):
        return [0]
    raise RegardError(
        f"{sheet.place} has no column that looks like dates: {sheet.outline}. Name it first in "
        "--columns DATE,VALUE,... A column that numbers the steps will do."
    )


def _time_of_day(sheet: Sheet, dates: list[int]) -> list[int]:
    """A column that tells apart the rows of one day, if the dates do not."""
    cells = date_column(sheet, dates).cells
    if 2 * len(set(cells)) > len(cells) + 1:
        return []
    others = [column for column in sheet.columns if column not in dates]
    if clocks := [column for column in others if _holds_times(sheet, column)]:
        return clocks[:1]
    fields = (sheet.find([name]) for name in ("hour", "minute"))
    return [column for column in fields if column in others]


def _holds_times(sheet: Sheet, column: int) -> bool:
    cells = _as_times(sheet, column)[:50]
    return 2 * sum(map(is_time, cells)) > len(cells)


def _as_times(sheet: Sheet, column: int) -> list[str]:
    """The cells, with colons in a time such as 18.30.00 and, if named so, 18h30 or 1830."""
    cells, key = sheet.cells(column), name_key(sheet.name(column))
    if not _TIME_NAME.match(key):
        pattern = _DOTTED
    elif all(cell.isdecimal() and len(cell) <= 2 for cell in cells):
        return cells if key == "hour" else [f"{cell}:00" for cell in cells]
    else:
        pattern = _LOOSE
    found = [pattern.fullmatch(cell.zfill(4)) for cell in cells]
    times = [":".join(time.groups("00")) for time in found if time]
    return times if len(times) == len(cells) else cells


def _joined(before: str, cell: str, key: str) -> str:
    if key == "minute":
        return f"{before.removesuffix('00')}{cell:0>2}"
    if is_time(cell):  # A spreadsheet may have written midnight after the day.
        before = before.removesuffix(" 00:00:00")
    return (before + (_FIELDS.get(key, " {}") if cell.isdecimal() else " {}").format(cell)).strip()


def _named(sheet: Sheet, dates: Sequence[int], given: Sequence[str]) -> list[int]:
    named = [sheet.column(name) for name in given]
    values = [column for column in named if column not in dates]
    if len(set(named)) < len(named) or dates[0] in named:
        raise RegardError(f"--columns names a column of {sheet.place} twice. Name each once.")
    return values or find_values(sheet, dates, ())


def _why_not(sheet: Sheet, column: int) -> str | None:
    cells = [cell for cell in sheet.cells(column) if not is_missing(cell)]
    if not cells:
        return "empty"
    if not sheet.is_numeric(column):
        return "text"
    if len(set(cells)) == 1 < len(cells):
        return "constant"
    counts = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    is_counter = counts and name_key(sheet.name(column)).rstrip(".") in _COUNTERS
    return "row numbers" if is_counter else None
