"""A pattern on a grid, lowered: each query sees a box of cells, which is some runs of keys.

In row order a box has a run for each of its rows, and a kernel's tile holds few of its keys. So the
tokens of a large grid are put in order by blocks, whose keys are wanted by the same queries.
"""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from regard.domain.grid import Grid


class Along(ABC):
    """What a pattern does along one axis of the grid. It is a frozen value."""

    side: int

    @property
    @abstractmethod
    def most(self) -> int:
        """The most cells that a query sees."""

    @abstractmethod
    def reach(self, at: Tensor) -> tuple[Tensor, Tensor]:
        """The cells that a query at this coordinate sees: [first, last)."""


@dataclass(frozen=True)
class Cut(Along):
    """The axis is cut every `size` cells, starting at `shift`. A query sees its own piece."""

    side: int
    size: int
    shift: int = 0

    @property
    def most(self) -> int:
        return min(self.size, self.side)

    def reach(self, at: Tensor) -> tuple[Tensor, Tensor]:
        first = at - (at - self.shift) % self.size
        return first.clamp(min=0), (first + self.size).clamp(max=self.side)


@dataclass(frozen=True)
class Sliding(Along):
    """A query sees the `size` cells that are nearest to it."""

    side: int
    size: int

    @property
    def most(self) -> int:
        return min(self.size, self.side)

    def reach(self, at: Tensor) -> tuple[Tensor, Tensor]:
        first = (at - self.size // 2).clamp(0, self.side - self.most)
        return first, first + self.most


Boxes = tuple[Along, ...]  # One for each axis.
_BLOCKS: dict[int, Grid] = {2: (8, 8), 3: (4, 4, 4)}  # Each is one tile of the kernels.


class Layout(NamedTuple):
    """A grid's tokens in some order. Each tensor has a row for each place in that order."""

    cells: Tensor  # [token]: the cell that stands there, counted in row order.
    spans: Tensor  # [token, n, 2]: the places that it sees, as in `Lowered.spans`.
    offsets: Tensor  # [token, axis]: where in its own box it lies.


def layout(boxes: Boxes, by_blocks: bool, device: torch.device) -> Layout:
    """With the tokens in order by blocks, or else in row order."""
    sides = [along.side for along in boxes]
    blocks = _blocks(boxes) if by_blocks else [Cut(side, side) for side in sides]
    cells = torch.arange(math.prod(sides), device=device)
    strides = [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]

    def cell_at(coordinates: list[Tensor]) -> Tensor:
        return sum(map(torch.mul, coordinates, strides), cells.new_zeros(()))

    at = [cells // stride % side for stride, side in zip(strides, sides, strict=True)]
    corners = [block.reach(x)[0] for block, x in zip(blocks, at, strict=True)]
    cells = cell_at(corners).argsort(stable=True)
    places, at = cells.argsort(), [x[cells] for x in at]

    reach = [along.reach(x) for along, x in zip(boxes, at, strict=True)]
    spans = []
    for run in itertools.product(*_runs(boxes, blocks, reach)):
        real = functools.reduce(torch.logical_and, [first < last for first, last in run])
        start = places[cell_at([first for first, _ in run]) * real]
        end = places[cell_at([last - 1 for _, last in run]) * real] + 1
        spans.append(torch.stack([start, end], dim=1) * real[:, None])
    offsets = [x - first for x, (first, _) in zip(at, reach, strict=True)]
    return Layout(cells, torch.stack(spans, dim=1).int(), torch.stack(offsets, dim=1))


def _blocks(boxes: Boxes) -> list[Cut]:
    """Where the pattern cuts an axis, its own pieces."""
    return [
        along if isinstance(along, Cut) else Cut(along.side, size)
        for along, size in zip(boxes, _BLOCKS[len(boxes)], strict=True)
    ]


def _runs(
    boxes: Boxes, blocks: list[Cut], reach: list[tuple[Tensor, Tensor]]
) -> list[list[tuple[Tensor, Tensor]]]:
    """Cuts each axis of the boxes, so that the cells of any piece have consecutive places.

    That holds in one block, for a piece that is whole on the last axes and thin on the first.
    """
    runs, whole = [], True
    for along, block, (first, last) in reversed([*zip(boxes, blocks, reach, strict=True)]):
        fills = along == block or along.most == block.most == along.side
        if not whole:
            cuts = [first + n for n in range(1, along.most)]
        elif fills or block.most == along.side:
            cuts = []
        else:
            more = math.ceil((along.most - 1) / block.size)
            cuts = [block.reach(first)[1] + n * block.size for n in range(more)]
        runs.append([*itertools.pairwise([first, *(cut.minimum(last) for cut in cuts), last])])
        whole = whole and fills
    return runs[::-1]
