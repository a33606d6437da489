"""From a vector for each token to one for the text."""

from typing import Literal

import torch
from torch import Tensor, nn

from regard.heads.unprojected import Unprojected
from regard.layers.attention import Attention
from regard.nn import SetPooling

Pooling = Literal["attention", "mean", "first", "set"]


def new_pool(kind: Pooling, dim: int, heads: int, queries: int) -> nn.Module:
    """A module from [batch, time, dim] and a mask to [batch, dim]."""
    if kind == "attention":
        return _OneQuery(dim)
    if kind == "set":
        return _Set(dim, heads, queries)
    return _Mean() if kind == "mean" else _First()


class _Mean(nn.Module):
    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            return x.mean(1)
        return x.where(mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


class _First(nn.Module):
    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return x[:, 0]


class _OneQuery(nn.Module):
    """sum_j softmax(u . x_j / √dim) x_j, where u is learned. It starts as the mean.

    Yang et al. (2016), "Hierarchical Attention Networks for Document Classification", section 2.2.
    Their tanh layer before the score is left to the blocks.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(dim))
        self.attention = Attention(Unprojected(), dim, heads=1)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return self.attention(self.query.expand(len(x), 1, -1), x, key_mask=mask)[:, 0]


class _Set(SetPooling):
    def forward(self, x: Tensor, key_mask: Tensor | None = None) -> Tensor:
        return super().forward(x, key_mask).mean(1)
