"""The matrix products of a training step, which are too small for a BLAS to reach its speed."""

from typing import Any

import torch
from torch import Tensor

from regard.backends import dispatch
from regard.backends.native import library
from regard.backends.native.eager import Kernel, applier

# The vendors' libraries do as well on larger weights, and better where they have a matrix unit.
MOST_WEIGHTS = 2**22
# Multiplications. With fewer, the Python around the kernel costs more than it saves. Most of the
# saving is in backward, so a linear map with no gradient needs eight times as many.
LEAST_WORK = 2**20
TUNED = ("avx512", "avx2")

_LAYOUT = "4q 2d 17q "
_ABSENT = (0,) * 4  # A matrix is an address and three strides.
_NOTHING = (0,) * 23
kernel = Kernel("product", 2 * _LAYOUT)


def serves(*tensors: Tensor | None) -> bool:
    return (
        kernel.takes(*tensors)
        and library.instruction_set in TUNED
        and not torch.is_autocast_enabled("cpu")
        and dispatch.allows_native()
    )


def product(
    a: Tensor,
    b: Tensor,
    addend: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    out: Tensor | None = None,
) -> Tensor:
    """alpha a b + beta addend, for two matrices or two equal batches of them, with no gradient.

    `addend` broadcasts, and may be `out` itself.
    """
    shape = (*a.shape[:-1], b.shape[-1])
    fits = a.ndim in (2, 3) and b.shape[:-1] == (*a.shape[:-2], a.shape[-1])
    fits = fits and (out is None or (out.shape == shape and out.stride(-1) == 1))
    if not (fits and a.numel() * shape[-1] >= LEAST_WORK and serves(a, b, addend, out)):
        with torch.no_grad():
            if addend is None:
                return torch.matmul(a if alpha == 1 else alpha * a, b, out=out)
            add = torch.addmm if a.ndim == 2 else torch.baddbmm
            return add(addend, a, b, alpha=alpha, beta=beta, out=out)
    out = a.new_empty(shape) if out is None else out
    a, b = (x if 1 in x.stride()[-2:] else x.contiguous() for x in (a, b))
    if addend is not None:
        addend = addend.expand(shape)
        addend = addend if addend.stride(-1) == 1 else addend.contiguous()
    sizes = len(a) if a.ndim == 3 else 1, *a.shape[-2:], shape[-1]
    matrices = (n for x in (a, b, addend, out) for n in _matrix(x))
    kernel(*sizes, alpha, beta, *matrices, 0, *_NOTHING)
    return out


def _matrix(x: Tensor | None) -> tuple[int, ...]:
    return _ABSENT if x is None else (x.data_ptr(), *(0, *x.stride())[-3:])


def trains(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether `trained_linear` serves this call of a linear map. It trusts these shapes."""
    return (
        serves(x, weight, bias)
        and weight.ndim == 2
        and x.shape[-1:] == weight.shape[1:]
        and x.numel() * len(weight) >= LEAST_WORK * (1 if torch.is_grad_enabled() else 8)
        and weight.numel() <= MOST_WEIGHTS
        and weight.is_contiguous()
        and (bias is None or (bias.shape == weight.shape[:1] and bias.is_contiguous()))
    )


class _Linear(torch.autograd.Function):
    """x weight^T + bias. One launch gives all three gradients."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        (outputs, inputs), x = weight.shape, x.contiguous()
        y = x.new_empty((*x.shape[:-1], outputs))
        kernel(
            *(1, x.numel() // inputs, inputs, outputs, 1, 1),
            *(x.data_ptr(), 0, inputs, 1, weight.data_ptr(), 0, 1, inputs),
            *(_ABSENT if bias is None else (bias.data_ptr(), 0, 0, 1)),
            *(y.data_ptr(), 0, outputs, 1, 0),
            *_NOTHING,
        )
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (of_x, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        outputs, inputs = weight.shape
        if torch.is_grad_enabled() or not of_weight or not kernel.takes(dy, x, weight):
            flat = dy.reshape(-1, outputs)
            return (
                dy @ weight if of_x else None,
                flat.T @ x.reshape(-1, inputs) if of_weight else None,
                flat.sum(0) if of_bias else None,
            )
        x, weight, dy = x.contiguous(), weight.contiguous(), dy.contiguous()
        rows, dx, dweight = x.numel() // inputs, None, torch.empty_like(weight)
        dbias = weight.new_empty(outputs) if of_bias else None
        second: tuple[int, ...] = _NOTHING
        if of_x:
            dx = x.new_empty(x.shape)
            second = (
                *(1, rows, outputs, inputs, 1, 1),
                *(dy.data_ptr(), 0, outputs, 1, weight.data_ptr(), 0, inputs, 1),
                *(*_ABSENT, dx.data_ptr(), 0, inputs, 1, 0),
            )
        kernel(
            *(1, outputs, rows, inputs, 1, 1),
            *(dy.data_ptr(), 0, 1, outputs, x.data_ptr(), 0, inputs, 1),
            *(*_ABSENT, dweight.data_ptr(), 0, inputs, 1),
            0 if dbias is None else dbias.data_ptr(),
            *second,
        )
        return dx, dweight, dbias


trained_linear = applier(_Linear)
