"""The recurrence on CUDA in bfloat16, by the kernels of flash-linear-attention (fla-core)."""

import importlib
import importlib.util
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.backends import cuda
from regard.core.call import traced_by_functorch
from regard.core.scan import Scan, Scanned
from regard.errors import RegardError

INSTALLED = importlib.util.find_spec("fla") is not None
# fla subtracts sums of log-decays, which must be finite. In float32, exp of this is exactly 0.
_STEEPEST = -110.0
_WIDEST = 256
_CHANNELS = 16  # Widths are padded to a multiple of this.


def declines(scan: Scan) -> str | None:
    if reason := cuda.obstacle(scan.q):
        return reason
    if not INSTALLED:
        return "fla-core is not installed, which regard[gpu] brings"
    if scan.v.dtype != torch.bfloat16:
        return "it multiplies in bfloat16, and the call is more precise"
    if scan.write is not None:
        return "it has no kernel for this update rule"
    if scan.chunk is not None:
        return f"it chooses its own chunks, and the call asks for chunks of {scan.chunk}"
    if scan.q.shape[3] > _WIDEST:
        return f"it takes keys of up to {_WIDEST} channels"
    if not scan.q.numel() or not scan.v.numel():
        return "the call is empty"
    if traced_by_functorch():
        return "torch.func and forward-mode derivatives take the PyTorch forms"
    return None


def run(scan: Scan) -> Scanned:
    dim, value_dim = scan.q.shape[3], scan.v.shape[3]
    q, k, v = (_by_time(x, torch.bfloat16) for x in (scan.q, scan.k, scan.v))
    state = scan.state
    if state is not None and (q.shape[3], v.shape[3]) != (dim, value_dim):
        state = pad(state, (0, v.shape[3] - value_dim, 0, q.shape[3] - dim))
    given = q, k, v, scan.log_decay, scan.beta, state
    learns = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in given)
    name, gates = _operation(scan, q, learns)
    out, state = operations(name)(
        q=q, k=k, v=v, **gates, scale=scan.scale, initial_state=state, output_final_state=True
    )
    if learns:
        out, state = _Once.apply(out, state)
    if (q.shape[3], v.shape[3]) != (dim, value_dim):
        out, state = out[..., :value_dim], state[:, :, :dim, :value_dim]
    return Scanned(out.transpose(1, 2), state)


def operations(name: str) -> Any:
    """chunk_gla is in fla.ops.gla, and so on."""
    family = name.removeprefix("fused_").partition("_")[2]
    return getattr(importlib.import_module(f"fla.ops.{family}"), name)


def learns_decay_by_head() -> bool:
    """fla refuses this gradient of its simple_gla where Triton is known to miscompile it."""
    utils = importlib.import_module("fla.utils")
    return not (
        utils.IS_NVIDIA_HOPPER and utils.TRITON_ABOVE_3_4_0 and not utils.TRITON_ABOVE_3_7_1
    )


def _operation(scan: Scan, q: Tensor, learns: bool) -> tuple[str, dict[str, Tensor | None]]:
    """The name of fla's function, and its arguments for the decay and the delta rule."""
    g, beta = _log_decay(scan), None if scan.beta is None else scan.beta.transpose(1, 2)
    if g is not None and g.ndim == 3 and beta is None and learns and not learns_decay_by_head():
        g = g[..., None].expand(q.shape)
    by_channel = g is not None and g.ndim == 4
    if scan.q.shape[2] == 1 and not learns:
        gates = {"gk" if by_channel else "g": g}
        if beta is not None:
            return "fused_recurrent_gated_delta_rule", gates | {"beta": beta}
        return "fused_recurrent_gla" if by_channel else "fused_recurrent_simple_gla", gates
    if beta is None:
        return "chunk_gla" if by_channel else "chunk_simple_gla", {"g": g}
    gates = {"g": torch.zeros_like(beta) if g is None else g, "beta": beta}
    return "chunk_kda" if by_channel else "chunk_gated_delta_rule", gates


def _log_decay(scan: Scan) -> Tensor | None:
    """[batch, time, head], or with an axis of channels. A reset is the steepest decay."""
    g = scan.log_decay
    if scan.resets is not None:
        g = torch.zeros_like(scan.q[..., :1], dtype=torch.float32) if g is None else g
        g = g.masked_fill(scan.resets[:, None, :, None], _STEEPEST)
    if g is None:
        return None
    return _Finite.apply(g.squeeze(3).mT if g.shape[3] == 1 else _by_time(g, g.dtype))


def _by_time(x: Tensor, dtype: torch.dtype) -> Tensor:
    """[batch, time, head, channel], as heads split from a projection already lie."""
    x = x.transpose(1, 2).to(dtype, memory_format=torch.contiguous_format)
    return pad(x, (0, missing)) if (missing := -x.shape[3] % _CHANNELS) else x


class _Finite(torch.autograd.Function):
    """A clamp that spares backward a pass: where it acts, nothing outlives the decay anyway."""

    @staticmethod
    def forward(ctx: Any, g: Tensor) -> Tensor:
        return g.clamp(min=_STEEPEST)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


class _Once(torch.autograd.Function):
    """fla's gradients have no gradients, and would pass for constants."""

    @staticmethod
    def forward(ctx: Any, out: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return out.detach(), state.detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        if torch.is_grad_enabled():
            raise RegardError(
                "fla's kernels have no second derivative. "
                'Run the forward pass under regard.use_backend("tiled").'
            )
        return gradients
