"""Attention as its definition reads. It serves every call, in memory quadratic in length."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from regard.core.call import Call


def declines(call: Call) -> str | None:
    return None


def run(call: Call) -> Tensor:
    with _without_autocast(call):
        allowed = _allowed(call)
        return (_weights(call, allowed) @ _per_head(call.v, call, allowed)).to(call.v.dtype)


def weights(call: Call) -> Tensor:
    """The weights that any backend applies to v, dropout included: [batch, head, query, key]."""
    with _without_autocast(call):
        return _weights(call, _allowed(call)).to(call.v.dtype)


def _weights(call: Call, allowed: Tensor) -> Tensor:
    # Masked scores are replaced, and an empty row is never exponentiated, so neither a NaN in
    # padding nor 0 / 0 reaches a result or a gradient.
    has_key = allowed.any(-1, keepdim=True)
    q = torch.where(has_key, _widened(call.q), 0)
    scores = call.score(q, _per_head(call.k, call, allowed))
    if call.bias is not None:
        scores = scores + call.bias.to(scores.dtype)
    scores = torch.where(has_key, torch.where(allowed, scores, -torch.inf), 0)
    weights = torch.where(allowed, scores.softmax(-1), 0)
    return call.dropout(weights) if call.dropout else weights


def _allowed(call: Call) -> Tensor:
    allowed = call.allowed()
    if allowed is None:
        allowed = call.q.new_ones(1, 1, 1, 1, dtype=torch.bool)
    if call.bias is not None:
        allowed = allowed & (call.bias != -torch.inf)
    return allowed.expand(-1, -1, call.q.shape[2], call.k.shape[2])


def _per_head(x: Tensor, call: Call, allowed: Tensor) -> Tensor:
    """Keys or values for each query head, with zeros for those that no query sees."""
    x = _widened(x).repeat_interleave(call.q.shape[1] // x.shape[1], dim=1)
    return torch.where(allowed.any(-2)[..., None], x, 0)


def _without_autocast(call: Call) -> AbstractContextManager[object]:
    device = call.q.device.type
    return nullcontext() if device == "meta" else torch.autocast(device, enabled=False)


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
