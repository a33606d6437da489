"""A generated series whose future is in its past, at a distance that keeps changing.

Each value is nearly the one a cycle earlier, and the cycle's length is drawn anew for each spell.
One linear map reads fixed distances, so it can only average over the lengths. Attention can find
the earlier patch that looks like the latest, wherever it is, and copy what followed.
"""

import numpy as np
import pandas as pd

from regard.data.series.calendar import Calendar
from regard.data.series.series import Series

NAME = "generated cycles"
LOOKBACK, HORIZON = 64, 8
_STEPS, _CHANNELS = 24_000, ("north", "south")
_SPELL, _SHORTEST, _LONGEST = 400, 9, 24
_KEPT = 0.97  # The correlation of a value with the one a cycle earlier.
_LEVEL, _DEVIATION = 50.0, 10.0
ABOUT = (
    f"Each generated channel repeats a random shape, which drifts a little with "
    f"each cycle, and every {_SPELL} steps the cycle takes a new length from {_SHORTEST} to "
    f"{_LONGEST}. A model must find an earlier match for the latest values, and copy what followed."
)


def generate() -> Series:
    random = np.random.default_rng(0)
    values = random.normal(size=(_STEPS, len(_CHANNELS)))
    lengths = random.integers(_SHORTEST, _LONGEST + 1, (_STEPS // _SPELL + 1, len(_CHANNELS)))
    channels = np.arange(len(_CHANNELS))
    for step in range(_LONGEST, _STEPS):
        earlier = values[step - lengths[step // _SPELL], channels]
        values[step] = _KEPT * earlier + (1 - _KEPT**2) ** 0.5 * values[step]
    dates = pd.date_range("2020-01-01", periods=_STEPS, freq="h")
    values = (_LEVEL + _DEVIATION * values).round(2)
    return Series(NAME, "date", _CHANNELS, Calendar.of(dates), dates, values, range(_STEPS))
