"""The geometric frequencies that sinusoidal and rotary positions share."""

import torch
from torch import Tensor


def angles(positions: Tensor, dim: int, base: float) -> Tensor:
    """position * base ** (-2n / dim) for each pair of channels n, on a new last axis.

    They are made on each call and kept in no buffer, so casting a model cannot round them.
    """
    dtype = torch.float32 if positions.device.type == "mps" else torch.float64
    exponents = torch.arange(0, dim, 2, dtype=dtype, device=positions.device) / dim
    return positions[..., None] * float(base) ** -exponents
