"""Joining attention over several sets of keys into one softmax."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from regard.core.call import Call
from regard.core.stages import Attend, Mixed


def attend_together(calls: Sequence[Call], attend: Attend | Sequence[Attend]) -> Mixed:
    """What one call over the keys of all of these would give. A key in two sets counts twice.

    The calls share their queries' rows, values, normaliser and sinks, and have no edits. Each
    may have an `attend` of its own.
    """
    first = calls[0]
    ways = zip(calls, [attend] * len(calls) if callable(attend) else attend, strict=True)
    if first.normalize is not None:  # Weights that are not normalised simply add up.
        pieces = [way(call) for call, way in ways]
        shares, lse = first.q.new_ones(len(calls), 1, 1, 1, 1), None
    else:
        pieces = [way(replace(call, sinks=None, wants_lse=True)) for call, way in ways]
        shares, lse = _shares([p.lse for p in pieces if p.lse is not None], first.sinks)

    def join(tensors: Sequence[Tensor]) -> Tensor:
        return (torch.stack(list(tensors)) * shares).sum(0).to(first.q.dtype)

    out = join([piece.out for piece in pieces])
    return Mixed(out, lambda: join([piece.weights() for piece in pieces]), pieces[0].explain, lse)


def with_sinks(out: Tensor, lse: Tensor, sinks: Tensor) -> Tensor:
    """An output that was found without the sinks, times the keys' part of the denominator."""
    return out * torch.sigmoid(lse - sinks.to(lse.dtype)[:, None])[..., None]


def _shares(lses: list[Tensor], sinks: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each piece's part of its row's total, [piece, batch, head, query, 1]; and the total's log."""
    count = len(lses)
    if sinks is not None:
        lses = [*lses, sinks.to(lses[0].dtype)[:, None].expand_as(lses[0])]
    stacked = torch.stack(lses)
    has_key = (stacked != -torch.inf).any(0)
    stacked = torch.where(has_key, stacked, 0)  # Every piece may be empty.
    total = torch.where(has_key, stacked.logsumexp(0), -torch.inf)
    return stacked.softmax(0)[:count, ..., None], total
