"""The score by which each task ranks its models."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Metric(NamedTuple):
    key: str
    name: str
    sign: int  # 1 if higher is better, and -1 if lower is.

    def of(self, scored: Mapping[str, Any]) -> float:
        """Its value in a summary or a difference."""
        return float(scored[self.key])


METRICS = {
    "translation": Metric("bleu", "BLEU", 1),
    "language": Metric("loss", "loss", -1),
    "recall": Metric("accuracy", "accuracy", 1),
    **dict.fromkeys(("sentiment", "image", "video", "graph"), Metric("accuracy", "accuracy", 1)),
    "forecast": Metric("mse", "MSE", -1),
}
