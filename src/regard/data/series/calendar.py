"""The step between a series' dates: a fixed span, business days, or months."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from pandas import offsets

_DAY = pd.Timedelta(days=1)
_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_MONTHLY = (offsets.MonthBegin, offsets.MonthEnd, offsets.BMonthBegin, offsets.BMonthEnd)
_SPARSEST = 1000  # Steps for each row, beyond which a calendar is not written out.


@dataclass(frozen=True)
class Calendar:
    offset: Any  # What pandas adds to a date to give the next.
    count: float
    unit: str

    @classmethod
    def of(cls, dates: pd.DatetimeIndex, counted: bool = False) -> Self:
        """The calendar that holds most of these rising dates, and of those the fewest others."""
        span = pd.Series(dates).diff().mode().iloc[0]
        seconds = span.total_seconds()
        if counted:
            return cls(span, seconds, "step")
        unit = next((unit for unit, size in _UNITS.items() if not seconds % size), "second")
        choices = [cls(span, seconds / _UNITS[unit], unit)]
        if span == _DAY and dates[-1] - dates[0] >= 7 * _DAY:
            choices += [cls(offsets.BusinessDay(), 1, "business day")]
        elif 13 * _DAY <= span <= 17 * _DAY:
            halves = (offsets.SemiMonthBegin(), offsets.SemiMonthBegin(day_of_month=16))
            choices += [cls(half, 1, "half-month") for half in (*halves, offsets.SemiMonthEnd())]
        elif span >= 28 * _DAY:
            months = max(int(pd.Series(12 * dates.year + dates.month).diff().mode().iloc[0]), 1)
            steps = [*(kind(months) for kind in _MONTHLY), pd.DateOffset(months=months)]
            size = (months // 12, "year") if months % 12 == 0 else (months, "month")
            choices = [*(cls(step, *size) for step in steps), *choices]

        def misfit(calendar: Self) -> tuple[int, int]:
            grid = calendar.over(dates)
            return (0, 0) if grid is None else (-int(dates.isin(grid).sum()), len(grid))

        return min(choices, key=misfit)

    def over(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
        """Every step from the first date to the last, unless they are too many to list."""
        fixed = isinstance(self.offset, pd.Timedelta)
        if fixed and (dates[-1] - dates[0]) / self.offset > _SPARSEST * len(dates):
            return None
        return pd.date_range(dates[0], dates[-1], freq=self.offset)

    def later(self, dates: Any, steps: int) -> Any:
        """A date, or each of some dates, so many steps on."""
        if isinstance(self.offset, offsets.MonthEnd | offsets.BMonthEnd):
            dates = dates + 0 * self.offset  # A month's last trading day stands for its end.
        return dates + steps * self.offset

    def after(self, date: pd.Timestamp, steps: int) -> pd.DatetimeIndex:
        return pd.DatetimeIndex([self.later(date, n + 1) for n in range(steps)], tz=date.tz)

    @property
    def season(self) -> int | None:
        """The steps in the shortest cycle that people and the weather keep: a day, week or year."""
        cycles = {"month": 12, "half-month": 24, "week": 52, "business day": 5, "day": 7}
        cycles |= {"hour": 24, "minute": 1440, "second": 86_400}
        steps = cycles.get(self.unit, 0) / self.count
        return int(steps) if steps > 1 and steps.is_integer() else None

    def spell(self, dates: pd.DatetimeIndex) -> list[str]:
        """In ISO form, with a time if the steps have one."""
        if self.unit == "step":
            return [str(seconds) for seconds in dates.as_unit("s").asi8]
        whole_days = self.unit not in ("hour", "minute", "second") and dates.is_normalized
        return [str(date.date() if whole_days else date) for date in dates]

    def __str__(self) -> str:
        return f"{self.count:g} {self.unit}{'s' * (self.count != 1)}"
