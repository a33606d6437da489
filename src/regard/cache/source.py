"""The cache of cross-attention."""

import torch
from torch import Tensor

from regard.core.memory import Cache, Memory


class SourceCache(Cache):
    """The keys and values of the context: written by the first call, and then only read."""

    def __init__(self) -> None:
        self.memory: Memory | None = None
        self._origins: Tensor | None = None  # The row of the context that each row copies.

    def _select(self, rows: Tensor) -> None:
        if (held := self.memory) is None:
            return
        before = self._origins
        self._origins = rows.clone() if before is None else before[rows]
        # The beams of one sentence share their source, so swapping them moves nothing.
        if before is None or not torch.equal(before, self._origins):
            k = held.k[rows]
            v = k if held.v is held.k else held.v[rows]
            self.memory = Memory(k, v, None if held.key_mask is None else held.key_mask[rows])

    @property
    def nbytes(self) -> int:
        if (held := self.memory) is None:
            return 0
        return held.k.nbytes + (0 if held.v is held.k else held.v.nbytes)
