"""Keys or values as a cache keeps them. The decode kernel reads these forms where they lie."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

PAGE = 16  # The tokens in a page, by default.
GROUP = 32  # The numbers that share a step and a minimum.


@dataclass(frozen=True)
class Paged:
    """Token t of row b is pool[table[b, t // page], :, t % page]."""

    pool: Tensor  # [page, kv_head, slot, dim]
    table: Tensor  # [batch, page], int32
    length: int

    @property
    def shape(self) -> torch.Size:
        return torch.Size((len(self.table), self.pool.shape[1], self.length, self.pool.shape[3]))

    @property
    def dtype(self) -> torch.dtype:
        return self.pool.dtype

    @cached_property
    def dense(self) -> Tensor:
        return self.pool[self.table].transpose(1, 2).flatten(2, 3)[:, :, : self.length]


@dataclass(frozen=True)
class Quantized:
    """The older tokens as minimum + step * code, followed by the newest ones, exact.

    A group is 32 tokens of one channel if `along_time`, and else 32 channels of one token (fewer
    in the last group). Each byte holds 8 / bits neighbouring channels, the first in its low bits.
    """

    codes: Tensor  # [batch, kv_head, old token, ceil(dim * bits / 8)], uint8
    # Each [batch, kv_head, old token / 32, dim] or [batch, kv_head, old token, ceil(dim / 32)].
    step: Tensor  # float32
    minimum: Tensor
    exact: Tensor  # [batch, kv_head, new token, dim]
    bits: int  # 2, 4 or 8.
    along_time: bool

    @property
    def shape(self) -> torch.Size:
        batch, heads, newest, dim = self.exact.shape
        return torch.Size((batch, heads, self.codes.shape[2] + newest, dim))

    @property
    def dtype(self) -> torch.dtype:
        return self.exact.dtype

    @cached_property
    def dense(self) -> Tensor:
        dim, axis = self.exact.shape[3], 2 if self.along_time else 3
        shifts = torch.arange(0, 8, self.bits, dtype=torch.uint8, device=self.codes.device)
        codes = ((self.codes[..., None] >> shifts) & (2**self.bits - 1)).flatten(3)[..., :dim]
        step, minimum = (
            x.repeat_interleave(GROUP, axis)[..., :dim] for x in (self.step, self.minimum)
        )
        return torch.cat([(minimum + step * codes).to(self.dtype), self.exact], dim=2)


Stored = Tensor | Paged | Quantized


def dense(x: Stored) -> Tensor:
    """[batch, kv_head, key, dim]"""
    return x if isinstance(x, Tensor) else x.dense
