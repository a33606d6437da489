"""The forecast task."""

import math
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from regard.models.series.forecaster import Forecaster
from regard.tasks.forecast.dataset import dataset_of, file_of, series_of
from regard.tasks.forecast.objective import ForecastObjective
from regard.tasks.forecast.trained import ForecastModel
from regard.tasks.forecast.windows import Windows
from regard.tasks.options import Options
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.tasks.supervised.examples import Dataset
from regard.tasks.supervised.task import Readout, Supervised

_SAMPLES = 3


class Forecast(Supervised):
    name = "forecast"
    default_model = "forecaster:patchtst"
    baselines = ("linear", "last-value", "seasonal", "conv", "gru")
    own_settings = (
        *("data", "valid", "test", "split", "columns", "sheet", "decimal"),
        *("lookback", "horizon", "dates", "gaps", "repeats"),
    )
    defaults: ClassVar[dict[str, Any]] = {"validations": 10, "average": 2}

    @staticmethod
    def default_models() -> list[str]:
        return ["last-value", "seasonal", "linear", "conv", "gru", Forecast.default_model]

    @staticmethod
    def read(options: Options) -> Readout:
        series = series_of(options)
        values, dates = series.values, series.spelt()
        ranges = zip(series.channels, np.nanmin(values, 0), np.nanmax(values, 0), strict=True)
        lines = {
            "Read": f"{len(series):,} steps of {series.calendar}, {series.span(0, len(series))}",
            "Channels": ", ".join(f"{name} ({low:g} to {high:g})" for name, low, high in ranges),
        }
        if missing := int(np.isnan(values).sum()):
            lines["Missing"] = f"{missing:,} of {values.size:,} values, which are never scored"
        rows = (
            dict(
                zip(series.names, [date, *(None if math.isnan(x) else x for x in row)], strict=True)
            )
            for date, row in zip(dates, values.tolist(), strict=True)
        )
        samples = [
            "  ".join([date, *(f"{value:g}" for value in row)])
            for date, row in zip(dates[:_SAMPLES], values, strict=False)
        ]
        return Readout(series.place, lines, rows, series.dropped, samples)

    def prepare(self, options: Options, origins: Origins | None) -> Dataset:
        return dataset_of(options, origins.models[0].facts if origins else None)

    @staticmethod
    def load(stored: Stored) -> ForecastModel:
        stored.expect(Forecast.name)
        return ForecastModel(cast(Forecaster, stored.network()), stored.facts)

    @staticmethod
    def examples(model: ForecastModel, options: Options) -> Windows:
        return model.windows(model.read(file_of(options), options))

    def objective(self, network: Any) -> ForecastObjective:
        train = replace(cast(Windows, self.dataset.train), every_step=network.causal)
        return ForecastObjective(replace(self.dataset, train=train), self.terms)
