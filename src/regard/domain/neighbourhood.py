"""A sliding window on a grid."""

from dataclasses import dataclass
from typing import final

from regard.domain.boxed import Boxed
from regard.domain.boxes import Boxes, Sliding
from regard.domain.grid import Grid, OnGrid, check_odd


@final
@dataclass(frozen=True)
class Neighbourhood(OnGrid, Boxed):
    """On each axis of L cells, cell i sees the K = `kernel` from clip(i - K // 2, 0, L - K) on.

    At a border the window slides inward and does not shrink, and a side shorter than K is seen
    whole. The tokens fill `grid`, [rows, columns] or [frames, rows, columns], in row order, or
    without one a square. The paper's learned bias is left out. Hassani et al. (2022),
    "Neighborhood Attention Transformer", section 3.1, arXiv:2204.07143.
    """

    name = "neighbourhood"
    paper = "Hassani et al. 2022"
    kernel: int = 7
    grid: Grid | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_odd(self.name, self.kernel)

    def covers(self) -> int:
        return self.covering(self.kernel)

    def boxes(self, tokens: int) -> Boxes:
        return tuple(Sliding(side, min(self.kernel, 2 * side)) for side in self.shape(tokens))
