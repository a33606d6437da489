"""A column of dates, read in the one way that fits all of its cells."""

import re
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regard.data.series.calendar import Calendar
from regard.data.series.spellings import (
    ORDERS,
    PLAIN,
    Written,
    as_days,
    as_weeks,
    days_in,
    take_apart,
)
from regard.data.tables.numerals import is_number, parse_number
from regard.errors import RegardError, warn

STEPS = "steps"
_IF_STEPS = "If it counts steps, add --dates steps."
_SERIAL_DAYS, _SERIAL_ORIGIN = (10_000, 80_000), pd.Timestamp("1899-12-30")  # 1927 to 2119.
_LATEST_MIDDLE = 2039  # Of a series whose years have two digits.
_UNIX_1973 = (1e17, 1e14, 1e11, 1e8)  # One moment, in nanoseconds and so on down to seconds.


@dataclass(frozen=True)
class Style:
    """What --dates says: an order of the fields, `steps` or a format; and a time zone."""

    form: str | None = None
    zone: str | None = None

    @classmethod
    def named(cls, text: str | None) -> Self:
        if text is None:
            return cls()
        form, _, zone = (part.strip() for part in text.rpartition(","))
        zones = _zones()
        if zone.casefold() not in zones:
            form, zone = text.strip(), ""
        if "%" not in form and form not in (*ORDERS, STEPS) and (form or not zone):
            raise RegardError(
                f"--dates takes {', '.join(ORDERS)}, {STEPS} or a format such as '%d.%m.%Y %Hh'; a "
                f"time zone such as Europe/Paris; or both, as in day-first,UTC. It got {text!r}."
            )
        return cls(form or None, zones.get(zone.casefold()))


@dataclass(frozen=True)
class DateColumn:
    place: str
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    def at(self, row: int) -> str:
        return f"{self.place}, line {self.lines[row]}: {self.cells[row][:40]!r} in {self.name}"

    def read(self, style: Style) -> tuple[pd.DatetimeIndex, bool]:
        """Each row's moment, and whether these only count steps, as seconds from 1970."""
        if "" in self.cells:
            raise RegardError(
                f"{self.place}, line {self.lines[self.cells.index('')]} has values but nothing in "
                f"{self.name}. Give it a date, or remove the row."
            )
        if style.form and "%" in style.form:
            return self._in_zone(self._in_format(style.form), style.zone), False
        if style.form == STEPS:
            return self._from_numbers(style)
        spelt = as_weeks(self.cells, self.name)
        if not spelt and self._holds_numbers() and not (spelt := as_days(self.cells)):
            return self._from_numbers(style)
        written = [take_apart(cell) for cell in spelt or self.cells]
        dates = self._with_offsets(self._wall(written, style), written)
        if spelt:
            warn(f"{self.at(0)} is read as {dates[0].date()}. {_IF_STEPS}")
        return self._in_zone(dates, style.zone), False

    def _holds_numbers(self) -> bool:
        """Some numbers spell a date, as 2024 and 20240131 do. They are then read as text."""
        if 2 * sum(map(is_number, self.cells)) <= len(self.cells):
            return False
        days = days_in({take_apart(cell).day for cell in self.cells}, PLAIN)
        return bool(np.mean(days.isna()) > 0.2)

    def _from_numbers(self, style: Style) -> tuple[pd.DatetimeIndex, bool]:
        numbers = np.array([_number(cell) for cell in self.cells], dtype=float)
        self._refuse(np.isnan(numbers), "is not a number like the others. Correct it.")
        low, high = numbers.min(), numbers.max()
        unit = next((unit for unit in _UNIX_1973 if low >= unit), None)
        if style.form != STEPS and _SERIAL_DAYS[0] <= low <= high <= _SERIAL_DAYS[1]:
            days = pd.to_timedelta(np.round(numbers * 86_400), unit="s")
            dates, kind = _tidied(_SERIAL_ORIGIN + days), "a spreadsheet's serial date"
        elif style.form != STEPS and unit and high < 40 * unit:
            milliseconds = np.round(numbers / unit * 1e11).astype(int).astype("datetime64[ms]")
            dates, kind = pd.DatetimeIndex(milliseconds, tz="UTC"), "Unix time"
        else:
            self._refuse(
                (numbers % 1 != 0) | (np.abs(numbers) > 1e11),
                "is neither a date nor a whole count of steps. Write dates such as 2024-01-31.",
            )
            return pd.to_datetime(numbers.astype(int), unit="s"), True
        warn(f"{self.at(0)} is read as {kind}, {dates[0]}. {_IF_STEPS}")
        return self._in_zone(dates, style.zone), False

    def _in_format(self, form: str) -> pd.DatetimeIndex:
        try:
            dates = pd.to_datetime(list(self.cells), format=form, errors="coerce", utc="%z" in form)
        except (ValueError, re.error) as error:
            raise RegardError(f"--dates {form!r} is no format of strptime's: {error}.") from None
        self._refuse(dates.isna(), f"does not fit --dates {form!r}. Correct one or the other.")
        return self._noting_years(_in_centuries(dates)) if "%y" in form else dates

    def _wall(self, written: list[Written], style: Style) -> pd.DatetimeIndex:
        """What the clock on the wall showed."""
        codes, days = pd.factorize(np.array([cell.day for cell in written], dtype=object))
        times = pd.to_timedelta([cell.seconds for cell in written], unit="s").round("us")
        orders = [style.form] if style.form else list(ORDERS)
        readings = {o: days_in(days, ORDERS[o] + PLAIN)[codes] + times for o in orders}
        fitting = {order: dates for order, dates in readings.items() if not dates.hasnans}
        if not fitting:
            order = min(readings, key=lambda order: np.sum(readings[order].isna()))
            elsewhere = any(not d.equals(readings[order]) for d in readings.values()) or style.form
            how = f" when the dates are read {order}" if elsewhere else ""
            self._refuse(
                readings[order].isna(),
                f"is not a date{how}. Write it as in 2024-01-31; or, if it has only digits and "
                "English names, give a format, as in --dates '%d.%m.%Y %Hh'.",
            )
        if is_short := not any(re.search(r"\d{4}", day) for day in days):
            fitting = {order: _in_centuries(dates) for order, dates in fitting.items()}
        dates = self._sole({o: d for o, d in fitting.items() if _is_ordered(d)} or fitting)
        return self._noting_years(dates) if is_short else dates

    def _noting_years(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        warn(
            f"{self.place} has years of two digits, which are read as {dates.year.min()} to "
            f"{dates.year.max()}. If that is wrong, write them in full."
        )
        return dates

    def _sole(self, readings: dict[str, pd.DatetimeIndex]) -> pd.DatetimeIndex:
        """What all the readings give, or else all that leave no gap."""
        first, *others = readings.values()
        if all(other.equals(first) for other in others):
            return first
        even = list(filter(_has_no_gap, readings.values()))
        if even and all(other.equals(even[0]) for other in even):
            return even[0]
        row = int(np.any([other != first for other in others], axis=0).argmax())
        meanings = {f"{dates[row]:%d %B %Y}".lstrip("0"): o for o, dates in readings.items()}
        choices = " or ".join(f"--dates {order} for {day}" for day, order in meanings.items())
        raise RegardError(
            f"{self.at(row)} is ambiguous, and no other row settles it. Give {choices}."
        )

    def _with_offsets(self, wall: pd.DatetimeIndex, written: list[Written]) -> pd.DatetimeIndex:
        """In the last moment's offset, unless the wall's clock is the one that steps evenly."""
        zones = {cell.zone for cell in written}
        if len(zones) == 1 and zones - {"", "z", "utc"}:  # A name may have several meanings.
            return wall
        offsets = np.array([cell.offset for cell in written], dtype=float)
        if np.isnan(offsets).all() and zones == {""}:
            return wall
        self._refuse(
            ~(np.abs(offsets) < 24 * 60),
            "has no known time zone, and other rows name one. Write offsets, such as +01:00.",
        )
        instants = (wall - pd.to_timedelta(offsets, unit="min")).tz_localize("UTC")
        if len(set(offsets)) > 1 and _unevenness(wall) < _unevenness(instants):
            return wall
        return instants.tz_convert(timezone(timedelta(minutes=offsets[instants.argmax()])))

    def _in_zone(self, dates: pd.DatetimeIndex, zone: str | None) -> pd.DatetimeIndex:
        if zone is None:
            return dates
        if dates.tz is not None:
            local = dates.tz_convert(zone)
        else:
            # When the clocks go back, an hour is shown twice, and summer's is the earlier.
            summer = ~dates.duplicated("last" if dates[0] > dates[-1] else "first")
            local = dates.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
        wall = dates if dates.tz is None else local.tz_localize(None)
        if _is_by_day(wall) or _unevenness(wall) < _unevenness(local.dropna()):
            return wall
        self._refuse(local.isna(), f"is a time that the clocks of {zone} skip. Check the zone.")
        return local

    def _refuse(self, wrong: ArrayLike, fault: str) -> None:
        if np.any(wrong):
            raise RegardError(f"{self.at(int(np.argmax(wrong)))} {fault}")


def looks_like_dates(cells: Sequence[str]) -> bool:
    """Whether most of these cells are dates that cannot be mistaken for measurements."""
    sample = [cell for cell in cells[:: 1 + len(cells) // 50] if cell]
    days = [take_apart(cell).day for cell in sample if not is_number(cell)]
    formats = [*PLAIN, *(spelling for order in ORDERS.values() for spelling in order)]
    return bool(days) and 2 * len(days_in(days, formats).dropna()) > len(sample)


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in zoneinfo.available_timezones()}


def _number(cell: str) -> float | None:
    value = parse_number(cell)
    return parse_number(cell, ",") if value is None else value


def _tidied(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """A fraction of a day that was cut to four decimals is up to five seconds off its minute."""
    minutes = dates.round("min")
    return minutes if np.abs((minutes - dates).total_seconds()).max() <= 5 else dates


def _is_ordered(dates: pd.DatetimeIndex) -> bool:
    days = dates.normalize()
    return bool(days.is_monotonic_increasing or days.is_monotonic_decreasing)


def _has_no_gap(dates: pd.DatetimeIndex) -> bool:
    dates = dates.unique().sort_values()
    return len(dates) < 3 or dates.equals(Calendar.of(dates).over(dates))


def _in_centuries(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Years of two digits, moved by centuries so that each is near the one before it."""
    years = np.unwrap(dates.year.to_numpy(), period=100)
    years += (_LATEST_MIDDLE - (years.min() + years.max()) // 2) // 100 * 100
    moved, shifts = pd.Series(dates), years - dates.year.to_numpy()
    for shift in set(shifts.tolist()) - {0}:
        moved[shifts == shift] += pd.DateOffset(years=shift)
    return pd.DatetimeIndex(moved) if _is_ordered(pd.DatetimeIndex(moved)) else dates


def _is_by_day(wall: pd.DatetimeIndex) -> bool:
    """Whether all rows have one time of day, so that a change of the clocks moves none."""
    return len(wall) > 1 and (wall - wall.normalize()).nunique() == 1


def _unevenness(dates: pd.DatetimeIndex) -> int:
    """How many neighbours are at one moment, or are not a whole number of steps apart."""
    spans = pd.Series(dates.sort_values()).diff().dropna().dt.total_seconds().mul(1000).round()
    if (moving := spans[spans > 0]).empty:
        return len(spans)
    step = min(moving.mode().iloc[0], 86_400_000)
    return len(spans) - int((moving % step == 0).sum())
