"""What every model of a comparison is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from regard.models.architecture import Architecture, Scale
from regard.tasks.options import Options
from regard.tasks.supervised.examples import Dataset
from regard.training.precision import Precision
from regard.training.recipe import OptimizerName, Recipe

_LONGEST_WARMUP = 100


@dataclass(frozen=True)
class Terms:
    steps: int | None
    minutes: float | None
    lr: float | None  # None leaves it to each architecture.
    batch_size: int  # Examples.
    warmup: int
    label_smoothing: float
    weight_decay: float
    clip: float
    validations: int
    average: int
    patience: int | None
    precision: Precision
    optimizer: OptimizerName
    scale: Scale
    varied: dict[str, Any]

    @classmethod
    def settle(cls, options: Options, dataset: Dataset, own: Sequence[str]) -> Self:
        """`own` names the options that say how the task varies its training examples."""
        steps = options.steps or dataset.steps
        return cls(
            steps=None if options.minutes else steps,
            minutes=options.minutes,
            lr=options.lr,
            batch_size=min(options.batch_size or dataset.batch_size, len(dataset.train)),
            warmup=min(steps // 10, _LONGEST_WARMUP) if options.warmup is None else options.warmup,
            label_smoothing=options.label_smoothing,
            weight_decay=options.weight_decay,
            clip=options.clip,
            validations=options.validations,
            average=options.average,
            patience=options.patience,
            precision=options.precision,
            optimizer=options.optimizer,
            scale=dataset.scale,
            varied={name: getattr(options, name) for name in own},
        )

    def recipe(self, architecture: Architecture, seed: int) -> Recipe:
        return Recipe.under(self, self.lr or architecture.learning_rate, seed)
