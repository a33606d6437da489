"""Attention within fixed chunks."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.arguments import check_count
from regard.core.parts import Pattern
from regard.core.sight import POSITIONS


@final
@dataclass(frozen=True)
class Chunked(Pattern):
    """Query i sees the keys with i // size = j // size, counted from the first real token.

    Parmar et al. (2018), "Image Transformer", section 3.3, arXiv:1802.05751.
    """

    name = "chunked"
    paper = "Parmar et al. 2018"
    size: int = 256

    def __post_init__(self) -> None:
        check_count(self.name, size=self.size)

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return query // self.covers() == key // self.covers()

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        first = query - query % self.covers()
        return [(first, first + self.covers())]

    def horizon(self) -> int:
        return self.size - 1

    def covers(self) -> int:
        return min(self.size, POSITIONS)
