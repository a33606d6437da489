"""The cache of cross-attention."""

import torch
from torch import Tensor

from regard.core.memory import Cache, Memory, check_batch
from regard.errors import RegardError


class SourceCache(Cache):
    """The keys and values of the context: written by the first call, and then only read."""

    def __init__(self) -> None:
        self.memory: Memory | None = None
        self._origins: Tensor | None = None  # The row of the context that each row copies.

    def read(self, x: Tensor, context: Tensor | None, key_mask: Tensor | None) -> Memory:
        """What is held. A call may repeat its context and padding, but not bring others."""
        assert self.memory is not None
        check_batch(self.memory.k, x)
        other_context = context is not None and context.shape[1] != self.memory.k.shape[2]
        if other_context or (key_mask is not None and self.memory.key_mask is None):
            raise RegardError(
                "The cache holds the context and key_mask of its first call, and this call gives "
                "others. Start a new cache for each context."
            )
        return self.memory

    def _select(self, rows: Tensor) -> None:
        if (held := self.memory) is None:
            return
        before = self._origins
        rows = rows.to(held.k.device)
        origins = rows.clone() if before is None else before[rows]
        # The beams of one sentence share their source, so swapping them moves nothing.
        if before is None or not torch.equal(before, origins):
            k = held.k[rows]
            v = k if held.v is held.k else held.v[rows]
            self.memory = Memory(k, v, None if held.key_mask is None else held.key_mask[rows])
        self._origins = origins

    @property
    def nbytes(self) -> int:
        if (held := self.memory) is None:
            return 0
        return held.k.nbytes + (0 if held.v is held.k else held.v.nbytes)
