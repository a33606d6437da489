"""The few likeliest tokens of a large vocabulary."""

import torch
from torch import Tensor

_BLOCK = 128


def likeliest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `scores.topk(count)` for [row, token], which on a CPU goes through them one by one.

    The best tokens lie in the blocks with the best maxima, and a maximum takes whole vectors.
    """
    rows, size = scores.shape
    blocks = size // _BLOCK
    if blocks < 8 * count or not scores.is_cpu:
        return scores.topk(count)
    whole = blocks * _BLOCK
    best = scores[:, :whole].unflatten(1, (blocks, _BLOCK)).amax(2).topk(count).indices
    inside = (best[:, :, None] * _BLOCK + torch.arange(_BLOCK)).flatten(1)
    tokens = torch.cat([inside, torch.arange(whole, size).expand(rows, -1)], dim=1)
    found, places = scores.gather(1, tokens).topk(count)
    return found, tokens.gather(1, places)
