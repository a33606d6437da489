"""Forecasts that repeat the past, and have nothing to learn."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.models.architecture import Scale
from regard.models.series.forecaster import Forecaster, SeriesSettings


@final
@dataclass(frozen=True, kw_only=True)
class LastValueSettings(SeriesSettings):
    name = "last-value"

    def build(self, vocabulary: int) -> Forecaster:
        return Repeat(self, 1)

    @property
    def learning_rate(self) -> float:
        return 0.0


@final
@dataclass(frozen=True, kw_only=True)
class SeasonalSettings(SeriesSettings):
    """Repeats the last `period` steps: by default the calendar's cycle, such as a day of hours."""

    name = "seasonal"
    period: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, period=self.period)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        s = super().resolve(spec, scale)
        assert s.lookback and s.horizon
        period = s.period or scale.season or min(s.horizon, s.lookback)
        if period > s.lookback:
            raise RegardError(
                f"seasonal cannot repeat {period} steps from a look-back of {s.lookback}. "
                f"Shorten its period, or give --lookback {period}."
            )
        return replace(s, period=period)

    def build(self, vocabulary: int) -> Forecaster:
        assert self.period
        return Repeat(self, self.period)

    @property
    def learning_rate(self) -> float:
        return 0.0


class Repeat(Forecaster):
    def __init__(self, s: SeriesSettings, period: int) -> None:
        super().__init__(s)
        self.period = period

    def _forecast(self, history: Tensor) -> Tensor:
        ahead = torch.arange(self.horizon, device=history.device)
        return history[:, ahead % self.period - self.period]
