"""Linear maps in 8 bits, for inference on a CPU. The kernel is csrc/int8.cpp.

Weights are rounded once, with a step for each output. Inputs are rounded at each call, with a step
for each group of a row's channels: a Transformer has a few channels that dwarf the rest, and under
one step for the row they would round all the others to nothing.
"""

from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn

from regard.backends import dispatch
from regard.backends.native.eager import Kernel
from regard.backends.native.pages import prefer_huge_pages
from regard.backends.native.tensors import is_concrete, is_dense
from regard.errors import RegardError

GROUP = 64
DIRECT = True  # Whether the kernel may use the processor's dot product of bytes.

_STRIP, _BLOCK, _OFFSET = 16, 64, 128
_ROUNDED_AT_ONCE = 2**20
kernel = Kernel("int8", "9q")


def rounded(x: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers from -127 to 127, and the step along the last axis that makes them `x`."""
    step = x.abs().amax(-1, keepdim=True).clamp(min=1e-30) * (1 / 127)
    return (x * step.reciprocal()).round(), step


def reference(x: Tensor, codes: Tensor, steps: Tensor, bias: Tensor | None) -> Tensor:
    """The product with the weights `codes * steps[:, None]`, after rounding `x` by groups."""
    depth = x.shape[-1]
    whole, step = rounded(nn.functional.pad(x, (0, -depth % GROUP)).unflatten(-1, (-1, GROUP)))
    y = nn.functional.linear((whole * step).flatten(-2)[..., :depth], codes) * steps
    return y if bias is None else y + bias


class Int8Linear(nn.Module):
    """Stands in for an nn.Linear with this weight and bias, and keeps no hold on the weight."""

    packed: Tensor  # [strip, quad of channels, output of the strip, 4], with the offset added.
    steps: Tensor
    bias: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        packed, steps = _pack(weight.detach())
        self._packed_shape = packed.shape
        self.register_buffer("packed", packed)
        self.register_buffer("steps", steps)
        self.register_buffer("bias", None if bias is None else bias.detach())
        self.eval()

    @cached_property
    def weight(self) -> Tensor:
        """As rounded, in float32, for a part that folds this map into another."""
        with torch.inference_mode(False):
            return self._codes() * self.steps[:, None]

    def forward(self, x: Tensor) -> Tensor:
        held: dict[str, Any] = self._buffers  # As attributes they take ten times as long to find.
        packed, steps, bias = held["packed"], held["steps"], held["bias"]
        if not (x.is_cpu and packed.is_cpu):
            raise RegardError(
                f"An int8 model runs on the CPU, but is called on "
                f"{packed.device if x.is_cpu else x.device}. Load it without int8 for that device."
            )
        if x.requires_grad and torch.is_grad_enabled():
            raise _cannot_learn()
        *leading, depth = x.shape or (None,)
        if depth != self.in_features:
            raise RegardError(
                f"This map takes [..., {self.in_features}], but its input is {list(x.shape)}."
            )
        if x.dtype is not torch.float32:
            return self.forward(x.float()).to(x.dtype)
        if not self._takes(x, packed, steps, bias):
            with torch.autocast("cpu", enabled=False):
                return reference(x, self._codes(), steps, bias).float()
        x = x.contiguous()
        y = x.new_empty((*leading, self.out_features))
        kernel(
            DIRECT,
            x.numel() // self.in_features,
            self.in_features,
            self.out_features,
            x.data_ptr(),
            packed.data_ptr(),
            steps.data_ptr(),
            0 if bias is None else bias.data_ptr(),
            y.data_ptr(),
        )
        return y

    def train(self, mode: bool = True) -> Self:
        if mode:
            raise _cannot_learn()
        return super().train(mode)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"

    def _takes(self, x: Tensor, packed: Tensor, steps: Tensor, bias: Tensor | None) -> bool:
        """Whether the kernel serves the call. It trusts these shapes."""
        outputs = (self.out_features,)
        return (
            is_concrete(x)
            and bool(kernel.runners and x.numel())
            and dispatch.allows_native()
            and packed.shape == self._packed_shape
            and packed.dtype is torch.uint8
            and packed.is_contiguous()
            and is_dense(steps)
            and steps.shape == outputs
            and (bias is None or (is_dense(bias) and bias.shape == outputs))
        )

    def _codes(self) -> Tensor:
        by_output = self.packed.transpose(1, 2).flatten(2).flatten(0, 1)
        return by_output[: self.out_features, : self.in_features].float().sub_(_OFFSET)


def _pack(weight: Tensor) -> tuple[Tensor, Tensor]:
    """A few rows at a time, so that a large table needs no second copy in float32."""
    outputs, depth = weight.shape
    rows, columns = outputs + -outputs % _BLOCK, depth + -depth % GROUP
    packed = weight.new_empty(rows // _STRIP, columns // 4, _STRIP, 4, dtype=torch.uint8)
    prefer_huge_pages([packed])
    steps, size = [], _BLOCK * max(_ROUNDED_AT_ONCE // (_BLOCK * depth), 1)
    for part, strips in zip(weight.split(size), packed.split(size // _STRIP), strict=True):
        whole, step = rounded(part.float())
        whole = nn.functional.pad(whole, (0, columns - depth, 0, -len(part) % _BLOCK))
        stored = whole.add_(_OFFSET).to(torch.uint8)
        strips.copy_(stored.view(len(strips), _STRIP, -1, 4).transpose(1, 2))
        steps.append(step[:, 0])
    return packed, torch.cat(steps)


def _cannot_learn() -> RegardError:
    return RegardError(
        "An int8 model has no gradients, so it cannot be trained. Load it without int8."
    )
