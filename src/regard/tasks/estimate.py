"""A score with its bootstrap resamples: Koehn (2004)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A score on the test set, and on each resample of it.

    Every model is scored on the same resamples, so estimates can be averaged and subtracted.
    """

    value: float
    resampled: NDArray[np.float64]

    @classmethod
    def of(cls, counts: NDArray[Any], score: Callable[[NDArray[Any]], float]) -> Self:
        """`counts` has a row for each test item, and `score` reads the sum of some rows."""
        random, size = np.random.default_rng(0), len(counts)
        draws = (
            np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
        )
        return cls(score(counts.sum(0)), np.array([score(times @ counts) for times in draws]))

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    @staticmethod
    def mean(estimates: Sequence["Estimate"]) -> "Estimate":
        value = float(np.mean([estimate.value for estimate in estimates]))
        return Estimate(value, np.mean([estimate.resampled for estimate in estimates], axis=0))

    @property
    def interval(self) -> tuple[float, float]:
        """The middle 95% of the resamples."""
        low, high = np.percentile(self.resampled, [2.5, 97.5])
        return float(low), float(high)

    @property
    def p(self) -> float:
        """For a difference: twice the share of resamples that do not keep its sign."""
        against = np.count_nonzero(self.resampled * np.sign(self.value) <= 0)
        return min(1.0, 2 * (int(against) + 1) / (len(self.resampled) + 1))
