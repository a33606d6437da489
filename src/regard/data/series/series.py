"""A series: one value for each channel at each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regard.data.series.calendar import Calendar


@dataclass(frozen=True, eq=False)
class Series:
    place: str
    date_name: str
    channels: Sequence[str]
    calendar: Calendar
    dates: pd.DatetimeIndex  # Rising.
    values: NDArray[np.float64]  # [step, channel], with NaN where the file has none.
    steps_of_rows: Sequence[int | None]  # For each row of the file, unless it was dropped.
    dropped: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.dates)

    @property
    def names(self) -> list[str]:
        return [self.date_name, *self.channels]

    @cached_property
    def filled(self) -> NDArray[np.float64]:
        """The values, with the last known one in place of each that is missing."""
        return pd.DataFrame(self.values).ffill().to_numpy(copy=True)

    def spelt(self, steps: slice = slice(None)) -> list[str]:
        return self.calendar.spell(self.dates[steps])

    def span(self, start: int, stop: int) -> str:
        return " to ".join(self.calendar.spell(self.dates[[start, stop - 1]]))
