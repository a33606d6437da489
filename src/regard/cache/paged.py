"""The cache that keeps keys and values in pages, which rows may share."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from regard.cache.blocks import BlockCache
from regard.cache.buffer import writable
from regard.cache.page_table import PageTable
from regard.core.host import CPU, sent
from regard.core.packed import Paged, Stored


class PagedCache(BlockCache):
    """A pool of keys and one of values, under one table. Reordering changes only the table.

    The pools double when they have no free page, and never shrink.
    """

    def __init__(self, page: int, horizon: int | None, pinned: int) -> None:
        super().__init__(page, horizon, pinned)
        self._table = PageTable(0, CPU)
        self._pools: dict[str, Tensor] = {}  # [page, kv_head, slot, dim]

    def _write(self, tensors: dict[str, Tensor]) -> None:
        batch, heads, time, _ = tensors["k"].shape
        if not self._pools:
            self._table = PageTable(batch, tensors["k"].device)
            self._pools = {
                name: x.new_zeros(0, heads, self.block, x.shape[3]) for name, x in tensors.items()
            }
        if not batch or not time:
            return
        copies = self._table.unshare_last() if self.length % self.block else {}
        opened = self._table.lengthen(math.ceil((self.length + time) / self.block))
        tokens = torch.arange(self.length, self.length + time, device=tensors["k"].device)
        pages, slots = self._table.tensor[:, tokens // self.block], tokens % self.block

        for name, new in tensors.items():
            pool = self._pools[name] = self._with_room(writable(self._pools[name]))
            if copies:
                pool[_index(copies, pool)] = pool[_index(copies.values(), pool)]
            if opened:  # A page that was used before may hold NaN, and 0 * NaN is NaN.
                pool.index_fill_(0, _index(opened, pool), 0)
            pool[pages, :, slots] = new.transpose(1, 2).to(pool.dtype)

    def _with_room(self, pool: Tensor) -> Tensor:
        if pool.requires_grad and not torch.is_grad_enabled():
            pool = pool.detach()  # Or a reused page would pass gradients to its last owner.
        if (needed := len(self._table.references)) <= len(pool):
            return pool
        larger = pool.new_zeros(max(needed, 2 * len(pool)), *pool.shape[1:])
        larger[: len(pool)] = pool
        return larger

    def _stored(self, name: str, channels: int | None = None) -> Stored:
        pool, table = self._pools[name][..., :channels], self._table.tensor
        if not self._batch:
            return pool.new_zeros(0, pool.shape[1], self.length, pool.shape[3])
        paged = Paged(pool, table, self.length)
        # Autograd needs a copy that later writes to the pool leave alone.
        return paged.dense if torch.is_grad_enabled() else paged

    def _shrink(self) -> None:
        full = self.length // self.block
        if (kept := self._drop_blocks(full)) is not None:
            rows = zip(self._table.rows, kept.tolist(), strict=True)
            self._table.assign([[row[n] for n in pages] + row[full:] for row, pages in rows])

    def _select(self, rows: Tensor) -> None:
        if self._pools:
            self._table.assign([self._table.rows[row] for row in rows.tolist()])
        super()._select(rows)

    def _held_bytes(self) -> int:
        pages = sum(pool[: self._table.in_use].nbytes for pool in self._pools.values())
        return pages + super()._held_bytes()


def _index(pages: Iterable[int], pool: Tensor) -> Tensor:
    return sent(list(pages), torch.long, pool.device)
