"""A table of positions."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.arguments import MOST_ROWS, check_count
from regard.core.counted import highest
from regard.core.positions import Embedded
from regard.core.weights import draw_normal, empty_weights
from regard.errors import RegardError


@final
@dataclass(frozen=True)
class Learned(Embedded):
    """Position i adds row i of a learned table with `positions` rows.

    Gehring et al. (2017), "Convolutional Sequence to Sequence Learning", section 3.1,
    arXiv:1705.03122.
    """

    name = "learned"
    paper = "Gehring et al. 2017"
    positions: int = 1024

    def __post_init__(self) -> None:
        check_count(self.name, positions=self.positions, most=MOST_ROWS)

    def longest(self) -> int:
        return self.positions

    def build(self, dim: int) -> nn.Module:
        return _Table(self.positions, dim)


class _Table(nn.Module):
    def __init__(self, positions: int, dim: int) -> None:
        super().__init__()
        self.weight = empty_weights(positions, dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_normal(self.weight, 0.5**0.5)  # As large as a sine.

    def forward(self, positions: Tensor) -> Tensor:
        # Positions that only a GPU knows are left to the look-up's own assertion.
        if (last := highest(positions)) is not None and last >= len(self.weight):
            raise RegardError(
                f"Position {last} is past the learned table of {len(self.weight)} positions. Use "
                f"learned(positions={last + 1}) or more, or a computed scheme such as rope."
            )
        return nn.functional.embedding(positions, self.weight)
