"""What every model of a comparison is given, whatever the task."""

from dataclasses import dataclass, fields
from typing import Any, Self

from regard.models.architecture import Architecture, Scale
from regard.tasks.options import Options
from regard.training.precision import Precision
from regard.training.recipe import OptimizerName, Recipe


@dataclass(frozen=True)
class BaseTerms:
    """Each run saves them. A field that is added must be None unless the user sets it."""

    steps: int | None  # One of steps and minutes is set.
    minutes: float | None
    lr: float | None  # If None, each architecture has its own.
    batch_size: int
    warmup: int
    weight_decay: float
    clip: float
    validations: int
    average: int
    patience: int | None
    precision: Precision
    optimizer: OptimizerName
    scale: Scale

    @classmethod
    def _of(cls, options: Options, steps: int, longest_warmup: int, **settled: Any) -> Self:
        """What is not `settled` is as in the options. With minutes, `steps` is an estimate."""
        settled["steps"] = None if options.minutes else steps
        if options.warmup is None:
            settled["warmup"] = min(steps // 10, longest_warmup)
        left = (field.name for field in fields(cls) if field.name not in settled)
        return cls(**settled, **{name: getattr(options, name) for name in left})

    def recipe(self, architecture: Architecture, seed: int) -> Recipe:
        own: dict[str, Any] = {"lr": self.lr or architecture.learning_rate, "seed": seed}
        values = vars(self) | own
        return Recipe(**{field.name: values[field.name] for field in fields(Recipe)})
