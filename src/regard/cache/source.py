"""The cache of cross-attention."""

from dataclasses import replace

import torch
from torch import Tensor

from regard.core.memory import Cache, Memory, SelfCache, check_batch
from regard.core.packed import Paged, Stored, dense
from regard.errors import RegardError


class SourceCache(Cache):
    """The keys and values of the context: written by the first call, and then only read.

    `store` keeps them, if they are to be kept in some other way than as they are.
    """

    def __init__(self, store: SelfCache | None = None) -> None:
        super().__init__()
        self._store = store
        self._memory: Memory | None = None
        self._origins: Tensor | None = None  # The row of the context that each row copies.

    @property
    def filled(self) -> bool:
        return self._memory is not None

    def write(self, memory: Memory) -> Memory:
        """Returns what this call reads. Later ones read what the store has made of it."""
        self._memory = memory
        if self._store is not None:
            memory, self._memory = self._store.extend(memory), self._store.read()
        return memory

    def read(self, x: Tensor, context: Tensor | None, key_mask: Tensor | None) -> Memory:
        """What is held. A call may repeat its context and padding, but not bring others."""
        held = self._memory
        assert held is not None
        check_batch(held.k.shape[0], x)
        other_context = context is not None and context.shape[1] != held.k.shape[2]
        if other_context or (key_mask is not None and held.key_mask is None):
            raise RegardError(
                "The cache holds the context and key_mask of its first call, and this call gives "
                "others. Start a new cache for each context."
            )
        return held

    def _rows(self) -> int | None:
        return None if self._memory is None else self._memory.k.shape[0]

    def _select(self, rows: Tensor) -> None:
        if (held := self._memory) is None:
            return
        before = self._origins
        if before is None:
            before = torch.arange(held.k.shape[0], device=rows.device)
        origins = before[rows]
        # The beams of one sentence share their source, so swapping them changes nothing. To find
        # that out would make a GPU wait.
        if not rows.is_cpu or not torch.equal(before, origins):
            if self._store is None:
                self._memory = _rows_of(held, rows)
            else:
                self._store.reorder(rows)
                self._memory = self._store.read()
        self._origins = origins

    def _held_bytes(self) -> int:
        if self._store is not None:
            return self._store.nbytes
        if (held := self._memory) is None:
            return 0
        tensors = [held.k, *([] if held.v is held.k else [held.v]), *held.extras.values()]
        return sum(x.shape.numel() * x.dtype.itemsize for x in tensors)


def _rows_of(held: Memory, rows: Tensor) -> Memory:
    select = _shared if held.k.dtype == held.v.dtype else _copied  # Autocast casts only tensors.
    k, positions = select(held.k, rows), held.positions
    return Memory(
        k,
        k if held.v is held.k else select(held.v, rows),
        None if held.key_mask is None else held.key_mask[rows],
        positions if positions is None or len(positions) == 1 else positions[rows],
        {name: x[rows] for name, x in held.extras.items()},
    )


def _shared(x: Stored, rows: Tensor) -> Paged:
    """Each context is one page, which its beams all read and none copies."""
    if not isinstance(x, Paged):
        pool = dense(x)
        pages = torch.arange(len(pool), dtype=torch.int32, device=pool.device)
        x = Paged(pool, pages[:, None], pool.shape[2])
    return replace(x, table=x.table[rows])


def _copied(x: Stored, rows: Tensor) -> Tensor:
    return dense(x)[rows]
