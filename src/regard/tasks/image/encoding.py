"""How pixels and labels become a network's inputs and targets. A run saves it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from regard.data.pictures.album import Album, natural
from regard.data.pictures.canvas import Canvas

_WHITE = 255


@dataclass(frozen=True)
class Encoding:
    canvas: Canvas
    labels: Sequence[str]
    mean: Sequence[float]  # For each channel, where white is 1.
    deviation: Sequence[float]

    @classmethod
    def learn(cls, train: Album, labels: set[str]) -> Self:
        """The statistics are those of the training part alone."""
        levels = np.arange(_WHITE + 1) / _WHITE
        counts = np.zeros((train.pixels.shape[1], _WHITE + 1))
        for example in train.pixels:
            counts += [np.bincount(channel.ravel(), minlength=_WHITE + 1) for channel in example]
        shares = counts / counts.sum(1, keepdims=True)
        mean = (shares * levels).sum(1)
        deviation = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1)).clip(min=1 / _WHITE)
        canvas, classes = Canvas.of(train.pixels.shape[1:]), sorted(labels, key=natural)
        return cls(canvas, classes, mean.round(6).tolist(), deviation.round(6).tolist())

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> Self:
        canvas = Canvas.of(facts["shape"], facts["resampling"])
        return cls(canvas, _distinct(facts["labels"]), [*facts["mean"]], [*facts["deviation"]])

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "labels": list(self.labels),
            "shape": list(self.canvas.shape),
            "mean": list(self.mean),
            "deviation": list(self.deviation),
            "resampling": self.canvas.resampling,
        }

    def standardised(self, pixels: Tensor) -> Tensor:
        """From bytes, [example, channel, (frame,) row, column]."""
        mean, deviation = (
            torch.tensor(each, device=pixels.device).view(-1, *[1] * (pixels.ndim - 2))
            for each in (self.mean, self.deviation)
        )
        return (pixels / _WHITE - mean) / deviation


def _distinct(labels: Sequence[str]) -> list[str]:
    """ImageNet has a crane that flies and a crane that lifts. Such labels get their numbers."""
    counts = Counter(labels)
    return [f"{label} ({n})" if counts[label] > 1 else label for n, label in enumerate(labels)]
