"""Dropout of activations."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """As nn.Dropout, with the rate rounded to a multiple of 1 / 65,536 on a CPU.

    There PyTorch draws a random number for each element, which can cost as much as the layer's
    products. This gets four decisions out of each draw.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if x.device.type != "cpu" or self.rate == 1:
            return nn.functional.dropout(x, self.rate)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(self.rate * 2**16), 2**16 - 1)
        kept = draws.view(torch.int16)[: x.numel()].view(x.shape).ge_(dropped - 2**15)
        return x * kept.to(x.dtype).mul_(2**16 / (2**16 - dropped))

    def extra_repr(self) -> str:
        return f"rate={self.rate}"
