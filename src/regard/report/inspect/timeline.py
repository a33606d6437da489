"""A forecast beside its history and the steps attended: as a page, for a terminal, and as JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Group, RenderableType
from rich.text import Text
from torch import Tensor

from regard.errors import counted
from regard.report import templates
from regard.report.formats import escaped
from regard.report.table import Table

_DIGITS = 4  # Significant ones, of a weight.
_ROWS, _HEAVIEST = 8, 5


@dataclass(frozen=True, kw_only=True)
class Timeline:
    model: str
    source: str
    channels: Sequence[str]
    dates: Sequence[str]  # Of the history's steps, and then of the forecast's.
    # Each is [step, channel], with NaN for what is not known.
    history: NDArray[np.float64]
    forecast: NDArray[np.float64]
    truth: NDArray[np.float64]
    patches: Sequence[tuple[int, int]]  # Each token's first and last step.
    # For each layer, [channel, head, query, key]; or [1, ...] if a token holds every channel.
    weights: Sequence[Tensor]
    causal: bool
    channel: int  # What is shown first. It counts from 0, and the layer and head from 1.
    layer: int
    head: int | None

    @property
    def title(self) -> str:
        steps, last = counted(len(self.forecast), "step"), self.dates[len(self.history) - 1]
        return f"The forecast of {steps} after {last}"

    def facts(self) -> dict[str, Any]:
        """Of each map, the last patch's row and the mean of all rows: [channel, head, patch]."""
        series = {name: _listed(getattr(self, name)) for name in ("history", "forecast", "truth")}
        layers = [
            {"last": _rounded(weights[:, :, -1]), "mean": _rounded(weights.mean(2))}
            for weights in self.weights
        ]
        names = {"model": self.model, "input": self.source, "channels": list(self.channels)}
        return {**names, "dates": self.dates, **series, "patches": self.patches, "layers": layers}


def render(shown: Timeline) -> str:
    start = {
        "channel": shown.channel,
        "layer": shown.layer - 1,
        "head": shown.head and shown.head - 1,
    }
    data = shown.facts() | {"start": start}
    return templates.fill("inspect/timeline.html", shown=shown, data=data, digits=_DIGITS)


def summary(shown: Timeline) -> RenderableType:
    name = escaped(shown.channels[shown.channel])
    parts: list[RenderableType] = [Text(f"{shown.title}, for {name}", "bold"), _forecast(shown)]
    if shown.weights:
        layer = shown.weights[shown.layer - 1]
        heads = layer[shown.channel % len(layer), :, -1]
        which = f"head {shown.head}" if shown.head else "the mean of its heads"
        lead = f"\nWhat the last patch attends to most in layer {shown.layer}, by {which}"
        weights = heads[shown.head - 1] if shown.head else heads.mean(0)
        parts += [Text(lead, "bold"), _heaviest(shown, weights)]
    return Group(*parts)


def _forecast(shown: Timeline) -> RenderableType:
    forecast, truth = shown.forecast[:, shown.channel], shown.truth[:, shown.channel]
    steps = np.unique(np.linspace(0, len(forecast) - 1, _ROWS).round().astype(int)).tolist()
    known = ~np.isnan(truth)
    columns = {"Forecast": forecast} | ({"Truth": truth} if known.any() else {})
    rows = [
        [
            shown.dates[len(shown.history) + n],
            str(n + 1),
            *(_number(float(c[n])) for c in columns.values()),
        ]
        for n in steps
    ]
    table = Table(["Date", "Ahead", *columns], rows)
    if not known.any():
        return table
    error = _number(np.abs(forecast - truth)[known].mean())
    over = counted(int(known.sum()), "known step")
    return Group(table, Text(f"The mean absolute error is {error}, over {over}."))


def _heaviest(shown: Timeline, weights: Tensor) -> Table:
    rows = []
    for patch in weights.abs().argsort(descending=True, stable=True)[:_HEAVIEST].tolist():
        first, last = shown.patches[patch]
        span = " to ".join(dict.fromkeys([shown.dates[first], shown.dates[last]]))
        rows.append([span, str(len(shown.history) - 1 - last), f"{float(weights[patch]):.3g}"])
    return Table(["Patch", "Steps back", "Weight"], rows)


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:.6g}"


def _listed(values: NDArray[np.float64]) -> list[list[float | None]]:
    """[channel, step], as JSON can hold it."""
    return [[None if math.isnan(x) else x for x in channel] for channel in values.T.tolist()]


def _rounded(weights: Tensor) -> Any:
    numbers = [float(f"{weight:.{_DIGITS}g}") for weight in weights.flatten().tolist()]
    return torch.tensor(numbers, dtype=torch.float64).view(weights.shape).tolist()
