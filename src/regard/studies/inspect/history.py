"""`inspect` for a series: its history, the forecast, and the steps that the model attends to."""

import numpy as np
import pandas as pd

from regard.data.series.dates import STEPS, DateColumn, Style
from regard.data.series.series import Series
from regard.errors import RegardError, unknown, warn
from regard.layers.record import record
from regard.models.series.patched import PatchedForecaster
from regard.report.inspect import timeline
from regard.studies.inspect.choices import check_no_choice, index_of
from regard.studies.inspect.exhibit import Exhibit
from regard.tasks.forecast.dataset import reading_of
from regard.tasks.forecast.trained import ForecastModel
from regard.tasks.supervised.predictor import Request


def exhibit(model: ForecastModel, given: object, request: Request) -> Exhibit:
    """`given` is a file or a DataFrame. The history ends at `request.at`, or else at its end."""
    if request.rolling:
        raise RegardError("rolling is a setting of predict. Choose one forecast with --at.")
    series = model.read(given, request.options)
    stop = len(series) if request.at is None else _step_at(model, series, request) + 1
    start = max(stop - model.lookback, 0)
    with record(model.network) as maps:
        forecast = model._forecast(series.filled[:stop], f"{series.place} up to that date")
    maps = {name: weights.float().cpu() for name, weights in maps.items()}
    layers = list(maps.values())
    if not layers:
        check_no_choice(model.name, request)
        warn(f"{model.name} has no attention, so there is only its forecast to see.")
    else:
        layer = layers[index_of("layer", request.layer or len(layers), len(layers))]
        index_of("head", request.head or 1, layer.shape[1])

    known = series.values[stop : stop + model.horizon]
    truth = np.pad(known, ((0, model.horizon - len(known)), (0, 0)), constant_values=np.nan)
    dates = series.dates[start : stop + model.horizon]
    dates = dates.union(series.calendar.after(dates[-1], model.horizon - len(known)))
    shown = timeline.Timeline(
        model=model.name,
        source=series.place,
        channels=series.channels,
        dates=series.calendar.spell(dates),
        history=series.values[start:stop],
        forecast=forecast,
        truth=truth,
        patches=_patches(model, stop - start) if maps else [],
        weights=layers,
        causal=model.network.causal,
        channel=_channel(series, request.channel),
        layer=request.layer or len(maps),
        head=request.head,
    )
    page, summary = timeline.render(shown), timeline.summary(shown)
    return Exhibit(shown.title, maps, shown.facts(), page, summary)


def _patches(model: ForecastModel, steps: int) -> list[tuple[int, int]]:
    assert isinstance(model.network, PatchedForecaster)
    cut = model.network.patches
    return [(max(first, 0), first + cut.patch - 1) for first in cut.starts(steps)]


def _step_at(model: ForecastModel, series: Series, request: Request) -> int:
    """The date is read as the file's are, or else in ISO form."""
    at, spelt = str(request.at).strip(), series.spelt()
    if at in spelt:
        return spelt.index(at)
    form = Style.named(reading_of(request.options, model.facts).dates).form
    form = STEPS if series.calendar.unit == "step" else form
    column, fault = DateColumn("--at", "--at", [at], [1]), "is no date, or an ambiguous one"
    for style in (Style(form), Style()):
        try:
            (date,), _ = column.read(style)
        except RegardError:
            continue
        if len(steps := _same(series.dates, date).nonzero()[0]):
            return int(steps[0])
        fault = f"is not among the dates of {series.place}"
    raise RegardError(
        f"--at {at!r} {fault}. Give the date at which the history ends, from "
        f"{series.span(0, len(series))}."
    )


def _same(dates: pd.DatetimeIndex, date: pd.Timestamp) -> np.ndarray:
    """A date without a zone is by the series' own clock."""
    if dates.tz is None or date.tz is None:
        return np.asarray(dates.tz_localize(None) == date.tz_localize(None))
    return np.asarray(dates == date)


def _channel(series: Series, name: str | None) -> int:
    """By default the last, which is where a table's target usually is."""
    if name is None:
        return len(series.channels) - 1
    numbered = list(enumerate(series.channels))
    names = {str(n + 1): n for n, _ in numbered} | {own.casefold(): n for n, own in numbered}
    names |= {own: n for n, own in numbered}
    if (found := names.get(str(name), names.get(str(name).casefold()))) is None:
        raise unknown("channel", str(name), series.channels)
    return found
