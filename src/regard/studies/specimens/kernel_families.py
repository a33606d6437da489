"""A small call that reaches each family of native kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from regard.backends import convolution, gru, int8, linear, norms, product, rotary, softmax_error
from regard.backends.fused import Fused
from regard.backends.native import decode_launch, edge_launch, library, scan_launch
from regard.backends.native.eager import Kernel
from regard.backends.native.gru import is_built
from regard.core.place import Place
from regard.layers import dropout
from regard.layers.attend import attend
from regard.layers.attention import Attention
from regard.layers.scan import scan
from regard.position.rope import RoPE

_SHAPE = (2, 2, 37, 16)  # An odd length leaves a partial tile.
Call = Callable[[], list[Tensor]]  # On random tensors: its result, and any gradients.


@dataclass(frozen=True)
class Family:
    loaded: Callable[[], object]  # True if the library has it.
    call: Call
    definition: Call | None = None  # If the call on the reference backend would not be one.
    only_on: Sequence[str] = ()  # The instruction sets on which it is used, if not all.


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


def _int8() -> list[Tensor]:
    return [int8.Int8Linear(torch.randn(37, 80) / 9)(torch.randn(7, 80))]


@torch.no_grad()
def _rotary() -> list[Tensor]:
    return [RoPE()(torch.randn(_SHAPE), Place(torch.arange(37)[None]))]


def _norm() -> list[Tensor]:
    return _both_passes(partial(norms.rms_norm, eps=1e-6), _SHAPE, _SHAPE[3:])


def _convolution() -> list[Tensor]:
    def run(x: Tensor, weight: Tensor) -> Tensor:
        return convolution.convolve(x, weight, None, None, None, None)[0]

    return _both_passes(run, _SHAPE[1:], (_SHAPE[3], 4))


def _product(multiply: Callable[[Tensor, Tensor], Tensor]) -> list[Tensor]:
    return [multiply(torch.randn(131, 97), torch.randn(97, 83))]


def _softmax_error(dtype: torch.dtype) -> list[Tensor]:
    found = softmax_error.softmax_error(torch.randn(5, 37).to(dtype), torch.arange(5), 0.9)
    return [x.float() for x in found]


def _dropout(module: Callable[[float], torch.nn.Module]) -> list[Tensor]:
    """Each draws its own mask, but leaves the same values."""
    return [module(0.2)(torch.ones(_SHAPE)).unique()]


def _gru(run: Callable[..., gru.Steps]) -> list[Tensor]:
    def states(inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return run(inputs, first, weight / 4, bias).states

    return _both_passes(states, (2, 9, 48), (2, 16), (48, 16), (48,))


def _both_passes(function: Callable[..., Tensor], *shapes: tuple[int, ...]) -> list[Tensor]:
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    out = function(*inputs)
    return [out.detach(), *torch.autograd.grad(out, inputs, torch.randn(out.shape))]


def _has(kernel: Fused | Kernel) -> Callable[[], bool]:
    return lambda: kernel.takes(torch.zeros(1))


FAMILIES = {
    "flash": Family(lambda: library.KERNELS, pairwise),
    "additive": Family(lambda: library.KERNELS, partial(_layer, "bahdanau")),
    "decode": Family(lambda: decode_launch.DECODERS, _decode),
    "gated scan": Family(lambda: scan_launch.SCANNERS, partial(_scan, delta=False)),
    "delta scan": Family(lambda: scan_launch.SCANNERS, partial(_scan, delta=True)),
    "edges": Family(lambda: edge_launch.KERNELS, _edges),
    "few-row product": Family(_takes_few_rows, _few_rows),
    "int8 product": Family(lambda: int8.kernel.runners, _int8),
    "rotary": Family(lambda: rotary.kernel.runners, _rotary),
    "norm": Family(_has(norms.kernel), _norm),
    "convolution": Family(_has(convolution.kernel), _convolution),
    "training product": Family(
        _has(product.kernel),
        partial(_product, product.product),
        partial(_product, torch.mm),
        product.TUNED,
    ),
    "vocabulary loss": Family(
        _has(softmax_error.kernel),
        partial(_softmax_error, torch.float32),
        partial(_softmax_error, torch.float64),
    ),
    "dropout": Family(
        _has(dropout.kernel),
        partial(_dropout, dropout.Dropout),
        partial(_dropout, torch.nn.Dropout),
    ),
    "gru": Family(is_built, partial(_gru, gru.run), partial(_gru, gru.reference)),
}
