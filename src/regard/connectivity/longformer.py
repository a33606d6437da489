"""A window, and a few tokens that see and are seen by all."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.parts import Pattern
from regard.core.sight import POSITIONS


@final
@dataclass(frozen=True)
class Longformer(Pattern):
    """Query i sees key j if |i - j| < window, or if either is among the first `globals` tokens.

    Global rows use the same projections as the others. Beltagy, Peters and Cohan (2020),
    "Longformer", section 3.1, arXiv:2004.05150.
    """

    name = "longformer"
    paper = "Beltagy et al. 2020"
    window: int = 256
    globals: int = 1

    def __post_init__(self) -> None:
        check_count(self.name, window=self.window)
        check_count(self.name, least=0, globals=self.globals)

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        near = (query - key).abs() <= self.horizon()
        return near | (query < self.pinned()) | (key < self.pinned())

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        first = torch.zeros_like(query)
        everyone = torch.where(query < self.pinned(), POSITIONS, first + self.pinned())
        return [(first, everyone), (query - self.horizon(), query + self.horizon() + 1)]

    def horizon(self) -> int:
        return min(self.window - 1, POSITIONS)

    def pinned(self) -> int:
        return min(self.globals, POSITIONS)

    def covers(self) -> int:
        return self.window + self.globals
