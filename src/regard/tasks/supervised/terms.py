"""What every model of a comparison is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from regard.tasks.options import Options
from regard.tasks.supervised.examples import Dataset
from regard.tasks.terms import BaseTerms

_WARMUP = 100  # Steps, at most.


@dataclass(frozen=True)
class Terms(BaseTerms):
    """`batch_size` counts examples."""

    label_smoothing: float
    varied: dict[str, Any]

    @classmethod
    def settle(cls, options: Options, dataset: Dataset, own: Sequence[str]) -> Self:
        """`own` names the options that say how the task varies its training examples."""
        return cls._of(
            options,
            options.steps or dataset.steps,
            _WARMUP,
            batch_size=min(options.batch_size or dataset.batch_size, len(dataset.train)),
            scale=dataset.scale,
            varied={name: getattr(options, name) for name in own},
        )
