"""What every model of a series is: a map from `lookback` steps to the next `horizon`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.models.architecture import Architecture, Scale

_TEXTBOOK_INPUTS, _TEXTBOOK_HORIZON = (336, 7), 96


@dataclass(frozen=True, kw_only=True)
class SeriesSettings(Architecture):
    task = "forecast"
    lookback: int | None = None
    horizon: int | None = None
    channels: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, lookback=self.lookback, horizon=self.horizon, channels=self.channels)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        if spec:
            raise RegardError(
                f"{self.name} has no attention, so it takes no spec. Try forecaster:{spec}."
            )
        lookback, channels = scale.inputs or _TEXTBOOK_INPUTS
        horizon = scale.outputs or _TEXTBOOK_HORIZON
        shape = {"lookback": lookback, "horizon": horizon, "channels": channels}
        for name, size in shape.items():
            if scale.inputs and (own := getattr(self, name)) not in (None, size):
                flag = "--columns" if name == "channels" else f"--{name}"
                raise RegardError(
                    f"{self.name} says {name}={own}, but the task has {size}. Leave it out of the "
                    f"model's name, and use {flag}, which holds for every model alike."
                )
        return self.filled(**shape)

    def widths(self) -> list[Self]:
        return [self]


class Forecaster(nn.Module, ABC):
    causal = False  # Whether it can give a forecast at every step of one pass.

    def __init__(self, s: SeriesSettings) -> None:
        super().__init__()
        assert s.lookback and s.horizon and s.channels
        self.lookback, self.horizon, self.channels = s.lookback, s.horizon, s.channels

    def forward(self, history: Tensor, every_step: bool = False) -> Tensor:
        """What follows [example, step, channel], as [example, ahead, channel].

        With `every_step`, a causal model gives [example, step, ahead, channel]: at each step, the
        forecast from that step and the ones before it.
        """
        steps = "any number of steps" if self.causal else f"{self.lookback} steps"
        fits = history.ndim == 3 and history.is_floating_point() and history.shape[1] > 0
        if not fits or history.shape[2] != self.channels or not self._reads(history.shape[1]):
            raise RegardError(
                f"This forecaster takes floating-point numbers, [example, step, channel], with "
                f"{steps} and {self.channels} channels, but got {history.dtype} "
                f"{list(history.shape)}."
            )
        return self._at_every_step(history) if every_step else self._forecast(history)

    def _reads(self, steps: int) -> bool:
        return self.causal or steps == self.lookback

    @abstractmethod
    def _forecast(self, history: Tensor) -> Tensor: ...

    def _at_every_step(self, history: Tensor) -> Tensor:
        raise RegardError(
            "This forecaster reads a whole window at once, so it has one output. For one at every "
            "step, train forecaster(causal=true)."
        )
