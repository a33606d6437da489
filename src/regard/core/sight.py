"""Which keys each query may see: by definition, and lowered to ranges."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.parts import Pattern

POSITIONS = 2**32  # Above any position.


@dataclass(frozen=True)
class Sight:
    """Every restriction on one call. They intersect."""

    causal: bool = False
    key_mask: Tensor | None = None  # [batch, key]
    mask: Tensor | None = None  # Four axes that broadcast to [batch, head, query, key].
    patterns: tuple[Pattern, ...] = ()
    # Given with patterns or segments, as [batch or 1, time]. They never fall within a segment.
    query_positions: Tensor | None = None
    key_positions: Tensor | None = None
    segments: Tensor | None = None  # [batch, time], numbered upwards, for queries and keys alike.

    def allowed(self, queries: int, keys: int, device: torch.device) -> Tensor | None:
        """The whole mask, with four axes, or None if every key is allowed."""
        masks = [] if self.mask is None else [self.mask]
        if self.causal:
            everything = torch.ones(1, 1, queries, keys, dtype=torch.bool, device=device)
            masks.append(everything.tril(keys - queries))
        if self.key_mask is not None:
            masks.append(self.key_mask[:, None, None])
        if self.segments is not None:
            masks.append(self.segments[:, None, :, None] == self.segments[:, None, None])
        for pattern in self.patterns:
            query, key = self._positions()
            masks.append(pattern.allows(query[:, None, :, None], key[:, None, None]))
        return functools.reduce(torch.logical_and, masks) if masks else None

    def ranges(self) -> Tensor | None:
        """The patterns and segments as each query's keys [first, last): [batch or 1, query, 2]."""
        if not self.patterns and self.segments is None:
            return None
        query, key = self._positions()
        first, last = torch.zeros_like(query), torch.full_like(query, POSITIONS)
        for pattern in self.patterns:
            low, high = pattern.reach(query)
            first, last = first.maximum(low), last.minimum(high)
        bounds = torch.stack([first, last.maximum(first)], dim=-1)
        if self.segments is not None:  # Laid end to end, the segments' positions are sorted.
            start = self.segments * POSITIONS
            bounds, key = bounds + start[..., None], key + start
        rows = max(len(bounds), len(key))
        found = torch.searchsorted(
            key.expand(rows, -1).contiguous(),
            bounds.flatten(1).expand(rows, -1).contiguous(),
            out_int32=True,
        )
        return found.view(rows, query.shape[1], 2)

    def _positions(self) -> tuple[Tensor, Tensor]:
        assert self.query_positions is not None
        assert self.key_positions is not None
        return self.query_positions, self.key_positions
