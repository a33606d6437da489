"""A sliding window on a grid."""

from dataclasses import dataclass, replace
from typing import Self, final

from regard.core.parts import Widths
from regard.domain.boxed import Boxed
from regard.domain.boxes import Boxes, Sliding
from regard.domain.grid import Grid, OnGrid, check_odd

_KERNEL = 7


@final
@dataclass(frozen=True)
class Neighbourhood(OnGrid, Boxed):
    """On each axis of L cells, cell i sees the K = `kernel` from clip(i - K // 2, 0, L - K) on.

    K is odd: 7, or in a model with a small grid up to half its shorter side. At a border the
    window slides inward and does not shrink, and a side shorter than K is seen whole. The tokens
    fill `grid`, [rows, columns] or [frames, rows, columns], in row order, or without one a square.
    The paper's learned bias is left out. Hassani et al. (2022), "Neighborhood Attention
    Transformer", section 3.1, arXiv:2204.07143.
    """

    name = "neighbourhood"
    paper = "Hassani et al. 2022"
    tiles = False
    kernel: int | None = None
    grid: Grid | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_odd(self.name, self.kernel)

    @property
    def size(self) -> int:
        return self.kernel or _KERNEL

    def sized(self, widths: Widths) -> Self:
        return replace(self, kernel=self.size)

    def on(self, grid: Grid) -> Self:
        half = max((min(grid[-2:]) // 2 - 1) | 1, 3)
        return replace(super().on(grid), kernel=self.kernel or min(half, _KERNEL))

    def covers(self) -> int:
        return self.covering(self.size)

    def boxes(self, tokens: int) -> Boxes:
        return tuple(Sliding(side, min(self.size, 2 * side)) for side in self.shape(tokens))
