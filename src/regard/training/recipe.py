"""How a model is trained."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from torch import nn

from regard.training.precision import Precision, suited_to

OptimizerName = Literal["muon", "adamw"]


@dataclass(frozen=True)
class Recipe:
    steps: int | None  # One of steps and minutes is set.
    minutes: float | None
    seed: int
    lr: float  # The peak learning rate.
    warmup: int  # Steps.
    weight_decay: float
    clip: float  # The largest norm of a gradient.
    validations: int  # Spread evenly over the run, each with a checkpoint.
    average: int  # How many of the last checkpoints are averaged.
    patience: int | None  # Stop after this many validations without a better loss.
    precision: Precision
    optimizer: OptimizerName = "muon"

    def suited_to(self, model: nn.Module) -> Self:
        return replace(self, precision=suited_to(model, self.precision))

    def progress(self, step: int, seconds: float) -> float:
        """The share of the run that is done, from 0 to 1."""
        if self.steps is not None:
            return min(step / self.steps, 1.0)
        assert self.minutes
        return min(seconds / (60 * self.minutes), 1.0)

    def rate(self, step: int, seconds: float) -> float:
        """Rises linearly over the warm-up, holds, and falls to 0 over the run's last two thirds."""
        left = 1 - self.progress(step, seconds)
        return self.lr * min((step + 1) / max(self.warmup, 1), 1.0, 1.5 * left)
