"""The learned gates that several recurrent layers share."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from regard.backends.norms import gated_rms
from regard.core.precision import widened
from regard.core.recurrence import Decayed
from regard.core.weights import empty_weights
from regard.heads.split import split_heads

_STEPS = 0.001, 0.1


def low_rank(dim: int, rank: int, width: int, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(nn.Linear(dim, rank, bias=False), nn.Linear(rank, width, bias))


class StepDecay(nn.Module):
    """g = -exp(log_rate) * step, where step = softplus(gate(x) + bias), as in Mamba.

    The gate has `channels` outputs for each head. Each head's rate starts uniform from
    `least_rate` to 16, and the steps log-uniform from 0.001 to 0.1. With `writes`, the step also
    scales what the token writes.
    """

    def __init__(
        self,
        gate: nn.Module,
        heads: int,
        channels: int = 1,
        least_rate: float = 1.0,
        writes: bool = False,
    ) -> None:
        super().__init__()
        self.gate, self.least_rate, self.writes = gate, least_rate, writes
        self.log_rate, self.bias = empty_weights(heads), empty_weights(heads * channels)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.log_rate.uniform_(self.least_rate, 16).log_()
        step = self.bias.uniform_(*map(math.log, _STEPS)).exp_()
        step.expm1_().log_()  # The inverse of softplus.

    def forward(self, x: Tensor) -> Decayed:
        dtype = widened(x.dtype)
        gate = split_heads(self.gate(x).to(dtype).add_(self.bias), len(self.log_rate))
        # A step with two uses gets gradients in two layouts, which misleads torch.compile.
        step = nn.functional.softplus(gate.contiguous() if self.writes else gate)
        log = step * -self.log_rate.to(dtype).exp()[:, None, None]
        return Decayed(log, step if self.writes else None)


class GatedNorm(nn.Module):
    """rms(o) * activation(gate(x)), over each head by itself, with one gain for all heads."""

    def __init__(
        self,
        value_dim: int,
        eps: float,
        gate: nn.Module | None = None,
        activation: Literal["silu", "sigmoid"] = "silu",
    ) -> None:
        super().__init__()
        self.weight = empty_weights(value_dim)
        self.eps, self.gate, self.activation = eps, gate, activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.weight)

    def forward(self, out: Tensor, v: Tensor, x: Tensor) -> Tensor:
        gate = None if self.gate is None else split_heads(self.gate(x), out.shape[1])
        return gated_rms(out, self.weight, gate, self.eps, self.activation)


def silu_gated(dim: int, heads: int, value_dim: int, eps: float) -> GatedNorm:
    return GatedNorm(value_dim, eps, nn.Linear(dim, heads * value_dim, bias=False))
