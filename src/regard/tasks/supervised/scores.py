"""Accuracy by class, and error by steps ahead, with bootstrap intervals."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, final

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from regard.core.host import device_of
from regard.results import Ahead, Class, Mistake
from regard.tasks.estimate import Estimate
from regard.tasks.supervised.examples import Examples

_MISTAKES, _STRETCHES, _FEWEST_BLOCKS = 10, 8, 10


@torch.no_grad()
def measure(network: nn.Module, examples: Examples, size: int | None = None) -> Tensor:
    """A row for each example, which is all that the scores need of it."""
    rows = []
    for batch in examples.in_order(size):
        outputs = network(*batch.inputs_on(device_of(network))).cpu().double()
        targets = batch.targets
        rows.append((_errors if targets.is_floating_point() else _answers)(outputs, targets))
    return torch.cat(rows)


def _answers(logits: Tensor, targets: Tensor) -> Tensor:
    """The true class, the likeliest, and the loss in nats."""
    nats = nn.functional.cross_entropy(logits, targets, reduction="none")
    return torch.stack([targets, logits.argmax(1), nats], dim=1)


def _errors(forecasts: Tensor, truth: Tensor) -> Tensor:
    """For each stretch of the horizon: squared errors, known values and absolute errors."""
    known = ~truth.isnan()
    error = (forecasts - truth).where(known, 0)
    by_step = torch.stack([error.square().sum(2), known.sum(2), error.abs().sum(2)], dim=2)
    return torch.stack([by_step[:, a:b].sum(1) for a, b in _stretches(truth.shape[1])], dim=1)


def _stretches(horizon: int) -> list[tuple[int, int]]:
    count = min(horizon, _STRETCHES)
    return list(pairwise(horizon * n // count for n in range(count + 1)))


def _share(sums: NDArray[Any]) -> float:
    return float(sums[0] / max(sums[1], 1))


class Scores(ABC):
    rows: Tensor
    metrics: dict[str, float]
    estimates: list[Estimate]

    @abstractmethod
    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]: ...

    def details(self) -> dict[str, Any]:
        """The keys of one model's evaluation, besides its metrics."""
        return {"examples": len(self.rows), **self.slices(self.estimates[1:])}


@final
class LabelScores(Scores):
    """For a class's own interval, its examples are resampled among themselves."""

    def __init__(self, rows: Tensor, labels: Sequence[str]) -> None:
        self.rows, self.labels = rows, labels
        self._true, self._given = rows[:, :2].long().numpy().T
        hits = np.stack([self._true == self._given, np.ones(len(rows))], axis=1)
        self._counts = dict(sorted(Counter(self._true.tolist()).items()))
        groups = [hits, *(hits[self._true == label] for label in self._counts)]
        self.estimates = [Estimate.of(group, _share) for group in groups]
        self.metrics = {"accuracy": self.estimates[0].value, "loss": float(rows[:, 2].mean())}

    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        classes: list[Class] = []
        for (label, count), estimate in zip(self._counts.items(), estimates, strict=True):
            low, high = estimate.interval
            name, value = self.labels[label], estimate.value
            classes.append(Class(label=name, count=count, accuracy=value, low=low, high=high))
        return {"by_class": classes}

    def details(self) -> dict[str, Any]:
        pairs = zip(self._true.tolist(), self._given.tolist(), strict=True)
        commonest = Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(_MISTAKES)
        mistakes = [
            Mistake(label=self.labels[true], predicted=self.labels[given], count=count)
            for (true, given), count in commonest
        ]
        return super().details() | {"mistakes": mistakes}


@final
class ForecastScores(Scores):
    """Neighbouring windows share most of their future, so whole blocks of them are resampled.

    A block is a horizon long, unless that would leave fewer than ten: Carlstein (1986).
    """

    def __init__(self, rows: Tensor, horizon: int) -> None:
        self.rows, self.horizon = rows, horizon
        count = min(max(len(rows) // horizon, _FEWEST_BLOCKS), len(rows))
        blocks = torch.stack([block.sum(0) for block in rows.tensor_split(count)])
        groups = [blocks.sum(1), *blocks.unbind(1)]
        self.estimates = [Estimate.of(group.numpy(), _share) for group in groups]
        _, known, absolute = rows.sum((0, 1)).tolist()
        self.metrics = {"mse": self.estimates[0].value, "mae": absolute / max(known, 1)}

    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        stretches: list[Ahead] = []
        for (before, last), estimate in zip(_stretches(self.horizon), estimates, strict=True):
            (low, high), mse = estimate.interval, estimate.value
            stretches.append({"from": before + 1, "to": last, "mse": mse, "low": low, "high": high})
        return {"by_horizon": stretches}
