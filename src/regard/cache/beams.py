"""The cache of a beam search, which is reordered at nearly every step."""

import torch
from torch import Tensor

from regard.cache.growing import GrowingCache
from regard.core.packed import Paged, Stored

_FIRST_STEPS = 32


class BeamCache(GrowingCache):
    """Each token of each row is written once, to a page of its own, and never moves.

    Reordering changes only the table, and beams read their common past from one place. Pages are
    never freed, which takes no more room than rows that all lived on would. It has no gradients.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pools: dict[str, Tensor] = {}  # [page, kv_head, 1, dim]
        self._table: Tensor | None = None  # [batch, token]
        self._used = 0

    def _write(self, tensors: dict[str, Tensor]) -> None:
        batch, _, time, _ = tensors["k"].shape
        first, self._used = self._used, self._used + batch * time
        for name, new in tensors.items():
            pages = new if time == 1 else new.transpose(1, 2).flatten(0, 1)[:, :, None]
            self._with_room(name, pages, first)[first : self._used] = pages
        added = torch.arange(first, self._used, dtype=torch.int32, device=tensors["k"].device)
        added = added.view(batch, time)
        self._table = added if self._table is None else torch.cat([self._table, added], dim=1)

    def _with_room(self, name: str, pages: Tensor, held: int) -> Tensor:
        pool = self._pools.get(name)
        if pool is None or len(pool) < self._used:
            room = max(2 * self._used, _FIRST_STEPS * len(pages))
            self._pools[name] = pages.new_empty(room, *pages.shape[1:])
            if pool is not None:
                self._pools[name][:held] = pool[:held]
        return self._pools[name]

    def _stored(self, name: str, channels: int | None = None) -> Stored:
        assert self._table is not None
        pool = self._pools[name]
        return Paged(pool if channels is None else pool[..., :channels], self._table, self.length)

    def _select(self, rows: Tensor) -> None:
        if self._table is not None:
            self._table = self._table[rows]
        super()._select(rows)

    def _held_bytes(self) -> int:
        pages = 0 if self._table is None else len(self._table.unique())
        return sum(pool[:pages].nbytes for pool in self._pools.values()) + super()._held_bytes()
