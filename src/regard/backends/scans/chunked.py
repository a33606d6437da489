"""The recurrence by chunks, for any device: products within a chunk, and a state between chunks.

Yang et al. (2024), "Parallelizing Linear Transformers with the Delta Rule over Sequence Length",
section 3, arXiv:2406.06484. The decay between two tokens is always the exponential of a sum of
log-decays, and never of a difference of sums. So no decay is too steep, and a reset is -inf.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from regard.backends.scans import stepwise
from regard.core.call import traced_by_functorch
from regard.core.scan import Scan, Scanned

CHUNK = 64
_TOGETHER = 16  # The chunks whose products are made at once, and made again in backward.


def declines(scan: Scan) -> str | None:
    return None


def run(scan: Scan) -> Scanned:
    if not (time := scan.q.shape[2]):
        return stepwise.run(scan)
    size = min(scan.chunk or CHUNK, time)
    span = size if scan.write else size * _TOGETHER
    again = time > span and torch.is_grad_enabled() and not traced_by_functorch()
    state, outs = scan.first_state(), []
    for piece in _pieces(scan, span):
        if again:
            out, state = checkpoint(_advance, piece, state, size, use_reentrant=False)
        else:
            out, state = _advance(piece, state, size)
        outs.append(out)
    return Scanned(torch.cat(outs, dim=2), state)


def _pieces(scan: Scan, span: int) -> list[Scan]:
    axes = {"q": 2, "k": 2, "v": 2, "log_decay": 2, "beta": 2, "resets": 1}
    split = {n: x.split(span, at) for n, at in axes.items() if (x := getattr(scan, n)) is not None}
    return [replace(scan, **{n: x[i] for n, x in split.items()}) for i in range(len(split["q"]))]


def _advance(scan: Scan, state: Tensor, size: int) -> tuple[Tensor, Tensor]:
    if scan.write or scan.q.shape[2] == 1:  # A rule that is any function has no parallel form.
        return stepwise.run(replace(scan, state=state))
    g = torch.zeros_like(scan.q[..., :1]) if scan.log_decay is None else scan.log_decay
    if scan.resets is not None:
        g = g.masked_fill(scan.resets[:, None, :, None], -math.inf)
    # [batch, head, chunk, token, channel]. The tokens that fill the last chunk change nothing.
    q, k, v, g = (_chunks(x, size) for x in (scan.q, scan.k, scan.v, g))
    since_start, until_end = g.cumsum(-2).exp(), _after(g).exp()

    erases = None
    if scan.beta is not None:  # U = V - W S, where both V and W solve one triangular system.
        beta = _chunks(scan.beta[..., None], size)
        solved = torch.linalg.solve_triangular(
            beta * _decayed_products(k, k, g).tril(-1),
            beta * torch.cat([v, k * since_start], dim=-1),
            upper=False,
            unitriangular=True,
        )
        v, w = solved.split([v.shape[-1], k.shape[-1]], dim=-1)
        erases = w.unbind(2)

    states, writes = [], []
    each = (x.unbind(2) for x in (v, (k * until_end).mT, since_start[..., -1, :, None]))
    for n, (u, keys, kept) in enumerate(zip(*each, strict=True)):
        states.append(state)
        writes.append(u if erases is None else u - erases[n] @ state)
        state = kept * state + keys @ writes[-1]
    out = (q * since_start) @ torch.stack(states, dim=2)
    out = out + _decayed_products(q, k, g) @ torch.stack(writes, dim=2)
    return scan.scale * out.flatten(2, 3)[:, :, : scan.q.shape[2]], state


def _chunks(x: Tensor, size: int) -> Tensor:
    return pad(x, (0, 0, 0, -x.shape[2] % size)).unflatten(2, (-1, size))


def _after(g: Tensor) -> Tensor:
    """For each token, the sum over the later ones."""
    return pad(g[..., 1:, :], (0, 0, 0, 1)).flip(-2).cumsum(-2).flip(-2)


def _decayed_products(a: Tensor, b: Tensor, g: Tensor) -> Tensor:
    """The sum over channels of a_i * b_j * exp(g_(j+1) + ... + g_i) for j <= i, and else 0."""
    size = a.shape[-2]
    if g.shape[-1] == 1:
        between = g.expand(*g.shape[:-1], size).tril(-1).cumsum(-2)
        return (a @ b.mT * between.exp()).tril()
    # Blocks double in size. Between the halves of a block, the decay splits at their border into
    # two factors of at most 1, so that a matrix product can sum the channels.
    whole = 1 << (size - 1).bit_length()
    a, b, g = (pad(x, (0, 0, 0, whole - size)) for x in (a, b, g))
    blocks = (a * b).sum(-1)[..., None, None]
    while (half := blocks.shape[-1]) < whole:
        (_, late), (early, _), (g_early, g_late) = (
            x.unflatten(-2, (-1, 2, half)).unbind(-3) for x in (a, b, g)
        )
        across = (late * g_late.cumsum(-2).exp()) @ (early * _after(g_early).exp()).mT
        first, second = blocks.unflatten(-3, (-1, 2)).unbind(-3)
        blocks = torch.cat([pad(first, (0, half)), torch.cat([across, second], dim=-1)], dim=-2)
    return blocks[..., 0, :size, :size]
