"""Dropout of attention weights, as a hash of where each weight is.

Every backend that drops weights uses this function (csrc/head.h has the kernels' copy), so they
agree on a seed, and a backward pass finds the mask again without storing it.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.tile import Tile

_LOW_32 = 0xFFFFFFFF


@dataclass(frozen=True)
class Dropout:
    rate: float
    seed: Tensor  # A scalar, so that compiled graphs draw a new one on each call.

    @staticmethod
    def draw(rate: float) -> "Dropout | None":
        """Takes a seed from PyTorch's global generator."""
        return Dropout(rate, torch.randint(_LOW_32, (), device="cpu")) if rate else None

    @property
    def threshold(self) -> int:
        """A weight is dropped when its hash is below this."""
        return min(int(self.rate * 2**32), _LOW_32)

    @property
    def keep_scale(self) -> float:
        return 1 / (1 - self.rate) if self.rate < 1 else 0.0

    def __call__(self, weights: Tensor, tile: Tile) -> Tensor:
        kept = self.keeps(len(weights), weights.shape[1], *tile.indices())
        return weights * kept * self.keep_scale

    def keeps(self, batch: int, heads: int, query: Tensor, key: Tensor) -> Tensor:
        """Which weights stay, [batch, head, ...], for indices that broadcast to two axes."""
        return _hash(self.seed, batch, heads, query, key) >= self.threshold


def hash_pairs(seed: Tensor, batch: int, heads: int, tile: Tile) -> Tensor:
    """A whole number below 2^32 for each of [batch, head, query, key]."""
    return _hash(seed, batch, heads, *tile.indices())


def _hash(seed: Tensor, batch: int, heads: int, query: Tensor, key: Tensor) -> Tensor:
    head = torch.arange(batch * heads, device=key.device)
    of_head = scramble((scramble(seed) + head) & _LOW_32).view(batch, heads, 1, 1)
    of_row = scramble(of_head ^ query)
    return scramble(of_row ^ (key * 0x9E3779B1 & _LOW_32))


def scramble(x: Tensor) -> Tensor:
    """A hash from 32 bits to 32 bits, held in int64."""
    x = (x ^ (x >> 16)) * 0x21F0AAAD & _LOW_32
    x = (x ^ (x >> 15)) * 0x735A2D97 & _LOW_32
    return x ^ (x >> 15)
