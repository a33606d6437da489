"""The cache of causal self-attention with a window."""

import torch

from regard.cache.growing import GrowingCache
from regard.core.memory import Memory


class RollingCache(GrowingCache):
    """The first `pinned` and the last `horizon` real tokens of each row.

    Keys stay in order, as the kernels' ranges need. The buffers have room for twice the horizon,
    and drop their oldest half when full, so a step moves one key on average.
    """

    def __init__(self, horizon: int, pinned: int = 0) -> None:
        super().__init__()
        self.pinned, self.kept = pinned, pinned + horizon

    def extend(self, new: Memory) -> Memory:
        memory = super().extend(new)
        if self.length > 2 * self.kept:  # `memory` keeps the old buffers for this one call.
            self._evict()
        return memory

    def _readable(self) -> int:
        return min(self.length, self.kept)

    def _capacity(self, needed: int) -> int:
        return max(needed, min(super()._capacity(needed), 2 * self.kept + 1))

    def _evict(self) -> None:
        """Padding goes first, wherever it stands, and then the oldest keys that are not pinned."""
        keys = self._buffers["k"]
        worth = torch.ones(len(keys), 1, self.length, dtype=torch.long, device=keys.device)
        if self.pinned:
            worth += self._buffers["positions"][:, :, : self.length] < self.pinned
        if "key_mask" in self._buffers:
            worth *= self._buffers["key_mask"][:, :, : self.length]
        kept = worth.argsort(dim=2, stable=True)[:, :, self.length - self.kept :].sort(dim=2).values
        self._buffers = {
            name: buffer.take_along_dim(kept if buffer.ndim == 3 else kept[..., None], dim=2)
            for name, buffer in self._buffers.items()
        }
        self.length = self.kept
