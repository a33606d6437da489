"""Windows on a grid, which shift from layer to layer."""

import math
from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.parts import Widths
from regard.core.stages import LearnedStage, Site, Stage, Weighted
from regard.core.terms import ByOffset, Product
from regard.core.weights import draw_normal, empty_weights
from regard.domain.boxed import Boxed, reads_positions
from regard.domain.boxes import Boxes, Cut
from regard.domain.grid import Grid, OnGrid

_WINDOW = 7
_WIDEST = 128  # The table has (2 * window - 1) ** axes rows.


@final
@dataclass(frozen=True)
class Swin(OnGrid, Weighted):
    """Cells attend if (coordinate + M - z) // M agrees on each axis, with s_ij += table[i - j, h].

    M is `window`: 7, or in a model with a small grid half its shorter side. i - j is the offset on
    each axis. The shift z is M // 2 at odd depths and 0 at even ones; it stays 0 if the shorter
    side is M or less, and along a clip's time if its frames are. The tokens fill `grid`,
    [rows, columns] or [frames, rows, columns], in row order, or without one a square. Windows at a
    border are smaller, where the paper's code pads them. Liu et al. (2021), "Swin Transformer",
    section 3.2, arXiv:2103.14030.
    """

    name = "swin"
    paper = "Liu et al. 2021"
    window: int | None = None
    grid: Grid | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, window=self.window, most=_WIDEST)

    @property
    def size(self) -> int:
        return self.window or _WINDOW

    def sized(self, widths: Widths) -> Self:
        return replace(self, window=self.size)

    def on(self, grid: Grid) -> Self:
        half = max(math.ceil(min(grid[-2:]) / 2), 2)
        return replace(super().on(grid), window=self.window or min(half, _WINDOW))

    def covers(self) -> int:
        return self.covering(self.size)

    def period(self) -> int:
        return 2

    def build(self, site: Site) -> Stage:
        return _Windows(self, site)


class _Windows(LearnedStage, Boxed):
    def __init__(self, part: Swin, site: Site) -> None:
        super().__init__()
        self.part, self.shift = part, part.size // 2 * (site.depth % 2)
        offsets = (2 * part.size - 1) ** part.axes
        self.table = empty_weights(offsets, site.heads)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_normal(self.table, 0.02)

    def boxes(self, tokens: int) -> Boxes:
        shape, size = self.part.shape(tokens), self.part.size
        deciding = [*shape[:-2], *[min(shape[-2:])] * 2]
        return tuple(
            Cut(side, size, self.shift * (length > size))
            for side, length in zip(shape, deciding, strict=True)
        )

    def fillings(self, most: int) -> list[int]:
        return self.part.fillings(most)

    def biased(self, call: Call, offsets: Tensor) -> Call:
        """With offsets as digits in base 2M - 1, two numbers differ by a row of the table."""
        size, axes = self.part.size, self.part.axes
        numbers = _number(offsets, 2 * size - 1, axes)
        if not reads_positions(call):  # The spans keep packed sequences apart.
            sight = replace(
                call.sight, query_positions=numbers, key_positions=numbers, segments=None
            )
            return replace(call, sight=sight).adding(ByOffset(self.table.flip(0).T[None, :, None]))
        # Other parts need the true positions, so each cell of a window gets a channel instead.
        cells = torch.arange(size**axes, device=offsets.device)[:, None]
        digits = cells // size ** torch.arange(axes - 1, -1, -1, device=offsets.device) % size
        rows = numbers[..., None] - _number(digits, 2 * size - 1, axes) + len(self.table) // 2
        of_key = (_number(offsets, size, axes)[:, None, :, None] == cells.T).to(self.table.dtype)
        return call.adding(Product(self.table[rows].movedim(3, 1), of_key))


def _number(digits: Tensor, base: int, count: int) -> Tensor:
    return (digits * base ** torch.arange(count - 1, -1, -1, device=digits.device)).sum(-1)
