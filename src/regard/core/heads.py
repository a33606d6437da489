"""The kinds of part that decide where a layer gets its keys and values, and how it keeps them."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn

from regard.core.memory import SelfCache
from regard.core.parts import Part, Widths
from regard.core.place import Place


class Projections(nn.Module, ABC):
    """From [batch, time, dim] to [batch, head, time, head_dim], and back."""

    heads: int
    kv_heads: int
    query_dim: int
    key_dim: int
    value_dim: int
    output_dim: int

    @abstractmethod
    def queries(self, x: Tensor, place: Place) -> Tensor: ...

    @abstractmethod
    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        """Values that are the keys, or a view of their first channels, are cached once."""

    @abstractmethod
    def merge(self, mixed: Tensor) -> Tensor: ...


class Heads(Part, ABC):
    axis = "heads"
    slot: ClassVar[str | None] = "head layout"
    needs_positions: ClassVar[bool] = False

    def named_kv_heads(self) -> int | None:
        """How many KV heads the part asks for, if it says."""
        return None

    def named_head_dim(self) -> int | None:
        """How wide a head is to be, if the part says."""
        return None

    @abstractmethod
    def build(self, widths: Widths) -> Projections: ...


class Lending(Part, ABC):
    """Takes keys or values from elsewhere than the layer's own projections."""

    def keys_are_queries(self) -> bool:
        return False

    def borrows(self, depth: int) -> bool | None:
        """Whether this layer of a stack reads an earlier one's keys and values; None if none do."""
        return None


class Storage(Part, ABC):
    """How a cache keeps its keys and values."""

    axis = "heads"
    slot: ClassVar[str | None] = "cache"

    def needs_layer(self) -> str | None:
        return "describes a layer's cache"

    @abstractmethod
    def new_cache(self, horizon: int | None, pinned: int) -> SelfCache:
        """No query needs more than the `horizon` latest keys and the `pinned` first."""

    def exact_for(self) -> int | None:
        """If the cache is lossy: the most tokens for which cached steps still equal one pass."""
        return None

    def tolerance(self) -> float:
        """If the cache rounds: its step, for numbers from -1 to 1. By default, that of two bits."""
        return 2 / 3
