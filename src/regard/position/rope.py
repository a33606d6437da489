"""Rotary positions."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from regard.core.place import Place
from regard.core.positions import Transform
from regard.position.angles import frequencies
from regard.position.rotation import (
    Layout,
    along_a_line,
    check_rotation,
    rotate_at,
    rotated_channels,
)


@final
@dataclass(frozen=True)
class RoPE(Transform):
    """Rotate pair n of q and k by position * base ** (-2n / r), so scores see only offsets.

    The first r = `channels` channels rotate; by default, all that make pairs. The layout `half`
    pairs n with n + r / 2, and `interleaved` pairs 2n with 2n + 1. Su et al. (2021),
    "RoFormer", section 3.2, arXiv:2104.09864.
    """

    name = "rope"
    paper = "Su et al. 2021"
    base: float = 10000.0
    layout: Layout = "half"
    channels: int | None = None

    def __post_init__(self) -> None:
        check_rotation(self.name, self.base, self.layout, self.channels)

    def __call__(self, x: Tensor, place: Place) -> Tensor:
        r = rotated_channels(self.name, self.channels, x.shape[-1])
        return rotate_at(x, along_a_line(self.name, place), self._frequencies, r, self.layout)

    def _frequencies(self, r: int, device: torch.device) -> Tensor:
        return frequencies(r, self.base, device)
