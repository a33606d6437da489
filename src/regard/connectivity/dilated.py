"""A window with gaps."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.arguments import check_count
from regard.core.parts import Pattern
from regard.core.sight import POSITIONS


@final
@dataclass(frozen=True)
class Dilated(Pattern):
    """Query i sees the keys with (i - j) mod rate = 0 and |i - j| < window * rate.

    When causal that is `window` keys, with its own. Beltagy, Peters and Cohan (2020),
    "Longformer", section 3.1, arXiv:2004.05150.
    """

    name = "dilated"
    paper = "Child et al. 2019; Beltagy et al. 2020"
    window: int = 128
    rate: int = 2

    def __post_init__(self) -> None:
        check_count(self.name, window=self.window, rate=self.rate)

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return ((query - key) % self.stride() == 0) & ((query - key).abs() <= self.horizon())

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(query - self.horizon(), query + self.horizon() + 1)]

    def stride(self) -> int:
        return min(self.rate, POSITIONS)

    def horizon(self) -> int:
        return min((self.window - 1) * self.rate, POSITIONS)

    def covers(self) -> int:
        return self.window if self.rate == 1 else 1
