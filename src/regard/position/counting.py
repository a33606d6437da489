"""Numbering tokens: padding is skipped, and each packed sequence starts again from 0."""

import torch
from torch import Tensor

from regard.core.counted import count


def number_segments(ids: Tensor) -> Tensor:
    """Numbers the runs of equal ids in each row 0, 1, 2..."""
    return segment_starts(ids).cumsum(1)


def segment_starts(ids: Tensor) -> Tensor:
    """True at the first token of each run of equal ids but the row's first run."""
    return ids != torch.cat([ids[:, :1], ids[:, :-1]], dim=1)


def count_positions(
    x: Tensor, key_mask: Tensor | None, segments: Tensor | None, seen: Tensor | int = 0
) -> Tensor:
    """The position of each token of x, [batch or 1, time], after `seen` earlier ones.

    Padding shares the position of the next real token, so positions never fall in a segment.
    """
    if key_mask is None and segments is None and isinstance(seen, int):
        return count(seen, seen + x.shape[1], x.device)
    if key_mask is None:
        before = torch.arange(x.shape[1], device=x.device)[None]
    else:
        before = key_mask.cumsum(1) - key_mask.long()
    if segments is None:
        return before + seen
    starts = torch.searchsorted(segments, segments)
    before = before.expand_as(segments)
    return before - before.gather(1, starts)
