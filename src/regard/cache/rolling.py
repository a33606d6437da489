"""The cache of causal self-attention with a window."""

import torch

from regard.cache.growing import GrowingCache
from regard.core.memory import Memory


class RollingCache(GrowingCache):
    """The last `horizon` real tokens of each row.

    Keys stay in order, as the kernels' ranges need. The buffers have room for twice the horizon,
    and drop their oldest half when full, so a step moves one key on average.
    """

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.horizon = horizon

    def extend(self, new: Memory) -> Memory:
        memory = super().extend(new)
        if self.length > 2 * self.horizon:  # `memory` keeps the old buffers for this one call.
            self._evict()
        return memory

    def _readable(self) -> int:
        return min(self.length, self.horizon)

    def _capacity(self, needed: int) -> int:
        return max(needed, min(super()._capacity(needed), 2 * self.horizon + 1))

    def _evict(self) -> None:
        keys = self._buffers["k"]
        slots = torch.arange(self.length, device=keys.device).expand(len(keys), 1, -1)
        if "key_mask" in self._buffers:  # Padding goes first, wherever it stands.
            real = self._buffers["key_mask"][:, :, : self.length]
            slots = real.byte().argsort(dim=2, stable=True)
        kept = slots[:, :, self.length - self.horizon :].sort(dim=2).values
        self._buffers = {
            name: buffer.take_along_dim(kept if buffer.ndim == 3 else kept[..., None], dim=2)
            for name, buffer in self._buffers.items()
        }
        self.length = self.horizon
