"""Choosing which slots of a cache stay."""

import torch
from torch import Tensor


def worthiest(worth: Tensor, count: int) -> Tensor:
    """Where the `count` highest stand on the last axis, in order. Of equals, the later win."""
    return worth.argsort(dim=-1, stable=True)[..., worth.shape[-1] - count :].sort().values


def latest(real: Tensor, count: int) -> Tensor:
    """The last `count` of the real tokens, along the last axis."""
    return real & (real.cumsum(-1) > real.sum(-1, keepdim=True) - count)


def slots_of(blocks: Tensor, size: int) -> Tensor:
    """From [batch, block] to the slots of those blocks, [batch, 1, slot]."""
    return (blocks[..., None] * size + torch.arange(size, device=blocks.device)).flatten(1)[:, None]
