"""The cache of causal self-attention with a window."""

import torch

from regard.cache.growing import GrowingCache
from regard.cache.slots import worthiest


class RollingCache(GrowingCache):
    """The first `pinned` and the last `horizon` real tokens of each row.

    Keys stay in order, as the kernels' ranges need. The buffers have room for twice the horizon,
    and drop their oldest half when full, so a step moves one key on average.
    """

    def __init__(self, horizon: int, pinned: int = 0) -> None:
        super().__init__()
        self.pinned, self.kept = pinned, pinned + horizon
        self._most = 2 * self.kept + 1

    def _readable(self) -> int:
        return min(self.length, self.kept)

    def _shrink(self) -> None:
        """Padding goes first, wherever it stands, and then the oldest keys that are not pinned."""
        if self.length <= 2 * self.kept:
            return
        keys = self._buffers["k"].held
        worth = keys.new_ones(len(keys), 1, self.length, dtype=torch.long)
        if self.pinned:
            worth += self._buffers["positions"].held < self.pinned
        if "key_mask" in self._buffers:
            worth *= self._buffers["key_mask"].held
        self._keep(worthiest(worth, self.kept))
