"""The definition of the recurrence: one token after another."""

import torch
from torch import Tensor

from regard.core.scan import Scan, Scanned


def declines(scan: Scan) -> str | None:
    return None


def run(scan: Scan) -> Scanned:
    state, outs = scan.first_state(), []
    absent = [None] * scan.q.shape[2]
    steps = (absent if x is None else x.unbind(2) for x in (scan.log_decay, scan.beta))
    tokens = zip(scan.q.unbind(2), scan.k.unbind(2), scan.v.unbind(2), *steps, strict=True)
    for t, (q, k, v, g, beta) in enumerate(tokens):
        if scan.resets is not None:
            state = state.masked_fill(scan.resets[:, t, None, None, None], 0)
        if g is not None:
            state = state * g.exp()[..., None]
        if beta is None:
            state = state + _outer(k, v)
        elif scan.write is None:
            state = state + _outer(k, beta[..., None] * (v - _read(state, k)))
        else:
            state = scan.write(state, k, v, beta[..., None])
        outs.append(scan.scale * _read(state, q))
    if not outs:  # An empty product keeps q, k and v in the graph.
        return Scanned(scan.q @ scan.k.mT @ scan.v, state.clone())
    return Scanned(torch.stack(outs, dim=2), state)


def _outer(k: Tensor, v: Tensor) -> Tensor:
    return k[..., None] * v[..., None, :]


def _read(state: Tensor, x: Tensor) -> Tensor:
    return (x[..., None] * state).sum(-2)
