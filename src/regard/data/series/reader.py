"""From a dated table to a series. What would have to be guessed is named, with its line."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from regard.core.arguments import check_choice
from regard.data.series import columns
from regard.data.series.calendar import Calendar
from regard.data.series.dates import DateColumn, Style, looks_like_dates
from regard.data.series.measurements import as_numbers
from regard.data.series.series import Series
from regard.data.sources import Source
from regard.data.tables.headers import is_total
from regard.data.tables.loading import read_sheet, table_at
from regard.data.tables.numerals import is_number
from regard.data.tables.sheet import Sheet
from regard.errors import RegardError, counted, warn

GAPS, REPEATS = ("carry", "skip"), ("first", "last", "mean", "sum")
_SHOWN = 3
_CARRY = "--gaps carry repeats the last known value as input, and never scores it"
_SKIP = "--gaps skip takes the rows as consecutive steps"


@dataclass(frozen=True)
class Reading:
    """The flags that say how a table is read."""

    columns: str | None = None
    sheet: str | None = None
    dates: str | None = None
    gaps: str | None = None
    repeats: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        check_choice("A series", GAPS, gaps=self.gaps)
        check_choice("A series", REPEATS, repeats=self.repeats)


def read_series(
    source: Source, reading: Reading, like: Sequence[str] = (), part: str = "train"
) -> Series:
    """`like` names another series' date and channels, to be found unless `reading` names any."""
    style, named = Style.named(reading.dates), (reading.columns or "").split(",")
    words = [*columns.NAMES, *named, *like]
    sheet = read_sheet(table_at(source, part), sheet=reading.sheet, names=words)
    sheet = replace(sheet, decimal=reading.decimal)
    usual = like[0] if sheet.find(like[:1]) is not None else None
    dates = columns.find_dates(sheet, named[0] or usual)
    whole, sheet = sheet, as_numbers(_without_notes(sheet, dates), dates)
    values = _value_columns(sheet, dates, named[1:], like[1:])
    column = columns.date_column(sheet, dates)
    moments, counted = column.read(style)

    # Until the calendar is laid over it, the table's columns are numbered and it is in file order.
    table = pd.DataFrame({n: sheet.numbers(c) for n, c in enumerate(values)}, moments)
    names = _distinct([sheet.name(c) for c in values])
    rows = _Rows(column, moments, names, counted, style.zone is None and moments.tz is None)
    dropped = Counter(sheet.dropped)
    table = rows.merged(table, reading.repeats, dropped)
    table = rows.trimmed(table, reading.gaps, dropped)
    calendar = Calendar.of(pd.DatetimeIndex(table.index), counted)
    table = rows.complete(table, calendar, reading.gaps)

    index = pd.DatetimeIndex(table.index)
    steps = dict(zip(column.lines, index.get_indexer(moments).tolist(), strict=True))
    of_rows = [step if (step := steps.get(row.line, -1)) >= 0 else None for row in whole.rows]
    date_name = column.name if len(dates) == 1 and sheet.header else "date"
    numbers = table.to_numpy(dtype=float, copy=True)
    return Series(sheet.place, date_name, names, calendar, index, numbers, of_rows, +dropped)


def _without_notes(sheet: Sheet, dates: Sequence[int]) -> Sheet:
    """Drops the rows that hold no number, such as units, and a total or a source at the foot."""
    rows = [row for row in sheet.rows if any(map(str.isdecimal, "".join(row.cells)))]
    while rows:
        cells = rows[-1].cells
        others = [cell for column, cell in enumerate(cells) if column not in dates]
        # As in "Total 2024".
        is_sum = any(is_total(word) for at in (0, dates[0]) for word in cells[at].split()[:2])
        is_text = not any(map(is_number, others)) and not _is_date(cells[dates[0]])
        is_unlabelled = len(rows) > 2 and not cells[dates[0]] and rows[-2].cells[dates[0]]
        if not (is_sum or is_text or is_unlabelled):
            break
        rows.pop()
    if not rows:
        raise RegardError(f"{sheet.place} has no row with both a date and a number.")
    dropped = sheet.dropped | {"note or total": len(sheet.rows) - len(rows)}
    return replace(sheet, rows=rows, dropped=dropped)


def _is_date(cell: str) -> bool:
    return is_number(cell) or looks_like_dates([cell])


def _value_columns(
    sheet: Sheet, dates: Sequence[int], named: Sequence[str], channels: Sequence[str]
) -> list[int]:
    header = _distinct([sheet.name(column) for column in range(sheet.width)])
    if channels and not named:
        found = [header.index(name) if name in header else sheet.find([name]) for name in channels]
        if None not in found:
            return [column for column in found if column is not None]
        if sheet.header:
            raise RegardError(
                f"The model reads {', '.join(channels)}, but {sheet.place} has no column "
                f"{channels[found.index(None)]!r}: {sheet.outline}. Name the columns that stand "
                "for the model's, in its order, with --columns DATE,VALUE,..."
            )
    values = columns.find_values(sheet, dates, named)
    if channels and len(values) != len(channels):
        raise RegardError(
            f"The model reads {counted(len(channels), 'column')}, {', '.join(channels)}, but "
            f"{sheet.place} gives {len(values)}. Name as many after the date in --columns."
        )
    return values


def _distinct(names: Sequence[str]) -> list[str]:
    counts, distinct = Counter[str](), []
    for name in names:
        counts[name] += 1
        distinct.append(f"{name} ({counts[name]})" if counts[name] > 1 else name)
    return distinct


@dataclass(frozen=True, eq=False)
class _Rows:
    """The steps from rows to a series, each of which can name the line that stops it."""

    column: DateColumn
    moments: pd.DatetimeIndex
    names: Sequence[str]
    counted: bool
    zoneless: bool

    def merged(
        self, table: pd.DataFrame, repeats: str | None, dropped: Counter[str]
    ) -> pd.DataFrame:
        """One row for each date, from the oldest."""
        moments = self.moments
        twice = moments[moments.duplicated()].unique()
        if len(twice) and repeats is None:
            raise self._repeated(twice)
        dropped["repeated date"] = len(moments) - moments.nunique()
        once = moments.unique()
        if not (once.is_monotonic_increasing or once.is_monotonic_decreasing):
            warn(
                f"The rows of {self.column.place} are not in order of date, so they are sorted."
                + self._if_dates
            )
        by_date = table.groupby(level=0)
        return by_date.sum(min_count=1) if repeats == "sum" else by_date.agg(repeats or "first")

    def trimmed(self, table: pd.DataFrame, gaps: str | None, dropped: Counter[str]) -> pd.DataFrame:
        """From the first date by which each column has a value, to the last that has any."""
        known = table.notna()
        if not (begun := known.cummax().all(axis=1)).any():
            empty = self.names[int(known.any().argmin())]
            raise RegardError(
                f"{self.column.place} has no value in {empty}. Leave that column out."
            )
        any_known = known.any(axis=1)
        inside = any_known.cummax() & any_known[::-1].cummax()[::-1]
        kept = inside & (begun if gaps else True) & (any_known if gaps == "skip" else True)
        dropped["before a column's first value"] = int((any_known & ~kept).sum())
        dropped["no values"] = int((~any_known & ~kept).sum())
        if kept.sum() < 2:
            raise RegardError(
                f"{self.column.place} has values at only one date, and a series needs more."
            )
        return table[kept]

    def complete(self, table: pd.DataFrame, calendar: Calendar, gaps: str | None) -> pd.DataFrame:
        """With a row for every step, unless the steps that have none are to be skipped."""
        if gaps != "skip":
            dates = pd.DatetimeIndex(table.index)
            grid = self._grid(dates, calendar)
            if gaps is None:
                self._check_no_gap(dates, grid, calendar)
                self._check_no_blank(table)
            table = table.reindex(grid)
        if blank := int(table.isna().sum().sum()):
            warn(
                f"{self.column.place} lacks {blank:,} of its {table.size:,} values. The last known "
                "one stands in for each as input, and is never scored."
            )
        return table

    def _repeated(self, dates: pd.DatetimeIndex) -> RegardError:
        shown = [f"{self._cell(date)} is on lines {self._lines(date)}" for date in dates[:_SHOWN]]
        hint = self._clock_change(dates)
        if 2 * len(dates) > self.moments.nunique():
            hint = (
                " If a column has the time of day, as in 18:30, join it to the date instead, with "
                "--columns DATE+TIME. If the rows are of several series, give each its own column."
            )
        return RegardError(
            f"{self.column.place} repeats {counted(len(dates), 'date')}: "
            f"{_listed(shown, len(dates))}. Choose what is kept with --repeats "
            f"{'|'.join(REPEATS)}.{hint}"
        )

    def _grid(self, dates: pd.DatetimeIndex, calendar: Calendar) -> pd.DatetimeIndex:
        place, grid = self.column.place, calendar.over(dates)
        if grid is None:
            leap = int((dates[1:] - dates[:-1]).argmax())
            raise RegardError(
                f"{place} has steps of {calendar}, but leaps from {self._at(dates[leap])} to "
                f"{self._at(dates[leap + 1])}. Correct the date; or {_SKIP}." + self._if_dates
            )
        if len(off := dates.difference(grid)):
            shown = _listed([self._at(date) for date in off[:_SHOWN]], len(off))
            raise RegardError(
                f"{place} has steps of {calendar} from {self._at(dates[0])}, but also "
                f"{counted(len(off), 'date')} between them: {shown}. Round the dates to even "
                f"steps; or {_SKIP}.{self._if_dates}"
            )
        return grid

    def _check_no_gap(
        self, dates: pd.DatetimeIndex, grid: pd.DatetimeIndex, calendar: Calendar
    ) -> None:
        lacking = np.diff(grid.get_indexer(dates)) - 1
        if len(gaps := lacking.nonzero()[0]):
            shown = [
                f"{lacking[n]:,} between {self._at(dates[n])} and {self._at(dates[n + 1])}"
                for n in gaps[:_SHOWN]
            ]
            raise RegardError(
                f"{self.column.place} has steps of {calendar}, and {lacking.sum():,} missing in "
                f"{counted(len(gaps), 'gap')}: {_listed(shown, len(gaps))}. {_CARRY}; {_SKIP}."
                + (self._if_dates or self._clock_change(grid.difference(dates)))
            )

    def _check_no_blank(self, table: pd.DataFrame) -> None:
        if len(blanks := np.argwhere(table.isna().to_numpy())):
            shown = [
                f"{self.names[column]} on line {self._lines(table.index[row])}"
                for row, column in blanks[:_SHOWN]
            ]
            raise RegardError(
                f"{self.column.place} has {counted(len(blanks), 'empty cell')}: "
                f"{_listed(shown, len(blanks))}. Fill them in; or {_CARRY}."
            )

    @property
    def _if_dates(self) -> str:
        return self.counted * (
            f" The numbers in {self.column.name} are taken to count steps. If they are dates, give "
            "their format instead, as in --dates %Y%j."
        )

    def _clock_change(self, dates: pd.DatetimeIndex) -> str:
        """Clocks change in the small hours of a Sunday."""
        suspect = (dates.day_of_week == 6) & (dates.hour >= 1) & (dates.hour <= 3)
        if self.counted or not self.zoneless or not suspect.any():
            return ""
        return " If the clocks changed then, name the time zone, as in --dates Europe/Paris."

    def _cell(self, date: pd.Timestamp) -> str:
        return repr(self.column.cells[int((self.moments == date).argmax())])

    def _lines(self, date: pd.Timestamp) -> str:
        lines = [
            str(self.column.lines[row]) for row in np.flatnonzero(self.moments == date).tolist()
        ]
        return ", ".join(lines[:_SHOWN]) + ", ..." * (len(lines) > _SHOWN)

    def _at(self, date: pd.Timestamp) -> str:
        return f"{self._cell(date)} (line {self._lines(date)})"


def _listed(shown: Sequence[str], count: int) -> str:
    return "; ".join(shown) + f"; and {count - len(shown):,} more" * (count > len(shown))
