"""What the caches that keep tokens in blocks share: dropping the blocks behind a window."""

import torch
from torch import Tensor

from regard.cache.growing import GrowingCache
from regard.cache.slots import latest, slots_of, worthiest


class BlockCache(GrowingCache):
    """No query needs more than the first `pinned` and the last `horizon` real tokens of its row."""

    def __init__(self, block: int, horizon: int | None, pinned: int) -> None:
        super().__init__()
        self.block, self.horizon, self.pinned = block, horizon, pinned

    def _drop_blocks(self, count: int) -> Tensor | None:
        """Drops from the buffers those of the first `count` blocks that no query needs.

        Returns the blocks that stay, [batch, block], or None if all do. Rows stay equally long, so
        each keeps as many as the row that needs most.
        """
        if self.horizon is None or not count or not self._batch:
            return None
        if self.length < self.horizon + self.block:
            return None
        positions, end = self._buffers["positions"].held[:, 0], count * self.block
        real = torch.ones_like(positions, dtype=torch.bool)
        if "key_mask" in self._buffers:
            real = self._buffers["key_mask"].held[:, 0]
        needed = latest(real, self.horizon) | (real & (positions < self.pinned))
        needed = needed[:, :end].unflatten(1, (count, self.block)).any(2)
        if (most := int(needed.sum(1).max())) == count:
            return None
        blocks = worthiest(needed, most)
        rest = torch.arange(end, self.length, device=real.device).expand(self._batch, 1, -1)
        self._keep(torch.cat([slots_of(blocks, self.block), rest], dim=2))
        return blocks
