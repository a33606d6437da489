"""A pattern on a grid, lowered: each query sees a box of cells, which is some runs of keys.

In row order a box has a run for each of its rows. Boxes that tile the grid can be laid end to end
instead, so that each is one run and fills the kernels' tiles.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from regard.core.host import sent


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


class Layout(NamedTuple):
    """A grid's tokens in some order. Each tensor has a row for each place in that order."""

    cells: Tensor  # [token]: the cell that stands there, counted in row order.
    spans: Tensor  # [token, n, 2]: the places that it sees, as in `Lowered.spans`.
    offsets: Tensor  # [token, axis]: where in its own box it lies.


def layout(boxes: Boxes, box_by_box: bool, device: torch.device) -> Layout:
    """With the tokens in row order, or box by box, for which every axis must be a `Cut`."""
    sides = [along.side for along in boxes]
    strides = [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]
    cells = torch.arange(math.prod(sides), device=device)
    at = torch.stack([cells // step % side for step, side in zip(strides, sides, strict=True)])
    reach = [along.reach(x) for along, x in zip(boxes, at, strict=True)]
    first, last = (torch.stack(ends) for ends in zip(*reach, strict=True))  # [axis, token]
    steps, offsets = sent(strides, cells.dtype, device)[:, None], (at - first).T
    if box_by_box:
        corners, cells = (first * steps).sum(0).sort(stable=True)
        spans = torch.stack([torch.searchsorted(corners, corners, right=n) for n in (False, True)])
        return Layout(cells, spans.T[:, None].int().contiguous(), offsets[cells])

    # From the last axis that prunes on, a box is one run. Each earlier axis repeats that run.
    inner = max([0, *(axis for axis, along in enumerate(boxes) if along.most < along.side)])
    start, end = ((x * steps).sum(0) for x in (first, torch.cat([first[:inner], last[inner:] - 1])))
    spans = torch.stack([start, end + 1], dim=1)[:, None]
    for axis, along in enumerate(boxes[:inner]):
        nth = torch.arange(along.most, device=device)[:, None, None]
        within = nth < (last - first)[axis, :, None, None, None]
        repeated = spans[:, None] + nth * strides[axis]
        spans = (repeated * within).transpose(1, 2).flatten(1, 2)
    return Layout(cells, spans.int(), offsets)
