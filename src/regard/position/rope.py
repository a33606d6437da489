"""Rotary positions."""

from dataclasses import dataclass
from typing import Literal, final

import torch
from torch import Tensor

from regard.core.arguments import check_choice, check_count, check_positive
from regard.core.parts import Transform
from regard.errors import RegardError
from regard.position.angles import angles


@final
@dataclass(frozen=True)
class RoPE(Transform):
    """Rotate pair n of q and k by position * base ** (-2n / r), so scores see only offsets.

    The first r = `channels` channels rotate; by default, all that make pairs. The layout `half`
    pairs n with n + r / 2, and `interleaved` pairs 2n with 2n + 1. Su et al. (2021),
    "RoFormer", section 3.2, arXiv:2104.09864.
    """

    name = "rope"
    base: float = 10000.0
    layout: Literal["half", "interleaved"] = "half"
    channels: int | None = None

    def __post_init__(self) -> None:
        check_positive(self.name, base=self.base)
        check_choice(self.name, ("half", "interleaved"), layout=self.layout)
        check_count(self.name, least=2, channels=self.channels)
        if self.channels and self.channels % 2:
            raise RegardError(f"rope rotates pairs, so channels must be even, not {self.channels}.")

    def __call__(self, x: Tensor, positions: Tensor) -> Tensor:
        dim = x.shape[-1]
        r = self.channels or max(dim - dim % 2, 2)
        if r > dim:
            raise RegardError(
                f"rope cannot rotate {r} channels of heads that are {dim} wide. "
                "Lower channels, or use fewer and wider heads."
            )
        angle = angles(positions[:, None], r, self.base)  # [batch, 1, time, pair]
        wide = torch.promote_types(x.dtype, torch.float32)
        cos, sin = angle.cos().to(wide), angle.sin().to(wide)
        half = self.layout == "half"
        a, b = x[..., :r].chunk(2, dim=-1) if half else (x[..., 0:r:2], x[..., 1:r:2])
        pair = [a * cos - b * sin, a * sin + b * cos]
        turned = torch.stack(pair, dim=-2 if half else -1).flatten(-2).to(x.dtype)
        return turned if r == dim else torch.cat([turned, x[..., r:]], dim=-1)
