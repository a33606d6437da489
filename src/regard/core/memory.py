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
    """Carries keys and values from a layer to the later ones that borrow them, for one pass."""

    # Not a dataclass, of which FSDP would hand each block a copy.
    def __init__(self, memory: Memory | None = None, positions: Tensor | None = None) -> None:
        self.memory = memory
        self.positions = positions  # Of this pass's tokens.


class Cache(ABC):
    """What a layer has seen so far. The caller owns it, and uses it with one layer."""

    def __init__(self) -> None:
        self.reorders = 0
        self._owner: int | None = None
        self.state: dict[str, Tensor] = {}  # What parts carry from step to step: [batch, ...].

    def claim(self, layer: object) -> None:
        """The first layer to use the cache keeps it."""
        if self._owner not in (None, id(layer)):
            raise RegardError(
                "This cache holds another layer's keys. Give each layer its own new_cache()."
            )
        self._owner = id(layer)

    def __getstate__(self) -> dict[str, object]:
        """A copy may serve a copy of the layer."""
        return vars(self) | {"_owner": None}

    def reorder(self, rows: Tensor | Sequence[int]) -> None:
        """Make row n a copy of the row `rows[n]`, as beam search needs."""
        rows = torch.as_tensor(rows)
        if rows.ndim != 1 or (len(rows) and (rows.dtype == torch.bool or rows.is_floating_point())):
            raise RegardError(
                f"rows must be a list of row numbers, but has shape {list(rows.shape)} and dtype "
                f"{rows.dtype}. To keep the rows of a mask, pass mask.nonzero()[:, 0]."
            )
        rows = rows.long()
        self._select(rows)
        self.state = {name: x[rows] for name, x in self.state.items()}
        self.reorders += 1

    @property
    def nbytes(self) -> int:
        """The bytes that a later query may read: keys, values and what parts keep beside them."""
        return self._held_bytes() + sum(x.nbytes for x in self.state.values())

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

    def _select(self, rows: Tensor) -> None:
        if isinstance(self._seen, Tensor):
            self._seen = self._seen[rows]
        if self._batch is not None:
            self._batch = len(rows)


def check_batch(held: int, given: Tensor) -> None:
    if held != given.shape[0]:
        raise RegardError(
            f"The cache holds a batch of {held}, but the input is a batch of {len(given)}. "
            "Call cache.reorder(rows) to choose its rows, or start a new cache."
        )
