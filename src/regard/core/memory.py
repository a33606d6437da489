"""The keys and values that queries read, and the contract of the caches that keep them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.errors import RegardError


@dataclass(frozen=True)
class Memory:
    k: Tensor  # [batch, kv_head, key, dim], as the score reads it.
    v: Tensor
    key_mask: Tensor | None = None  # [batch, key]
    positions: Tensor | None = None  # [batch or 1, key], if some part needs them.


class Cache(ABC):
    """What a layer has seen so far. The caller owns it, and uses it with one layer."""

    reorders = 0

    def reorder(self, rows: Tensor | Sequence[int]) -> None:
        """Make row n a copy of the row `rows[n]`, as beam search needs."""
        rows = torch.as_tensor(rows)
        if rows.ndim != 1 or (len(rows) and (rows.dtype == torch.bool or rows.is_floating_point())):
            raise RegardError(
                f"rows must be a list of row numbers, but has shape {list(rows.shape)} and dtype "
                f"{rows.dtype}. To keep the rows of a mask, pass mask.nonzero()[:, 0]."
            )
        self._select(rows.long())
        self.reorders += 1

    @abstractmethod
    def _select(self, rows: Tensor) -> None: ...

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The bytes of the keys and values that a later query may read."""


def check_batch(held: Tensor, given: Tensor) -> None:
    if len(held) != len(given):
        raise RegardError(
            f"The cache holds a batch of {len(held)}, but the input is a batch of {len(given)}. "
            "Call cache.reorder(rows) to choose its rows, or start a new cache."
        )
