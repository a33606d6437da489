"""Dropout of activations."""

from typing import Any

import torch
from torch import Tensor, nn

from regard.backends.native.eager import Kernel, applier
from regard.core import dropout

kernel = Kernel("dropout", "3q d 3q")


class Dropout(nn.Module):
    """As nn.Dropout. On a CPU that draws a number for each element, which costs as much as a layer.

    The kernel hashes one draw with each element's place, and keeps no mask for backward.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """dropout(x), or `residual` plus that."""
        if self.training and self.rate:
            wide = x.float() if x.dtype is torch.bfloat16 and x.is_cpu else x
            if not kernel.takes(wide, residual):
                x = nn.functional.dropout(x, self.rate)
            elif residual is None or residual.shape != x.shape:
                x = _hashed(wide, None, dropout.Dropout.draw(self.rate)).to(x.dtype)
            else:
                return _hashed(wide, residual, dropout.Dropout.draw(self.rate))
        return x if residual is None else residual + x

    def extra_repr(self) -> str:
        return f"rate={self.rate}"


class _Hashed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, residual: Tensor | None, drawn: dropout.Dropout) -> Tensor:
        ctx.drawn = drawn
        return _dropped(x, residual, drawn)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if not kernel.takes(dy):  # Such as a batch of gradients.
            dx = dy * _dropped(torch.ones(dy.shape), None, ctx.drawn)
        else:
            dx = (_hashed if torch.is_grad_enabled() else _dropped)(dy, None, ctx.drawn)
        return dx, dy if ctx.needs_input_grad[1] else None, None


_hashed = applier(_Hashed)


def _dropped(x: Tensor, residual: Tensor | None, drawn: dropout.Dropout) -> Tensor:
    x, y = x.contiguous(), x.new_empty(x.shape)
    residual = None if residual is None else residual.contiguous()
    addresses = x.data_ptr(), 0 if residual is None else residual.data_ptr(), y.data_ptr()
    kernel(x.numel(), int(drawn.seed), drawn.threshold, drawn.keep_scale, *addresses)
    return y
