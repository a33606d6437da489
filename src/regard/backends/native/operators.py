"""The kernels as PyTorch operators, so that autograd and torch.compile see ordinary calls."""

from typing import Any

import torch
from torch import Tensor

from regard.backends import reference
from regard.backends.native import launch
from regard.backends.native.launch import Inputs
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.forms import Additive, Dot
from regard.core.sight import Sight

_INPUTS = (
    "Tensor q, Tensor k, Tensor v, Tensor? vector, Tensor? bias, Tensor? ranges, "
    "Tensor? key_mask, Tensor? mask, Tensor? seed, float scale, bool causal, float dropout"
)
_TENSORS = _INPUTS.count("Tensor")
_LEARNED = 5

_library = torch.library.Library("regard", "DEF")
_library.define(f"flash({_INPUTS}) -> (Tensor, Tensor)")
_library.define(
    f"flash_backward(Tensor out, Tensor stats, Tensor dout, bool learn_bias, {_INPUTS}) -> Tensor[]"
)
flash = torch.ops.regard.flash.default
flash_backward = torch.ops.regard.flash_backward.default


def _forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    return launch.forward(Inputs(*inputs))[:2]


def _backward(out: Tensor, stats: Tensor, dout: Tensor, learn_bias: bool, *inputs: Any) -> Any:
    return launch.backward(Inputs(*inputs), out, stats, dout, learn_bias)


def _fake_forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    return launch.new_outputs(Inputs(*inputs))


def _fake_backward(out: Tensor, stats: Tensor, dout: Tensor, learn_bias: bool, *inputs: Any) -> Any:
    return launch.new_gradients(Inputs(*inputs), learn_bias)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:_TENSORS])
    ctx.settings = inputs[_TENSORS:]
    ctx.mark_non_differentiable(output[1])


def _differentiate(ctx: Any, dout: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
    out, stats, *tensors = ctx.saved_tensors
    inputs, wanted = Inputs(*tensors, *ctx.settings), ctx.needs_input_grad[:_LEARNED]
    if torch.is_grad_enabled():  # create_graph=True
        gradients = _differentiable_gradients(inputs, dout, wanted)
    else:
        gradients = flash_backward(out, stats, dout, wanted[-1], *inputs)
    learned = [g if want else None for g, want in zip(gradients, wanted, strict=True)]
    return *learned, *[None] * (len(inputs) - _LEARNED)


def _differentiable_gradients(x: Inputs, dout: Tensor, wanted: tuple[bool, ...]) -> Any:
    """The kernel's gradients have no gradients of their own, so the reference gives these."""
    # A view of each, because one tensor may be passed as q, k and v at once.
    learned: list[Any] = [t.view_as(t) if isinstance(t, Tensor) else t for t in x[:_LEARNED]]
    q, k, v, vector, bias = learned
    mask = x.mask
    if x.ranges is not None:
        key, ranges = torch.arange(k.shape[2]), x.ranges[:, None]
        within = (ranges[..., :1] <= key) & (key < ranges[..., 1:])
        mask = within if mask is None else within & mask
    score = Dot(x.scale) if vector is None else Additive(vector)
    dropout = None if x.seed is None else Dropout(x.dropout, x.seed)
    out, _ = reference.run(Call(q, k, v, score, Sight(x.causal, x.key_mask, mask), bias, dropout))
    chosen = [tensor for tensor, want in zip(learned, wanted, strict=True) if want]
    found = iter(torch.autograd.grad(out, chosen, dout, create_graph=True))
    return [next(found) if want else None for want in wanted]


class _Eager(torch.autograd.Function):
    """The same rules without torch.library's wrapper, which costs more than a small kernel."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        output = flash(*inputs)
        _save(ctx, inputs, output)
        return output

    backward = staticmethod(_differentiate)


def call_flash(*inputs: Any) -> Tensor:
    """The output for the fields of an `Inputs`."""
    eager = torch.is_grad_enabled() and not torch.compiler.is_compiling()
    return (_Eager.apply if eager else flash)(*inputs)[0]


_library.impl("flash", _forward, "CPU")
_library.impl("flash_backward", _backward, "CPU")
torch.library.register_fake(flash, _fake_forward, lib=_library)
torch.library.register_fake(flash_backward, _fake_backward, lib=_library)
torch.library.register_autograd(flash, _differentiate, setup_context=_save, lib=_library)
