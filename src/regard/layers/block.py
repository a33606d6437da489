"""The Transformer's block: Vaswani et al. (2017), section 3.1."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from torch import Tensor, nn

from regard.core.memory import Cache
from regard.layers.attention import Attention
from regard.layers.dropout import Dropout

Norm = Literal["pre", "post"]


class Block(nn.Module):
    """Self-attention, cross-attention if given, and a feed-forward net, each with a residual.

    The norm comes after each sum in the original, and before each branch in Xiong et al. (2020),
    "On Layer Normalization in the Transformer Architecture", arXiv:2002.04745.
    """

    def __init__(
        self, attention: Attention, cross: Attention | None, hidden: int, norm: Norm, dropout: float
    ) -> None:
        super().__init__()
        dim, self.pre_norm = attention.dim, norm == "pre"
        self.attention, self.attention_norm = attention, nn.LayerNorm(dim)
        self.cross = cross
        if cross is not None:
            self.cross_norm = nn.LayerNorm(dim)
        self.feed_forward = nn.Sequential(nn.Linear(dim, hidden), nn.ReLU(), nn.Linear(hidden, dim))
        self.feed_forward_norm = nn.LayerNorm(dim)
        self.dropout = Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        key_mask: Tensor | None = None,
        cache: Cache | None = None,
        context: Tensor | None = None,
        context_mask: Tensor | None = None,
        context_cache: Cache | None = None,
    ) -> Tensor:
        attend = partial(self.attention, key_mask=key_mask, cache=cache)
        x = self._add(x, self.attention_norm, attend)
        if self.cross is not None:
            attend = partial(
                self.cross, context=context, key_mask=context_mask, cache=context_cache
            )
            x = self._add(x, self.cross_norm, attend)
        return self._add(x, self.feed_forward_norm, self.feed_forward)

    def _add(self, x: Tensor, norm: nn.Module, branch: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(branch(norm(x)))
        return norm(x + self.dropout(branch(x)))
