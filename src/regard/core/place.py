"""Where the tokens of one call stand."""

from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.circle import Circle
from regard.core.edges import Edges


@dataclass(frozen=True)
class Place:
    # [batch or 1, time]. None if no part reads them, or in cross-attention that was given none.
    positions: Tensor | None = None
    key_mask: Tensor | None = None  # [batch, time]
    segments: Tensor | None = None  # [batch, time], numbered upwards.
    coordinates: Tensor | None = None  # [batch or 1, time, axis], if the caller gave them.
    cached: bool = False
    edges: Edges | None = None  # As the caller gave them.
    totals: Tensor | None = None  # What `lengths` gives, if other processes hold some tokens.

    @property
    def at(self) -> Tensor:
        """The positions, for a part that cannot do without them."""
        assert self.positions is not None
        return self.positions

    def shared_out(self, circle: Circle) -> "Place":
        """This process's share of the place of a whole sequence."""
        totals = None if self.positions is None else self.lengths()
        whole = self.positions, self.key_mask, self.segments, self.coordinates, totals
        at, real, segments, grid, totals = (x if x is None else circle.share(x, 1) for x in whole)
        return Place(at, real, segments, grid, totals=totals)

    def lengths(self) -> Tensor:
        """For each token, how long its own sequence is so far: [batch or 1, time]."""
        if self.totals is not None:
            return self.totals
        ends = self.at + 1 if self.key_mask is None else (self.at + 1) * self.key_mask
        groups = torch.zeros_like(ends) if self.segments is None else self.segments
        ends, groups = torch.broadcast_tensors(ends, groups)
        return torch.zeros_like(ends).scatter_reduce(1, groups, ends, "amax").gather(1, groups)
