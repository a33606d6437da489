"""A series as examples: each is a stretch of history, and the steps that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.data.series.series import Series
from regard.errors import RegardError
from regard.tasks.supervised.examples import Batch, Examples, hash_of

_SEQUENCES_AT_ONCE = 512


@dataclass(frozen=True)
class Scaling:
    """Each channel's mean and standard deviation in the training part."""

    mean: list[float]
    deviation: list[float]

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Self:
        varies = np.nanmax(values, 0) > np.nanmin(values, 0)
        return cls(
            np.nanmean(values, 0).tolist(), np.where(varies, np.nanstd(values, 0), 1).tolist()
        )

    def standard(self, values: NDArray[np.float64]) -> Tensor:
        return torch.from_numpy((values - self.mean) / self.deviation).float()

    def original(self, standard: Tensor) -> NDArray[np.float64]:
        """Rounded to about a millionth of a deviation, below which float32 holds only noise."""
        values = standard.cpu().double().numpy() * self.deviation + self.mean
        for channel, deviation in enumerate(self.deviation):
            values[..., channel] = values[..., channel].round(
                5 - int(np.floor(np.log10(deviation)))
            )
        return values


def at_once(channels: int) -> int:
    return max(_SEQUENCES_AT_ONCE // channels, 1)


@dataclass(frozen=True, eq=False)
class Windows(Examples):
    series: Series
    history: Tensor  # [step, channel], in which the last known value stands for a missing one.
    truth: Tensor  # The same, with NaN there.
    origins: Tensor  # For each window, the first step that it forecasts.
    lookback: int
    horizon: int
    every_step: bool = False  # The targets are those of each step of the history.

    @classmethod
    def over(
        cls, series: Series, part: range, scaling: Scaling, lookback: int, horizon: int
    ) -> Self:
        """Each window whose future is in `part` and not all unknown. It may look further back."""
        history, truth = scaling.standard(series.filled), scaling.standard(series.values)
        origins = torch.arange(len(series))[
            max(part.start, lookback) : max(part.stop - horizon + 1, 0)
        ]
        known = torch.cat([origins.new_zeros(1), truth.isfinite().any(1).cumsum(0)])
        origins = origins[known[origins + horizon] > known[origins]]
        if part and not len(origins):
            raise RegardError(
                f"{series.place} has no window in the {len(part):,} rows from "
                f"{series.span(part.start, part.stop)}. One needs {lookback:,} rows to look back "
                f"on, then {horizon:,} to forecast with a known value among them. Give more rows, "
                "or train with a lower --lookback or --horizon."
            )
        return cls(series, history, truth, origins, lookback, horizon)

    def __post_init__(self) -> None:
        object.__setattr__(self, "at_once", at_once(self.history.shape[1]))

    def __len__(self) -> int:
        return len(self.origins)

    def batch(self, indices: Tensor, training: bool = False) -> Batch:
        past = self.origins[indices, None] + torch.arange(-self.lookback, 0)
        ahead = torch.arange(1, self.horizon + 1)
        if self.every_step:
            return Batch((self.history[past], True), self.truth[past[..., None] + ahead])
        return Batch((self.history[past],), self.truth[past[:, -1:] + ahead])

    def hashes(self) -> Sequence[int]:
        """A window is known by its first forecast step: its date, and the values either side."""
        dates, values = self.series.spelt(), self.series.filled
        return [hash_of(dates[n], values[n - 1 : n + 1].tolist()) for n in self.origins.tolist()]
