"""The keys and values that queries read, and the contract of the caches that keep them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from regard.core.packed import Stored
from regard.errors import RegardError


@dataclass(frozen=True)
class Memory:
    k: Stored  # [batch, kv_head, key, dim], as the score reads it.
    v: Stored
    key_mask: Tensor | None = None  # [batch, key]
    positions: Tensor | None = None  # [batch or 1, key], if some part needs them.
    # What parts keep for each token besides, by name: [batch, any, key, any].
    extras: dict[str, Tensor] = field(default_factory=dict)


class Shared:
    """Carries keys and values up a `cross-layer` stack, from a layer to those that borrow them.

    Make one for each pass, and give it to every layer of the stack as `shared=`.
    """

    # Not a dataclass, of which FSDP would hand each block a copy.
    def __init__(self) -> None:
        self.memory: Memory | None = None
        self.positions: Tensor | None = None  # Of this pass's tokens.


class Cache(ABC):
    """What a layer has seen so far, as `Attention.new_cache` makes it.

    The caller owns it, and passes it to that one layer as `cache=`. `copy.deepcopy` forks one that
    was filled without gradients. `state["pointer"]` holds the weights that `pointer` leaves.
    """

    def __init__(self) -> None:
        self.reorders = 0
        self._owner: int | None = None
        self.state: dict[str, Tensor] = {}  # What parts carry from step to step: [batch, ...].

    def __getstate__(self) -> dict[str, object]:
        """A copy may serve a copy of the layer."""
        return vars(self) | {"_owner": None}

    def reorder(self, rows: Tensor | Sequence[int]) -> None:
        """Makes row n a copy of the row `rows[n]`, as beam search needs.

        Rows may be repeated or left out, so the batch may change its size. Row numbers that are on
        a GPU are not checked, since that would wait for it.
        """
        rows = torch.as_tensor(rows)
        if rows.ndim != 1 or (len(rows) and (rows.dtype == torch.bool or rows.is_floating_point())):
            raise RegardError(
                f"rows must be a list of row numbers, but has shape {list(rows.shape)} and dtype "
                f"{rows.dtype}. To keep the rows of a mask, pass mask.nonzero()[:, 0]."
            )
        rows, batch = rows.long(), self._rows()
        if batch is not None and rows.is_cpu and not torch.compiler.is_compiling():
            _check_rows(rows.tolist(), batch)
        self._select(rows)
        self.state = {name: x[rows] for name, x in self.state.items()}
        self.reorders += 1

    @property
    def nbytes(self) -> int:
        """The bytes that a later query may read: keys, values and what parts keep beside them."""
        return self._held_bytes() + sum(x.nbytes for x in self.state.values())

    @abstractmethod
    def _rows(self) -> int | None:
        """The size of the batch, once a call has set it."""

    @abstractmethod
    def _select(self, rows: Tensor) -> None: ...

    @abstractmethod
    def _held_bytes(self) -> int: ...


class SelfCache(Cache, ABC):
    """The cache of causal self-attention, which every call adds to."""

    length: int  # The keys that the next call will read before its own.

    def __init__(self) -> None:
        super().__init__()
        self._batch: int | None = None
        self._seen: Tensor | int = 0  # Real tokens so far; [batch, 1] once there was padding.

    def seen_before(self, x: Tensor) -> Tensor | int:
        """How many real tokens precede each row of x."""
        if self._batch is not None:
            check_batch(self._batch, x)
        return self._seen

    @abstractmethod
    def extend(self, new: Memory) -> Memory:
        """Appends `new`, whose k and v are tensors, and returns all that its queries may read."""

    @abstractmethod
    def read(self) -> Memory:
        """All that is held."""

    def _rows(self) -> int | None:
        return self._batch

    def _select(self, rows: Tensor) -> None:
        if isinstance(self._seen, Tensor):
            self._seen = self._seen[rows]
        if self._batch is not None:
            self._batch = len(rows)


def claim(cache: Cache, layer: object) -> None:
    """The first layer to use a cache keeps it."""
    if cache._owner not in (None, id(layer)):
        raise RegardError(
            "This cache holds another layer's keys. Give each layer its own new_cache()."
        )
    cache._owner = id(layer)


def check_batch(held: int, given: Tensor) -> None:
    if held != given.shape[0]:
        raise RegardError(
            f"The cache holds a batch of {held}, but the input is a batch of {len(given)}. "
            "Call cache.reorder(rows) to choose its rows, or start a new cache."
        )


def _check_rows(rows: list[int], batch: int) -> None:
    if rows and not -batch <= min(rows) <= max(rows) < batch:
        outside = max(rows) if max(rows) >= batch else min(rows)
        raise RegardError(
            f"The cache holds a batch of {batch}, so it has no row {outside}. "
            "Number the rows from 0, as the last call or reorder left them."
        )
