"""The positions that a Vision Transformer adds to its tokens."""

import math

import torch
from torch import Tensor, nn

from regard.core.positions import Embedded
from regard.domain.grid import Grid
from regard.position.learned import Learned


class Positions(nn.Module):
    """A vector for each of the `first` tokens, and one for each cell of `grid` in row order.

    If the grid is that of one frame, all the frames of a clip get the same vectors.
    """

    def __init__(self, scheme: Embedded, first: int, grid: Grid, dim: int) -> None:
        super().__init__()
        self.first, self.cells = first, math.prod(grid)
        self.computed = None if isinstance(scheme, Learned) else scheme.build(dim)
        if self.computed is None:
            self.weight = nn.Parameter(torch.cat([torch.randn(first, dim), _waves(grid, dim)]))

    def forward(self, x: Tensor) -> Tensor:
        if self.computed is None:
            table: Tensor = self.weight
        else:
            table = self.computed(torch.arange(self.first + self.cells, device=x.device))
        frames = (x.shape[1] - self.first) // self.cells
        of_first, of_cells = table.to(x.dtype).split([self.first, self.cells])
        return x + torch.cat([of_first, of_cells.repeat(frames, 1)])


def _waves(grid: Grid, dim: int) -> Tensor:
    """A table's first values, [cell, dim]: cosines along each axis in turn.

    A random table would have to learn which cells are neighbours, and that takes many pictures.
    """
    channel = torch.arange(dim)
    axis, harmonic = channel % len(grid), channel // len(grid)
    sides = torch.tensor(grid)[axis]
    cells = torch.cartesian_prod(*map(torch.arange, grid))
    half_turns = 1 + harmonic % (sides - 1).clamp(min=1)
    return torch.cos(torch.pi * half_turns * (cells[:, axis] + 0.5) / sides)
