"""The product of a few rows with a large matrix, which is most of a step of decoding.

The kernel, csrc/linear.cpp, reads the weights where they lie. No copy of them can go stale.
"""

import torch
from torch import Tensor, nn

from regard.backends import dispatch
from regard.backends.native.eager import Kernel
from regard.backends.native.tensors import is_dense, is_plain_inference
from regard.backends.product import trained_linear, trains

# Beyond these, PyTorch's own product is as fast. The input must stay in the second-level cache.
MOST_ROWS = 128
MOST_INPUTS = 2**17
LEAST_WEIGHTS = 2**16

kernel = Kernel("linear", "7q")


class Linear(nn.Linear):
    """nn.Linear, through `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As torch.nn.functional.linear."""
    if not takes(x, weight, bias):
        if trains(x, weight, bias):
            return trained_linear(x, weight, bias)
        return nn.functional.linear(x, weight, bias)
    outputs, depth = weight.shape
    x = x.contiguous()
    y = x.new_empty((*x.shape[:-1], outputs))
    kernel(
        x.numel() // depth,
        depth,
        outputs,
        x.data_ptr(),
        weight.data_ptr(),
        0 if bias is None else bias.data_ptr(),
        y.data_ptr(),
    )
    return y


def takes(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether the kernel serves the call. It has no gradient, and trusts these shapes."""
    if not (is_plain_inference(x) and is_dense(weight)) or weight.ndim != 2:
        return False
    outputs, depth = weight.shape
    return (
        outputs * depth >= LEAST_WEIGHTS
        and depth % 4 == 0
        and x.layout is torch.strided
        and not x.is_nested
        and x.shape[-1:] == (depth,)
        and 0 < x.numel() <= min(MOST_ROWS * depth, MOST_INPUTS)
        and (bias is None or (is_dense(bias) and bias.shape == (outputs,)))
        and bool(kernel.runners)
        and dispatch.allows_native()
    )
