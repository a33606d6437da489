"""Attention to neighbours."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.arguments import check_count
from regard.core.parts import Pattern
from regard.core.sight import POSITIONS


@final
@dataclass(frozen=True)
class SlidingWindow(Pattern):
    """Query i sees the keys with |i - j| < window: when causal, `window` keys with its own.

    Child et al. (2019), "Generating Long Sequences with Sparse Transformers", section 4.3,
    arXiv:1904.10509; Beltagy, Peters and Cohan (2020), "Longformer", arXiv:2004.05150.
    """

    name = "sliding-window"
    paper = "Child et al. 2019; Beltagy et al. 2020"
    window: int = 256

    def __post_init__(self) -> None:
        check_count(self.name, window=self.window)

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return (query - key).abs() < min(self.window, POSITIONS)

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        window = min(self.window, POSITIONS)  # A wider one could overflow the sum.
        return [(query - window + 1, query + window)]

    def horizon(self) -> int:
        return self.window - 1

    def covers(self) -> int:
        return self.window
