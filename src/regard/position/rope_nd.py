"""Rotary positions on a grid."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from regard.core.arguments import MOST_ROWS, check_choice, check_count, check_positive
from regard.core.place import Place
from regard.core.positions import Transform
from regard.errors import RegardError
from regard.position.angles import angles
from regard.position.rotation import rotate


@final
@dataclass(frozen=True)
class RoPEND(Transform):
    """rope in which each pair takes its position from one axis of a grid.

    With 2 `axes`, half the pairs use the row and half the column, and each half has the whole
    range of frequencies (Heo et al. 2024, arXiv:2403.13298). With 3, rope's own frequencies go in
    runs of 2 : 3 : 3 to time, row and column (Wang et al. 2024, "Qwen2-VL", arXiv:2409.12191).
    Coordinates come from a layer's `positions`, or from reading the tokens row by row into `grid`:
    [columns] or [rows, columns]. A pattern beside it that names a grid lends it that one. With
    none of these, a token's position stands on every axis.
    """

    name = "rope-nd"
    paper = "Heo et al. 2024; Wang et al. 2024"
    axes: int = 2
    grid: tuple[int, ...] | None = None
    base: float = 10000.0

    def __post_init__(self) -> None:
        check_count(self.name, axes=self.axes)
        check_choice(self.name, (2, 3), axes=self.axes)
        check_positive(self.name, base=self.base)
        if self.grid is not None:
            if not isinstance(self.grid, tuple | list) or len(self.grid) != self.axes - 1:
                shape = "[columns]" if self.axes == 2 else "[rows, columns]"
                raise RegardError(
                    f"rope-nd: with {self.axes} axes, grid is {shape}, not {self.grid}."
                )
            object.__setattr__(self, "grid", tuple(self.grid))
            for size in self.grid:
                check_count(self.name, grid=size, most=MOST_ROWS)

    def __call__(self, x: Tensor, place: Place) -> Tensor:
        pairs, coordinates = x.shape[-1] // 2, self._coordinates(place).unbind(-1)
        if pairs < self.axes:
            raise RegardError(
                f"rope-nd needs a pair of channels for each of {self.axes} axes, and the heads are "
                f"{x.shape[-1]} wide. Use fewer and wider heads."
            )
        if self.axes == 2:
            runs = [angles(along, pairs - pairs % 2, self.base) for along in coordinates]
        else:
            space = max(3 * pairs // 8, 1)
            sizes = [pairs - 2 * space, space, space]
            runs = [
                angles(along, 2 * pairs, self.base).split(sizes, dim=-1)[axis]
                for axis, along in enumerate(coordinates)
            ]
        return rotate(x, torch.cat(runs, dim=-1), "half")

    def _coordinates(self, place: Place) -> Tensor:
        if (given := place.coordinates) is not None:
            if given.shape[2] != self.axes:
                raise RegardError(
                    f"The positions have {given.shape[2]} axes, and rope-nd expects {self.axes}. "
                    f"Use rope-nd(axes={given.shape[2]})."
                )
            return given
        if self.grid is None:
            return place.at[..., None].expand(-1, -1, self.axes)
        rest = place.at
        inner: list[Tensor] = []
        for size in reversed(self.grid):
            rest, inner = rest // size, [rest % size, *inner]
        return torch.stack([rest, *inner], dim=-1)
