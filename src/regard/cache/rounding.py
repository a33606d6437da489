"""Rounding keys or values to a few bits, in the layout of `Quantized`."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.core.packed import GROUP


def quantize(x: Tensor, real: Tensor, bits: int, along_time: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The codes, steps and minima of x, [batch, kv_head, token, dim].

    `real` is [batch, 1, token]. Padding has no say in a group's range, and gets the code 0.
    """
    dim, top = x.shape[3], 2**bits - 1
    x, counts = x.detach().float(), real[..., None].expand_as(x)
    if not along_time:
        x, counts = (pad(y, (0, -dim % GROUP)) for y in (x, counts))
    axis = 2 if along_time else 3
    x, counts = (y.unflatten(axis, (-1, GROUP)) for y in (x, counts))

    filled = counts.any(axis + 1, keepdim=True)
    low = x.where(counts, torch.inf).amin(axis + 1, keepdim=True).where(filled, 0)
    high = x.where(counts, -torch.inf).amax(axis + 1, keepdim=True).where(filled, 0)
    step = (high - low) / top
    codes = ((x - low) / step).round().clamp(0, top).where(counts & (step > 0), 0)
    codes = codes.flatten(axis, axis + 1)[..., :dim].to(torch.uint8)
    return _packed(codes, bits), step.squeeze(axis + 1), low.squeeze(axis + 1)


def _packed(codes: Tensor, bits: int) -> Tensor:
    shifts = torch.arange(0, 8, bits, dtype=torch.uint8, device=codes.device)
    by_byte = pad(codes, (0, -codes.shape[3] % len(shifts))).unflatten(3, (-1, len(shifts)))
    return (by_byte << shifts).sum(4, dtype=torch.uint8)
