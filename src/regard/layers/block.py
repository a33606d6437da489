"""The Transformer's block: Vaswani et al. (2017), section 3.1."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from regard.errors import RegardError
from regard.layers.attention import Attention
from regard.layers.dropout import Dropout
from regard.layers.make import Make
from regard.layers.recompute import Repeated, recomputed


class Block(Repeated):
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
        # A second run would find a cache changed by the first.
        if not self._will_recompute() or any(a.get("cache") is not None for a in (own, cross)):
            return self._run(x, own, cross)
        again = partial(self._run, own=_kept(own, self.attention), cross=_kept(cross, self.cross))
        return recomputed(partial(self._run, own=own, cross=cross), again, x)

    def _run(self, x: Tensor, own: Mapping[str, Any], cross: Mapping[str, Any]) -> Tensor:
        x = self._add(x, self.attention_norm, partial(self.attention, **own))
        if self.cross is not None:
            x = self._add(x, self.cross_norm, partial(self.cross, **cross))
        return self._add(x, self.feed_forward_norm, self.feed_forward)

    def _add(self, x: Tensor, norm: nn.Module, branch: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return self.dropout(branch(norm(x)), residual=x)
        return norm(self.dropout(branch(x), residual=x))


def _kept(arguments: Mapping[str, Any], layer: Attention | None) -> dict[str, Any]:
    """A layer's arguments as they are now, for later. Only a borrower holds on to lent keys."""
    borrows = layer is not None and layer.borrows
    return {**arguments, "shared": copy.copy(arguments.get("shared")) if borrows else None}


def check_same_width(owner: str, layer: Attention) -> None:
    if layer.output_dim != layer.dim:
        raise RegardError(
            f"{owner} adds a layer's output to its input, but '{layer.mechanism.spec}' turns a "
            f"width of {layer.dim} into {layer.output_dim}. Choose a spec that keeps the width."
        )
