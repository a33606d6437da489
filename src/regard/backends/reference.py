"""Attention as its definition reads. It serves every call, in memory quadratic in length."""

import torch
from torch import Tensor

from regard.core.call import Call, Result
from regard.core.precision import widened, without_autocast
from regard.core.tile import Tile


def declines(call: Call) -> str | None:
    return None


def run(call: Call, tile: Tile | None = None) -> Result:
    """With a tile: the results of its queries, which must see no key outside it."""
    tile = tile or call.tile()
    with without_autocast(call.q):
        allowed = allowed_keys(call, tile)
        applied, lse = _weights(call, tile, allowed)
        return Result(_gather(call, tile, allowed, applied), lse)


def weights(call: Call, tile: Tile | None = None) -> Tensor:
    """The weights that any backend applies to v, dropout included: [batch, head, query, key]."""
    tile = tile or call.tile()
    with without_autocast(call.q):
        return _weights(call, tile, allowed_keys(call, tile))[0].to(call.q.dtype)


def masked_scores(call: Call, tile: Tile) -> Tensor:
    """The scores with their biases, and -inf where a key is not allowed."""
    with without_autocast(call.q):
        allowed = allowed_keys(call, tile)
        return torch.where(allowed, _scores(call, tile, allowed), -torch.inf)


def gather(call: Call, applied: Tensor) -> Tensor:
    """The output that these weights give."""
    everything = applied.new_ones(1, 1, 1, 1, dtype=torch.bool)
    with without_autocast(call.q):
        return _gather(call, call.tile(), everything, _widened(applied))


def _weights(call: Call, tile: Tile, allowed: Tensor) -> tuple[Tensor, Tensor | None]:
    # Masked scores are replaced, and an empty row is never normalised, so neither a NaN in
    # padding nor 0 / 0 reaches a result or a gradient.
    scores = _scores(call, tile, allowed)
    for edit in call.edits:
        kept = edit.select(torch.where(allowed, scores, -torch.inf))
        allowed = allowed if kept is None else allowed & kept
    has_key = allowed.any(-1, keepdim=True)
    scores = torch.where(has_key, torch.where(allowed, scores, -torch.inf), 0)

    if call.normalize is not None:
        applied = call.normalize(scores) if scores.shape[3] else scores
    elif call.sinks is not None:
        sinks = call.sinks.to(scores.dtype)[:, None, None].expand(*scores.shape[:3], 1)
        applied = torch.cat([scores, sinks], dim=-1).softmax(-1)[..., :-1]
    else:
        applied = scores.softmax(-1)
    applied = torch.where(allowed, applied, 0)

    for edit in call.edits:
        applied = edit.weights(applied, tile)
    lse = torch.where(has_key[..., 0], scores.logsumexp(-1), -torch.inf) if call.wants_lse else None
    return call.dropout(applied, tile) if call.dropout else applied, lse


def _scores(call: Call, tile: Tile, allowed: Tensor) -> Tensor:
    needed = _needed(call, allowed)
    q = torch.where(needed.any(-1, keepdim=True), _widened(call.q[:, :, tile.queries]), 0)
    scores = call.score(q, _per_head(call.k, tile, needed))
    if call.cap is not None:
        scores = call.cap * torch.tanh(scores / call.cap)
    for term in call.terms:
        scores = scores + term(tile).to(scores.dtype)
    if call.bias is not None:
        bias = tile.of(call.bias)
        scores = scores + torch.where(bias == -torch.inf, 0, bias).to(scores.dtype)
    for edit in call.edits:
        scores = edit.scores(torch.where(needed, scores, 0))
    return scores


def _gather(call: Call, tile: Tile, allowed: Tensor, applied: Tensor) -> Tensor:
    out = applied @ _per_head(call.v, tile, _needed(call, allowed))
    for edit in call.edits:
        if (more := edit.output(applied, tile)) is not None:
            out = out + more
    return out.to(call.q.dtype)


def allowed_keys(call: Call, tile: Tile) -> Tensor:
    """What the sight allows and no bias of -inf forbids: [batch or 1, head or 1, query, key]."""
    allowed = call.allowed(tile)
    if allowed is None:
        allowed = call.q.new_ones(1, 1, 1, 1, dtype=torch.bool)
    if call.bias is not None:
        allowed = allowed & (tile.of(call.bias) != -torch.inf)
    rows, columns = (s.stop - s.start for s in (tile.queries, tile.keys))
    return allowed.expand(-1, -1, rows, columns)


def _needed(call: Call, allowed: Tensor) -> Tensor:
    """An edit may mix the heads, and so read a pair in one that only another allows."""
    return allowed.any(1, keepdim=True) if call.edits else allowed


def _per_head(x: Tensor, tile: Tile, needed: Tensor) -> Tensor:
    """Keys or values for each query head, with zeros for those that no query needs."""
    x = _widened(x[:, :, tile.keys]).repeat_interleave(tile.heads // x.shape[1], dim=1)
    return torch.where(needed.any(-2)[..., None], x, 0)


def _widened(x: Tensor) -> Tensor:
    return x.to(widened(x.dtype))
