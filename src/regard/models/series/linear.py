"""One linear map from each channel's past to its future, shared by the channels.

Zeng et al. (2022), "Are Transformers Effective for Time Series Forecasting?", arXiv:2205.13504,
with each window standardised as `patchtst` does it.
"""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.models.series.forecaster import Forecaster, SeriesSettings
from regard.nn.series import standardised


@final
@dataclass(frozen=True, kw_only=True)
class LinearSettings(SeriesSettings):
    name = "linear"

    def build(self, vocabulary: int) -> Forecaster:
        return LinearMap(self)

    @property
    def learning_rate(self) -> float:
        assert self.lookback
        return 0.055 / self.lookback**0.5


class LinearMap(Forecaster):
    def __init__(self, s: LinearSettings) -> None:
        super().__init__(s)
        self.map = nn.Linear(self.lookback, self.horizon)
        nn.init.zeros_(self.map.weight)
        nn.init.zeros_(self.map.bias)

    def _forecast(self, history: Tensor) -> Tensor:
        standard, mean, deviation = standardised(history)
        return self.map(standard.mT).mT * deviation + mean
