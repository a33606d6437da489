"""Rotary positions as one kernel, csrc/rotary.cpp, where no gradient is needed.

In PyTorch they take some twenty operators, which in a step of decoding is a third of a layer.
"""

import torch
from torch import Tensor

from regard.backends import dispatch
from regard.backends.native.eager import Kernel
from regard.backends.native.tensors import is_plain_inference

kernel = Kernel("rotary", "6q d 9q")


def takes(x: Tensor, positions: Tensor) -> bool:
    """Whether the kernel serves [batch, head, time, dim] at [batch or 1, time]."""
    if not (is_plain_inference(x) and kernel.runners) or x.ndim != 4 or x.stride(3) != 1:
        return False
    batch, _, time, _ = x.shape
    return (
        positions.shape in ((1, time), (batch, time))
        and positions.dtype is torch.long
        and positions.is_cpu
        and dispatch.allows_native()
    )


def rotate(
    x: Tensor, positions: Tensor, frequencies: Tensor, interleaved: bool, gain: float
) -> Tensor:
    """`frequencies` is a dense vector of float64, with no more pairs than x has."""
    batch, heads, time, dim = shape = x.shape
    (pairs,), (row, token) = frequencies.shape, positions.stride()
    assert 2 * pairs <= dim and frequencies.dtype is torch.float64
    y = x.new_empty(shape)
    kernel(
        *(batch, heads, time, dim, pairs, interleaved, gain),
        *(x.data_ptr(), *x.stride()[:3]),
        *(positions.data_ptr(), row if positions.shape[0] > 1 else 0, token),
        *(frequencies.data_ptr(), y.data_ptr()),
    )
    return y
