"""A trained forecaster, which takes dated tables or arrays, and answers in their units."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.data.series.reader import read_series
from regard.data.series.series import Series
from regard.data.sources import File
from regard.data.tables.numerals import DECIMALS
from regard.errors import RegardError, counted, warn
from regard.models.series.forecaster import Forecaster
from regard.tasks.forecast.dataset import reading_of
from regard.tasks.forecast.windows import Scaling, Windows, at_once
from regard.tasks.options import Options
from regard.tasks.supervised.predictor import Predictor, Request, Table


class ForecastModel(Predictor):
    """A loaded forecaster. It offers `predict`."""

    task = "forecast"
    takes = ("columns", "sheet", "decimal", "dates", "gaps", "repeats", "rolling", "at", "channel")
    network: Forecaster

    def __init__(self, network: Forecaster, facts: Mapping[str, Any]) -> None:
        super().__init__()
        self.network, self.facts = network, facts
        self.channels: list[str] = facts["names"][1:]
        self.lookback, self.horizon = network.lookback, network.horizon
        self.scaling = Scaling(**facts["scaling"])

    def predict(self, history: Any, **settings: Any) -> Any:
        """The steps that follow a history, in its own units.

        A file or a DataFrame with dates gives a DataFrame. An array, [step, channel], gives one
        that is [ahead, channel]. With `rolling=True` there is a forecast for each row, from that
        row and earlier ones; an array's are [step, ahead, channel]. The other settings are the
        flags of `regard predict`.
        """
        request = self.request(**settings)
        if isinstance(history, str | os.PathLike | pd.DataFrame | pd.Series):
            table = self.table(history, request)
            frame = pd.DataFrame(list(table.rows), columns=list(table.header))
            return frame.set_index(_as_dates(frame.pop(table.header[0])))
        values = self._checked(history)
        if request.rolling:
            return self._rolling(values, request.options.batch_size)
        return self._forecast(values)

    def table(self, source: Any, request: Request) -> Table:
        for name in ("at", "channel"):
            if getattr(request, name) is not None:
                raise RegardError(f"{name} is a setting of inspect, not of predict. Leave it out.")
        series = self.read(source, request.options)
        if request.rolling:
            return self._row_for_row(series, request.options.batch_size)
        forecast = self._forecast(series.filled, series.place)
        dates = series.calendar.spell(series.calendar.after(series.dates[-1], self.horizon))
        rows = [[date, *values] for date, values in zip(dates, forecast.tolist(), strict=True)]
        return Table(series.names, rows, headed=True, spec=".15g")

    def read(self, source: Any, options: Options) -> Series:
        reading = reading_of(options, self.facts)
        if isinstance(source, pd.DataFrame | pd.Series):
            reading = replace(reading, decimal=(decimal := reading.decimal or "point"))
            is_dated = not pd.api.types.is_integer_dtype(source.index)
            text = source.to_csv(index=is_dated, decimal=DECIMALS[decimal])
            source = File("the DataFrame", text.encode())
        elif not isinstance(source, str | os.PathLike):
            raise RegardError(
                f"A series with dates is a file or a DataFrame, not a {type(source).__name__}."
            )
        series = read_series(source, reading, self.facts["names"])
        if series.dropped:
            counts = ", ".join(f"{count:,} ({why})" for why, count in series.dropped.items())
            warn(f"Rows of {series.place} were left out: {counts}.")
        if str(series.calendar) != self.facts["step"]:
            warn(
                f"{series.place} has steps of {series.calendar}, but the model learned from steps "
                f"of {self.facts['step']}."
            )
        return series

    def windows(self, series: Series) -> Windows:
        return Windows.over(series, range(len(series)), self.scaling, self.lookback, self.horizon)

    def _forecast(
        self, values: NDArray[np.float64], place: str = "The history"
    ) -> NDArray[np.float64]:
        """[ahead, channel], from the last look-back of [step, channel]."""
        self._check_length(len(values), place)
        history = self.scaling.standard(values[-self.lookback :])
        return self.scaling.original(self._run(history[None])[0])

    def _rolling(
        self, values: NDArray[np.float64], size: int | None, place: str = "The history"
    ) -> NDArray[np.float64]:
        """[step, ahead, channel]. Only a causal model forecasts from less than a look-back."""
        self._check_length(len(values), place)
        history = self.scaling.standard(values)
        forecasts = history.new_full((len(history), self.horizon, history.shape[1]), math.nan)
        if self.network.causal:
            forecasts[: self.lookback] = self._run(history[None, : self.lookback], True)[0]
        if len(history) >= self.lookback:
            batches = history.unfold(0, self.lookback, 1).mT.split(
                size or at_once(history.shape[1])
            )
            forecasts[self.lookback - 1 :] = torch.cat([self._run(batch) for batch in batches])
        return self.scaling.original(forecasts)

    def _row_for_row(self, series: Series, size: int | None) -> Table:
        """Each row's date, the first and last dates that it forecasts, and each channel's steps."""
        calendar, name = series.calendar, series.date_name
        leads = list(dict.fromkeys([1, self.horizon]))
        header = [name, *(f"{name}+{n}" for n in leads)]
        header += [f"{c}+{n}" for c in series.channels for n in range(1, self.horizon + 1)]
        dates = [series.spelt(), *(calendar.spell(calendar.later(series.dates, n)) for n in leads)]
        forecasts = self._rolling(series.filled, size, series.place).swapaxes(1, 2)
        cells = np.where(np.isnan(forecasts), np.array(None), forecasts).reshape(len(series), -1)
        by_step = [[*when, *what] for *when, what in zip(*dates, cells.tolist(), strict=True)]
        rows = [[None] * len(header) if n is None else by_step[n] for n in series.steps_of_rows]
        if blank := sum(row[-1] is None for row in rows):
            early = f", or fewer than {self.lookback:,} steps behind them"
            warn(
                f"{blank:,} of the {len(rows):,} rows have no forecast. They have no values"
                f"{'' if self.network.causal else early}."
            )
        return Table(header, rows, headed=True, spec=".15g")

    @torch.no_grad()
    def _run(self, history: Tensor, every_step: bool = False) -> Tensor:
        device = next(self.network.parameters(), history).device
        forecast = self.network(history.to(device), every_step).float().cpu()
        if not forecast.isfinite().all():
            raise RegardError(
                f"{self.name} gives numbers that are not finite on this history. Look for extreme "
                "values with `regard data forecast`."
            )
        return forecast

    def _check_length(self, steps: int, place: str) -> None:
        if steps < self.lookback and not self.network.causal:
            raise RegardError(
                f"{place} has {counted(steps, 'step')}, and {self.name} looks back on "
                f"{self.lookback:,}. Give it more history, or train with a lower --lookback."
            )

    def _checked(self, history: Any) -> NDArray[np.float64]:
        wanted = f"numbers, [step, channel], for {', '.join(self.channels)}"
        try:
            values = np.asarray(history.detach().cpu() if isinstance(history, Tensor) else history)
            values = values.astype(float)
        except (TypeError, ValueError):
            raise RegardError(f"A history is a file, a DataFrame or {wanted}.") from None
        values = values[:, None] if values.ndim == 1 else values
        if values.shape[1:] != (len(self.channels),) or not len(values):
            raise RegardError(f"{self.name} takes {wanted}, but got {list(np.shape(history))}.")
        if len(wrong := np.argwhere(~np.isfinite(values))):
            step, channel = wrong[0]
            raise RegardError(
                f"Step {step} of {self.channels[channel]} is {values[step, channel]}. Fill it in, "
                "or give a DataFrame with dates and gaps='carry'."
            )
        return values


def _as_dates(spelt: pd.Series) -> pd.Series:
    if spelt.dropna().str.fullmatch(r"-?\d+").all():  # Steps that are only counted.
        return pd.to_numeric(spelt)
    offsets = spelt.dropna().str.extract(r"([+-]\d\d:\d\d)$")[0]
    return pd.to_datetime(spelt, format="ISO8601", utc=offsets.nunique() > 1)
