"""Dividing by the root mean square: Zhang and Sennrich (2019), arXiv:1910.07467."""

import torch
from torch import Tensor, nn

from regard.backends.norms import rms_norm
from regard.core.precision import widened


def rms(x: Tensor, eps: float) -> Tensor:
    wide = x.to(widened(x.dtype))
    return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)


class RMSNorm(nn.Module):
    """As nn.RMSNorm, but it keeps the input's dtype under autocast, whatever the gain's."""

    def __init__(self, dim: int, eps: float = 1e-6) -> None:
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(dim)), eps

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight, self.eps)
