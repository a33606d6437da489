"""Linear maps with a matrix of their own for each head."""

import torch
from torch import Tensor, nn

from regard.core.weights import draw_normal


def draw_per_head(*weights: Tensor) -> None:
    """Each then keeps the variance of an input as wide as its last axis."""
    for each in weights:
        draw_normal(each, each.shape[-1] ** -0.5)


def per_head(x: Tensor, weight: Tensor) -> Tensor:
    """[batch, head, time, in] by [head, out, in] gives [batch, head, time, out]."""
    if len(weight) == 1:  # One plain product is much cheaper in a decoder's loop.
        return nn.functional.linear(x, weight.squeeze(0))
    return torch.einsum("bhti,hoi->bhto", x, weight)
