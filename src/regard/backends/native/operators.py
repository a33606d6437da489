"""The kernels as PyTorch operators, so that autograd and torch.compile see ordinary calls."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from regard.backends import reference
from regard.backends.definition import gradients_of
from regard.backends.native import launch, lowering
from regard.backends.native.launch import LEARNED, Inputs
from regard.backends.native.registration import define, define_gradient
from regard.core.call import Result

_INPUTS = (
    "Tensor q, Tensor k, Tensor v, Tensor? vector, Tensor? bias, Tensor? ranges, "
    "Tensor? key_mask, Tensor? mask, Tensor? seed, float scale, bool causal, float dropout, "
    "Tensor? by_query=None, Tensor? by_key=None, Tensor? of_query=None, Tensor? of_key=None, "
    "Tensor? slopes=None, Tensor? query_positions=None, Tensor? key_positions=None, "
    "Tensor? spans=None, SymInt stride=1, float? cap=None, float? shift=None"
)
# Tensors and settings take turns, so that a plain call can leave out the second half.
_SETTINGS, _MORE_TENSORS, _MORE_SETTINGS = map(
    Inputs._fields.index, ("scale", "by_query", "stride")
)
_LEARNED = [Inputs._fields.index(name) for name in LEARNED]
_BIAS = Inputs._fields.index("bias")


def _forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    return launch.forward(Inputs(*inputs))[:2]


def _backward(*arguments: Any) -> list[Tensor]:
    return launch.backward(Inputs(*arguments[5:]), *arguments[:5])


def _fake_forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    return launch.new_outputs(Inputs(*inputs))


def _fake_backward(*arguments: Any) -> list[Tensor]:
    return launch.new_gradients(Inputs(*arguments[5:]), learn_bias=arguments[4])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:_SETTINGS], *inputs[_MORE_TENSORS:_MORE_SETTINGS])
    ctx.settings = inputs[_SETTINGS:_MORE_TENSORS], inputs[_MORE_SETTINGS:]
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, dout: Tensor | None, dstats: Tensor | None) -> tuple[Any, ...]:
    out, stats, *tensors = ctx.saved_tensors
    settings, more_settings = ctx.settings
    inputs = (*tensors[:_SETTINGS], *settings, *tensors[_SETTINGS:], *more_settings)
    wanted = ctx.needs_input_grad
    dout = torch.zeros_like(out) if dout is None else dout
    dlse = None if dstats is None else -stats[..., 1] * dstats[..., 1]
    if torch.is_grad_enabled():  # create_graph=True
        return gradients_of(partial(_by_definition, dlse is not None), inputs, (dout, dlse), wanted)
    found = flash_backward(out, stats, dout, dlse, wanted[_BIAS], *inputs)
    places = [n for n in _LEARNED if n <= _BIAS or (n < len(inputs) and inputs[n] is not None)]
    gradients: list[Tensor | None] = [None] * len(wanted)
    for n, gradient in zip(places, found, strict=True):
        gradients[n] = gradient if wanted[n] else None
    return tuple(gradients)


def _by_definition(wants_lse: bool, *inputs: Any) -> Result:
    return reference.run(lowering.call_of(Inputs(*inputs), wants_lse))


class _Eager(torch.autograd.Function):
    """The same rules without torch.library's wrapper, which costs more than a small kernel."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        output = flash(*inputs)
        _save(ctx, inputs, output)
        return output

    backward = staticmethod(_differentiate)


def call_flash(*inputs: Any) -> tuple[Tensor, Tensor]:
    """The output and the row statistics for the fields of an `Inputs`."""
    eager = torch.is_grad_enabled() and not torch.compiler.is_compiling()
    return (_Eager.apply if eager else flash)(*inputs)


# The second result holds each row's largest score, which counts as a constant, and 1 / the sum of
# exp(score - largest), which has a gradient.
flash = define(f"flash({_INPUTS}) -> (Tensor, Tensor)", _forward, _fake_forward)
flash_backward = define(
    "flash_backward(Tensor out, Tensor stats, Tensor dout, Tensor? dlse, bool learn_bias, "
    f"{_INPUTS}) -> Tensor[]",
    _backward,
    _fake_backward,
)
define_gradient(flash, _save, _differentiate)
