"""The geometric frequencies that sinusoidal and rotary positions share.

They are made on each call and kept in no buffer, so casting a model cannot round them.
"""

import torch
from torch import Tensor


def frequencies(dim: int, base: float | Tensor, device: torch.device) -> Tensor:
    """base ** (-2n / dim) for each pair of channels n."""
    dtype = torch.float32 if device.type == "mps" else torch.float64
    exponents = torch.arange(0, dim, 2, dtype=dtype, device=device) / dim
    return (base.to(dtype) if isinstance(base, Tensor) else float(base)) ** -exponents


def angles(positions: Tensor, dim: int, base: float) -> Tensor:
    """position * frequency, on a new last axis."""
    return positions[..., None] * frequencies(dim, base, positions.device)
