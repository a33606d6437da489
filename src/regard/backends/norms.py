"""The norms around a recurrence: of queries and keys before it, and of its gated result."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import silu


def unit_length(x: Tensor) -> Tensor:
    """`x` over its length along the last axis. Zeros stay zeros."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * torch.rsqrt(wide.square().sum(-1, keepdim=True) + 1e-6)).to(x.dtype)


def gated_rms(
    x: Tensor,
    weight: Tensor,
    gate: Tensor | None,
    eps: float,
    activation: Literal["silu", "sigmoid"],
) -> Tensor:
    """`x` over its root mean square along the last axis, times `weight` and the activated gate."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    y = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps) * weight.to(wide.dtype)
    if gate is not None:
        y = y * (silu if activation == "silu" else torch.sigmoid)(gate.to(wide.dtype))
    return y.to(x.dtype)
