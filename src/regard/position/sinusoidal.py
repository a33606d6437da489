"""The Transformer's positions."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_positive
from regard.core.positions import Embedded
from regard.position.angles import angles


@final
@dataclass(frozen=True)
class Sinusoidal(Embedded):
    """Channel 2n gets sin(i w_n) and channel 2n + 1 gets cos(i w_n), w_n = base ** (-2n / D).

    Vaswani et al. (2017), "Attention Is All You Need", section 3.5, arXiv:1706.03762.
    """

    name = "sinusoidal"
    paper = "Vaswani et al. 2017"
    base: float = 10000.0

    def __post_init__(self) -> None:
        check_positive(self.name, base=self.base)

    def build(self, dim: int) -> nn.Module:
        return _Waves(dim, self.base)


class _Waves(nn.Module):
    def __init__(self, dim: int, base: float) -> None:
        super().__init__()
        self.dim, self.base = dim, base

    def forward(self, positions: Tensor) -> Tensor:
        angle = angles(positions, self.dim, self.base)
        return torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(-2)[..., : self.dim]
