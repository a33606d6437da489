"""The Transformer's block: Vaswani et al. (2017), section 3.1."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

from torch import Tensor, nn

from regard.layers.attention import Attention
from regard.layers.dropout import Dropout

Norm = Literal["pre", "post"]


class Block(nn.Module):
    """Self-attention, cross-attention if given, and a feed-forward net, each with a residual.

    The norm comes after each sum in the original, and before each branch in Xiong et al. (2020),
    "On Layer Normalization in the Transformer Architecture", arXiv:2002.04745.
    """

    def __init__(
        self,
        attention: Attention,
        cross: Attention | None,
        hidden: int,
        norm: Norm,
        dropout: float,
        activation: Callable[[], nn.Module] = nn.ReLU,
    ) -> None:
        super().__init__()
        dim, self.pre_norm = attention.dim, norm == "pre"
        self.attention, self.attention_norm = attention, nn.LayerNorm(dim)
        self.cross = cross
        if cross is not None:
            self.cross_norm = nn.LayerNorm(dim)
        self.feed_forward = nn.Sequential(
            nn.Linear(dim, hidden), activation(), nn.Linear(hidden, dim)
        )
        self.feed_forward_norm = nn.LayerNorm(dim)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, own: Mapping[str, Any], cross: Mapping[str, Any]) -> Tensor:
        """`own` and `cross` are the keyword arguments of the two attention layers."""
        x = self._add(x, self.attention_norm, partial(self.attention, **own))
        if self.cross is not None:
            x = self._add(x, self.cross_norm, partial(self.cross, **cross))
        return self._add(x, self.feed_forward_norm, self.feed_forward)

    def _add(self, x: Tensor, norm: nn.Module, branch: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(branch(norm(x)))
        return norm(x + self.dropout(branch(x)))
