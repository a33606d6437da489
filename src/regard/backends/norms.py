"""The RMS norm of a block, and the norms around a recurrence, as one kernel."""

from typing import Any, Literal

import torch
from torch import Tensor

from regard.backends.fused import Fused, laid_out_as
from regard.backends.native.tensors import is_dense, is_plain_inference
from regard.core.precision import widened
from regard.errors import unknown

ACTIVATIONS = ("silu", "sigmoid")
_ABSENT = (0,) * 4


def unit_length(x: Tensor) -> Tensor:
    """`x` over its length along the last axis. Zeros stay zeros."""
    return _normalize(x, None, None, 1e-6, mean=False, silu=False)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """`x` over its root mean square along the last axis, times `weight`."""
    # In a step of decoding, the general way to the kernel takes longer than the kernel.
    if is_plain_inference(x) and is_dense(x) and is_dense(weight) and x.numel():
        y, dim = torch.empty_like(x), x.shape[-1]
        if weight.shape == (dim,) and kernel.run_packed(
            *(x.numel() // dim, 1, 1, dim, dim, eps, False),
            *(x.data_ptr(), dim, 0, 0, weight.data_ptr(), 0, 0, 0, *_ABSENT),
            *(y.data_ptr(), dim, 0, 0, *_ABSENT * 3),
        ):
            return y
    return _normalize(x, weight, None, eps, mean=True, silu=False)


def gated_rms(
    x: Tensor,
    weight: Tensor,
    gate: Tensor | None,
    eps: float,
    activation: Literal["silu", "sigmoid"],
) -> Tensor:
    """`x` over its root mean square along the last axis, times `weight` and the activated gate.

    Both may broadcast, but the kernel takes only a vector of weights and a gate of x's shape.
    """
    if activation not in ACTIVATIONS:
        raise unknown("activation", activation, ACTIVATIONS)
    return _normalize(x, weight, gate, eps, mean=True, silu=activation == "silu")


def reference(
    x: Tensor, weight: Tensor | None, gate: Tensor | None, eps: float, mean: bool, silu: bool
) -> Tensor:
    """Both norms, in at least float32."""
    wide = x.to(widened(x.dtype))
    y = wide * torch.rsqrt((torch.mean if mean else torch.sum)(wide * wide, -1, True) + eps)
    if weight is not None:
        y = y * weight.to(y.dtype)
    if gate is not None:
        y = y * (torch.nn.functional.silu if silu else torch.sigmoid)(gate.to(y.dtype))
    return y.to(x.dtype)


def _normalize(
    x: Tensor, weight: Tensor | None, gate: Tensor | None, eps: float, *, mean: bool, silu: bool
) -> Tensor:
    shape = x.shape
    fits = (
        1 <= len(shape) <= 4
        and (weight is None or weight.shape == (shape[-1],))
        and (gate is None or gate.shape == shape)
    )
    run = kernel if fits and kernel.takes(x, weight, gate) else reference
    y: Tensor = run(x, weight, gate, eps, mean, silu)
    return y


def _numbers(x: Tensor, weight: Any, gate: Any, eps: float, mean: bool, silu: bool) -> list[float]:
    *rows, dim = x.shape
    return [*(*rows, 1, 1, 1)[:3], dim, dim if mean else 1, eps, silu]


kernel = Fused(
    "norm",
    lambda *inputs: [reference(*inputs)],
    learned=["Tensor x", "Tensor? weight", "Tensor? gate"],
    settings=["float eps", "bool mean", "bool silu"],
    results=1,
    new_results=lambda x, *_: [laid_out_as(x)],
    numbers=_numbers,
    layout="4q 2d q",
)
