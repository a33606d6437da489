"""The cache in which each KV head keeps the keys that have received the most weight."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.cache.growing import GrowingCache
from regard.cache.slots import latest, worthiest
from regard.core.memory import Memory

# Among a Memory's extras: each key's position, or -1 for padding, as [batch, kv_head, key, 1].
# Once the heads keep different tokens, the Memory's own positions and key_mask are the first's.
ORIGINS = "origins"


class HeavyHitterCache(GrowingCache):
    """At most `budget` live keys in each KV head, and the total weight that each has received.

    An evicted key only leaves the list of live slots. The buffers have room for twice the budget,
    and close their gaps when full, so a step moves one key on average.
    """

    _uncounted = (*GrowingCache._uncounted, ORIGINS)

    def __init__(self, budget: int, horizon: int | None, pinned: int) -> None:
        super().__init__()
        self.budget, self.horizon, self.pinned = budget, horizon, pinned
        self.has_evicted = False
        self._most = 2 * budget + 1
        # Each [batch, kv_head, live key], oldest first. The first call gives them their rows.
        self._live, self._totals = torch.zeros(0, 0, 0, dtype=torch.long), torch.zeros(0, 0, 0)

    def extend(self, new: Memory) -> Memory:
        assert new.positions is not None
        batch, heads, _, _ = new.k.shape
        origins = new.positions if new.key_mask is None else new.positions.where(new.key_mask, -1)
        if self._batch is None:
            self._live = origins.new_zeros(batch, heads, 0)
            self._totals = self._live.float()
        extras = {**new.extras, ORIGINS: origins[:, None, :, None].expand(batch, heads, -1, 1)}
        return super().extend(replace(new, extras=extras))

    def live_and(self, first: int, last: int) -> Tensor:
        """The live slots and then those in [first, last): [batch, kv_head, key]."""
        new = torch.arange(first, last, device=self._live.device)
        return torch.cat([self._live, new.expand(*self._live.shape[:2], -1)], dim=2)

    def credit(self, slots: Tensor, weights: Tensor) -> None:
        """Adds to the totals of the slots that `live_and` gave, and evicts down to the budget."""
        totals = pad(self._totals, (0, slots.shape[2] - self._live.shape[2])) + weights
        if slots.shape[2] > self.budget:
            kept = worthiest(self._worth(slots, totals), self.budget)
            slots, totals, self.has_evicted = slots.gather(2, kept), totals.gather(2, kept), True
        self._live, self._totals = slots, totals

    def close_gaps(self) -> None:
        """Renumbers the slots, so it must wait until every token of a call has had its credit."""
        if self.length <= 2 * self.budget:
            return
        for name, buffer in self._buffers.items():
            buffer.keep(self._live[:, :1] if name in GrowingCache._uncounted else self._live)
        self.length = self._live.shape[2]
        self._live = torch.arange(self.length, device=self._live.device).expand_as(self._live)

    def _worth(self, slots: Tensor, totals: Tensor) -> Tensor:
        """The recent keys are worth most. Padding, and keys behind a window, are worth least."""
        origins = self._buffers[ORIGINS].held[..., 0].gather(2, slots)
        usable = origins >= 0
        worth = totals.masked_fill(latest(usable, self.budget // 2), torch.inf)
        if self.horizon is not None:
            behind = origins.amax(2, keepdim=True) - origins
            usable = usable & ((behind < self.horizon) | (origins < self.pinned))
        return worth.masked_fill(~usable, -torch.inf)

    def _select(self, rows: Tensor) -> None:
        super()._select(rows)
        if self._batch is not None:
            self._live, self._totals = self._live[rows], self._totals[rows]

    def _readable(self) -> int:
        return self._live.shape[2]
