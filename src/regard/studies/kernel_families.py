"""A small call that reaches each family of native kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from regard.backends import convolution, linear, norms
from regard.backends.fused import Fused
from regard.backends.native import decode_launch, edge_launch, library, scan_launch
from regard.layers.attend import attend
from regard.layers.attention import Attention
from regard.layers.scan import scan

_SHAPE = (2, 2, 37, 16)  # An odd length leaves a partial tile.


@dataclass(frozen=True)
class Family:
    loaded: Callable[[], object]  # True if the library has it.
    call: Callable[[], list[Tensor]]  # On random tensors: its result, and any gradients.


def pairwise() -> list[Tensor]:
    return _both_passes(partial(attend, causal=True), *[_SHAPE] * 3)


def _layer(spec: str, **arguments: Tensor) -> list[Tensor]:
    layer = Attention(spec, 32, 2)
    return _both_passes(partial(layer, **arguments), (1, 37, 32))


def _edges() -> list[Tensor]:
    nodes = torch.arange(37)
    return _layer("gat", edges=torch.stack([nodes, nodes * 7 % 37]))


def _decode() -> list[Tensor]:
    return [attend(torch.randn(2, 2, 1, 16), torch.randn(_SHAPE), torch.randn(_SHAPE))]


def _scan(delta: bool) -> list[Tensor]:
    def run(q: Tensor, k: Tensor, v: Tensor, gate: Tensor) -> Tensor:
        beta = gate.sigmoid() if delta else None
        return scan(q, k / 4, v, log_decay=-gate.exp(), beta=beta)[0]

    return _both_passes(run, *[_SHAPE] * 3, _SHAPE[:3])


@torch.no_grad()
def _few_rows() -> list[Tensor]:
    return [linear.linear(torch.randn(3, 256), torch.randn(512, 256))]


@torch.no_grad()
def _takes_few_rows() -> bool:
    return linear.takes(torch.zeros(3, 256), torch.zeros(512, 256), None)


def _norm() -> list[Tensor]:
    return _both_passes(partial(norms.rms_norm, eps=1e-6), _SHAPE, _SHAPE[3:])


def _convolution() -> list[Tensor]:
    def run(x: Tensor, weight: Tensor) -> Tensor:
        return convolution.convolve(x, weight, None, None, None, None)[0]

    return _both_passes(run, _SHAPE[1:], (_SHAPE[3], 4))


def _both_passes(function: Callable[..., Tensor], *shapes: tuple[int, ...]) -> list[Tensor]:
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    out = function(*inputs)
    return [out.detach(), *torch.autograd.grad(out, inputs, torch.randn(out.shape))]


def _has(kernel: Fused) -> Callable[[], bool]:
    return lambda: kernel.takes(torch.zeros(1))


FAMILIES = {
    "flash": Family(lambda: library.KERNELS, pairwise),
    "additive": Family(lambda: library.KERNELS, partial(_layer, "bahdanau")),
    "decode": Family(lambda: decode_launch.DECODERS, _decode),
    "gated scan": Family(lambda: scan_launch.SCANNERS, partial(_scan, delta=False)),
    "delta scan": Family(lambda: scan_launch.SCANNERS, partial(_scan, delta=True)),
    "edges": Family(lambda: edge_launch.KERNELS, _edges),
    "few-row product": Family(_takes_few_rows, _few_rows),
    "norm": Family(_has(norms.kernel), _norm),
    "convolution": Family(_has(convolution.kernel), _convolution),
}
