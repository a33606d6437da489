"""A rectangle of a call's query-key pairs."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tile:
    queries: slice  # With a start and a stop.
    keys: slice
    heads: int
    device: torch.device
    query_positions: Tensor | None = None  # Of the whole call: [batch or 1, time].
    key_positions: Tensor | None = None

    @property
    def query(self) -> Tensor:
        """The positions of the tile's queries: [batch or 1, 1, query, 1]."""
        assert self.query_positions is not None
        return self.query_positions[:, None, self.queries, None]

    @property
    def key(self) -> Tensor:
        """The positions of the tile's keys: [batch or 1, 1, 1, key]."""
        assert self.key_positions is not None
        return self.key_positions[:, None, None, self.keys]

    def indices(self) -> tuple[Tensor, Tensor]:
        """Which of the call's queries, [query, 1], and keys, [key], these are."""
        rows = torch.arange(self.queries.start, self.queries.stop, device=self.device)
        return rows[:, None], torch.arange(self.keys.start, self.keys.stop, device=self.device)

    def rows_of(self, x: Tensor) -> Tensor:
        """The tile's queries of a tensor whose third axis is the call's queries, or broadcasts."""
        return x if x.shape[2] == 1 else x[:, :, self.queries]

    def of(self, x: Tensor) -> Tensor:
        """The tile of a tensor that broadcasts to [batch, head, query, key]."""
        return self.rows_of(x) if x.shape[3] == 1 else self.rows_of(x)[..., self.keys]
