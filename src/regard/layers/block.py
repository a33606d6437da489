"""The Transformer's block: Vaswani et al. (2017), section 3.1."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from regard.errors import RegardError
from regard.layers.attention import Attention
from regard.layers.dropout import Dropout
from regard.layers.make import Make


class Block(nn.Module):
    """Self-attention, cross-attention if given, and a feed-forward net, each with a residual."""

    def __init__(
        self, attention: Attention, cross: Attention | None, hidden: int, make: Make, dropout: float
    ) -> None:
        super().__init__()
        check_same_width("A block", attention)
        dim, self.pre_norm = attention.dim, make.norm == "pre"
        self.attention, self.attention_norm = attention, make.new_norm(dim)
        self.cross = cross
        if cross is not None:
            self.cross_norm = make.new_norm(dim)
        self.feed_forward = make.new_feed_forward(dim, hidden)
        self.feed_forward_norm = make.new_norm(dim)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, own: Mapping[str, Any], cross: Mapping[str, Any]) -> Tensor:
        """`own` and `cross` are the keyword arguments of the two attention layers."""
        x = self._add(x, self.attention_norm, partial(self.attention, **own))
        if self.cross is not None:
            x = self._add(x, self.cross_norm, partial(self.cross, **cross))
        return self._add(x, self.feed_forward_norm, self.feed_forward)

    def _add(self, x: Tensor, norm: nn.Module, branch: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return self.dropout(branch(norm(x)), residual=x)
        return norm(self.dropout(branch(x), residual=x))


def check_same_width(owner: str, layer: Attention) -> None:
    if layer.output_dim != layer.dim:
        raise RegardError(
            f"{owner} adds a layer's output to its input, but '{layer.mechanism.spec}' turns a "
            f"width of {layer.dim} into {layer.output_dim}. Choose a spec that keeps the width."
        )
