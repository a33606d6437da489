"""The C++ scan kernels, for the CPU, and the operators through which PyTorch sees them."""

from typing import Any

import torch
from torch import Tensor

from regard.backends.definition import gradients_of
from regard.backends.native import library, scan_launch
from regard.backends.native.registration import define, define_gradient
from regard.backends.native.scan_launch import LEARNED, SCANNERS, Inputs
from regard.backends.native.tensors import is_traced
from regard.backends.scans import chunked
from regard.core.call import traced_by_functorch
from regard.core.scan import Scan, Scanned


def declines(scan: Scan) -> str | None:
    if library.MISSING:
        return library.MISSING
    if not SCANNERS:
        return "its scan kernels were built from another version of regard"
    if not scan.q.is_cpu:
        return f"it runs on the CPU, and the tensors are on {scan.q.device.type}"
    if scan.q.dtype != torch.float32:
        return "it computes in float32, and the tensors are float64"
    if scan.write is not None:
        return "it has no kernel for this update rule"
    if scan.chunk is not None:
        return f"it chooses its own chunks, and the call asks for chunks of {scan.chunk}"
    if traced_by_functorch():
        return "torch.func and forward-mode derivatives take the PyTorch forms"
    if not _fits(scan):
        return "its tensors must agree in shape and dtype"
    return None


def _fits(scan: Scan) -> bool:
    """The kernel trusts q's sizes, and a plugin may have made any of the other tensors."""
    batch, heads, time, dim = scan.q.shape
    tokens, value_dim, g = (batch, heads, time), scan.v.shape[-1], scan.log_decay
    shapes = (
        (scan.k, (*tokens, dim)),
        (scan.v, (*tokens, value_dim)),
        (g, (*tokens, 1 if g is None or g.shape[-1] == 1 else dim)),
        (scan.beta, tokens),
        (scan.state, (batch, heads, dim, value_dim)),
    )
    return all(
        x is None or (x.shape == shape and x.dtype == torch.float32 and x.is_cpu)
        for x, shape in shapes
    )


def run(scan: Scan) -> Scanned:
    x = Inputs(
        scan.q, scan.k, scan.v, scan.log_decay, scan.beta, scan.state, scan.resets, scan.scale
    )
    learn = torch.is_grad_enabled() and any(isinstance(t, Tensor) and t.requires_grad for t in x)
    if is_traced(scan.q):
        out, last, _ = operator(*x, learn)
    elif learn:
        out, last, _ = _Eager.apply(*x, learn)
    else:  # The dispatcher would cost more than a step of decoding does.
        out, last, _ = scan_launch.forward(x, learn)
    return Scanned(out, last)


_INPUTS = (
    "Tensor q, Tensor k, Tensor v, Tensor? log_decay, Tensor? beta, Tensor? state, "
    "Tensor? resets, float scale"
)


def _filled(results: Any) -> tuple[Tensor, ...]:
    return tuple(results[0].new_empty(0) if x is None else x for x in results)


def _forward(*arguments: Any) -> tuple[Tensor, ...]:
    return _filled(scan_launch.forward(Inputs(*arguments[:-1]), learn=arguments[-1]))


def _backward(*arguments: Any) -> tuple[Tensor, ...]:
    return _filled(scan_launch.backward(Inputs(*arguments[3:]), *arguments[:3]))


def _fake_forward(*arguments: Any) -> tuple[Tensor, ...]:
    return _filled(scan_launch.new_outputs(Inputs(*arguments[:-1]), learn=arguments[-1]))


def _fake_backward(*arguments: Any) -> tuple[Tensor, ...]:
    return _filled(scan_launch.new_gradients(Inputs(*arguments[3:])))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *tensors, ctx.scale, ctx.has_checkpoints = inputs
    ctx.save_for_backward(output[2], *tensors)
    ctx.mark_non_differentiable(output[2])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, dout: Tensor | None, dlast: Tensor | None, _: Any) -> tuple[Any, ...]:
    checkpoints, *tensors = ctx.saved_tensors
    x, wanted = Inputs._make((*tensors, ctx.scale)), ctx.needs_input_grad
    if torch.is_grad_enabled():  # create_graph=True
        return gradients_of(_by_definition, x, (dout, dlast), wanted)
    if not ctx.has_checkpoints:  # The call was traced without gradients.
        checkpoints = operator(*x, True)[2]
    found = backward_operator(checkpoints, dout, dlast, *x)
    return tuple(found[n] if want else None for n, want in enumerate(wanted))


def _by_definition(*inputs: Any) -> Scanned:
    with torch.autocast("cpu", enabled=False):
        return chunked.run(Scan(*inputs))


class _Eager(torch.autograd.Function):
    """The same rules without torch.library's wrapper, which costs more than a small kernel."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        output = _forward(*inputs)
        _save(ctx, inputs, output)
        return output

    backward = staticmethod(_differentiate)


# The third result is the checkpoints. It is empty without `learn`, like the gradient of no input.
operator = define(
    f"scan({_INPUTS}, bool learn) -> (Tensor, Tensor, Tensor)", _forward, _fake_forward
)
backward_operator = define(
    f"scan_backward(Tensor checkpoints, Tensor? dout, Tensor? dlast, {_INPUTS}) "
    f"-> ({', '.join(['Tensor'] * LEARNED)})",
    _backward,
    _fake_backward,
)
define_gradient(operator, _save, _differentiate)
