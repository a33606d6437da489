"""Attention along one axis of a grid at a time."""

from dataclasses import dataclass, replace
from typing import final

from regard.core.arguments import check_count
from regard.core.stages import Site, Stage
from regard.domain.boxed import Boxed
from regard.domain.boxes import Boxes, Cut
from regard.domain.grid import Grid, OnGrid
from regard.errors import RegardError


@final
@dataclass(frozen=True)
class Axial(OnGrid, Boxed):
    """A cell sees its own column; in the next layer, its own row.

    The tokens fill `grid`, [rows, columns] or [frames, rows, columns], in row order, or without
    one a square. The layers of a stack take the axes in turn, so that two, or three for a clip,
    join every pair of cells. `along` fixes the axis, counting from 0. Ho et al. (2019), "Axial
    Attention in Multidimensional Transformers", section 3, arXiv:1912.12180.
    """

    name = "axial"
    paper = "Ho et al. 2019"
    grid: Grid | None = None
    along: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, least=0, along=self.along)

    def covers(self) -> int:
        return self.covering(1)

    def period(self) -> int:
        return self.axes if self.along is None else 1

    def build(self, site: Site) -> Stage:
        return replace(self, along=self._along(site.depth))

    def boxes(self, tokens: int) -> Boxes:
        along, sides = self._along(0), enumerate(self.shape(tokens))
        return tuple(Cut(side, side if axis == along else 1) for axis, side in sides)

    def _along(self, depth: int) -> int:
        if (self.along or 0) >= self.axes:
            raise RegardError(
                f"axial: the grid has {self.axes} axes, so along must be below that, "
                f"but is {self.along}."
            )
        return depth % self.axes if self.along is None else self.along
