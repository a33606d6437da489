"""Which keys each query may see: by definition, and lowered to ranges."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.edges import Edges, as_mask
from regard.core.parts import Pattern
from regard.core.tile import Tile

POSITIONS = 2**32  # Above any position.


@dataclass(frozen=True)
class Lowered:
    """Patterns, segments and selections as plain data. Ranges hold key indices, [first, last)."""

    ranges: Tensor | None = None  # [batch or 1, query, 2], int32: one range for each query.
    # [batch or 1, head or 1, query, n, 2], int32. A key must also lie in one of these ranges,
    # which may be empty, overlap and come in any order.
    spans: Tensor | None = None
    stride: int = 1  # The positions of the query and the key must differ by a multiple of this.


@dataclass(frozen=True)
class Sight:
    """Every restriction on one call. They intersect."""

    causal: bool = False  # The last query sees the last key.
    key_mask: Tensor | None = None  # [batch, key]
    mask: Tensor | None = None  # Four axes that broadcast to [batch, head, query, key].
    patterns: tuple[Pattern, ...] = ()
    # [batch or 1, time], if some part needs them. They never fall within a segment.
    query_positions: Tensor | None = None
    key_positions: Tensor | None = None
    segments: Tensor | None = None  # [batch, time], numbered upwards, for queries and keys alike.
    selections: tuple[Tensor, ...] = ()  # Keys that parts chose, each shaped as `Lowered.spans`.
    edges: Edges | None = None  # The same for every row of the batch.
    key_segments: Tensor | None = None  # If the keys are other tokens than the queries.

    @property
    def segments_of_keys(self) -> Tensor | None:
        return self.segments if self.key_segments is None else self.key_segments

    def allowed(self, tile: Tile, later_keys: int) -> Tensor | None:
        """The tile's mask, with four axes, or None if every key is allowed.

        `later_keys` is how many more keys than queries the call has.
        """
        masks = [] if self.mask is None else [tile.of(self.mask)]
        if self.causal:
            query, key = tile.indices()
            masks.append((key <= query + later_keys)[None, None])
        if self.key_mask is not None:
            masks.append(self.key_mask[:, None, None, tile.keys])
        if (segments := self.segments) is not None and (keys := self.segments_of_keys) is not None:
            masks.append(segments[:, None, tile.queries, None] == keys[:, None, None, tile.keys])
        if self.edges is not None:
            masks.append(as_mask(self.edges, tile))
        masks += [pattern.allows(tile.query, tile.key) for pattern in self.patterns]
        masks += [within(tile.rows_of(spans), tile.keys) for spans in self.selections]
        return functools.reduce(torch.logical_and, masks) if masks else None

    def unlowered(self) -> Pattern | Edges | None:
        """What has no ranges, if anything: a pattern that gives only its definition, or edges."""
        return next((p for p in self.patterns if type(p).reach is Pattern.reach), self.edges)

    def lowered(self) -> Lowered:
        """All but `causal`, the two masks, and what `unlowered` gives."""
        unions, ranges = list(self.selections), None
        if self.patterns or self.segments is not None:
            assert self.query_positions is not None
            query = self.query_positions
            first, last = torch.zeros_like(query), torch.full_like(query, POSITIONS)
            for pattern in self.patterns:
                reach = pattern.reach(query) or ()
                if len(reach) == 1:
                    first, last = first.maximum(reach[0][0]), last.minimum(reach[0][1])
                elif reach:
                    unions.append(self.find(_stacked(reach)[:, None]))
            ranges = self.find(_stacked([(first, last)])[:, None])[:, 0, :, 0]
        spans = functools.reduce(_intersect, unions) if unions else None
        return Lowered(ranges, spans, math.lcm(1, *(p.stride() for p in self.patterns)))

    def find(self, bounds: Tensor) -> Tensor:
        """Ranges of positions in each query's own sequence, as ranges of key indices.

        Both are shaped as `Lowered.spans`.
        """
        assert self.key_positions is not None
        key, bounds = self.key_positions, bounds.clamp(0, POSITIONS - 1)
        if (segments := self.segments) is not None and (keys := self.segments_of_keys) is not None:
            # Laid end to end, the segments' positions are sorted.
            bounds = bounds + segments[:, None, :, None, None] * POSITIONS
            key = key + keys * POSITIONS
        rows = len(key) if len(bounds) == 1 else len(bounds)
        found = torch.searchsorted(
            key.expand(rows, -1).contiguous(),
            bounds.flatten(1).expand(rows, -1).contiguous(),
            out_int32=True,
        )
        return found.view(rows, *bounds.shape[1:])


def _stacked(reach: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    pairs = [torch.stack([first, last.maximum(first)], dim=-1) for first, last in reach]
    return torch.stack(pairs, dim=-2)


def _intersect(a: Tensor, b: Tensor) -> Tensor:
    a, b = a[..., :, None, :], b[..., None, :, :]
    first, last = a[..., 0].maximum(b[..., 0]), a[..., 1].minimum(b[..., 1])
    return torch.stack([first, last], dim=-1).flatten(3, 4)


def within(spans: Tensor, keys: slice) -> Tensor:
    """Counts the ranges that are open at each key, so that no tensor has one for each range."""
    first, last = (spans.long().clamp(keys.start, keys.stop) - keys.start).unbind(-1)
    real = (first < last).int()
    opened = real.new_zeros(*spans.shape[:3], keys.stop - keys.start + 1)
    return opened.scatter_add(3, first, real).scatter_add(3, last, -real).cumsum(3)[..., :-1] > 0
