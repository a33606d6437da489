"""Projections for recurrent layers, whose keys and values have widths of their own."""

from abc import ABC
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from torch import Tensor, nn

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.heads import Heads, Projections
from regard.core.parts import Part, Uses, Widths
from regard.core.place import Place
from regard.core.recurrence import Recurrence
from regard.heads.split import head_width, merge_heads, split_heads
from regard.heads.unprojected import Unprojected


class StateProjections(Projections):
    """`counts` are the heads of q, k and v. Each divides the layer's, which the state has."""

    def __init__(
        self, widths: Widths, counts: tuple[int, int, int], key_dim: int, value_dim: int
    ) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.counts = widths.heads, counts[1], counts
        self.query_dim = self.key_dim = key_dim
        self.value_dim, self.output_dim = value_dim, widths.dim
        self.query = nn.Linear(widths.dim, counts[0] * key_dim, widths.bias)
        self.key = nn.Linear(widths.dim, counts[1] * key_dim, widths.bias)
        self.value = nn.Linear(widths.dim, counts[2] * value_dim, widths.bias)
        self.output = nn.Linear(widths.heads * value_dim, widths.dim, widths.bias)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        return split_heads(self.query(x), self.counts[0])

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        return split_heads(self.key(x), self.counts[1]), split_heads(self.value(x), self.counts[2])

    def merge(self, mixed: Tensor) -> Tensor:
        return self.output(merge_heads(mixed))


@dataclass(frozen=True)
class Decoder(Recurrence, ABC):
    """A recurrent layer with a decay or a delta rule, and so with an order of its own."""

    uses: ClassVar[Uses] = "decoder"
    knows_order = True
    # The widths of a head's keys and values in the paper, as multiples of D / H.
    proportions: ClassVar[tuple[float, float]] = (1, 1)
    key_dim: int | None = None
    value_dim: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, key_dim=self.key_dim, value_dim=self.value_dim, most=MOST_CHANNELS)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Unprojected):
            return f"{self.name} has projections of its own"
        if isinstance(other, Heads) and other.named_head_dim():
            return f"{self.name} has widths of its own, key_dim and value_dim"
        return super().conflict(other)

    def sized(self, widths: Widths) -> Self:
        if self.key_dim and self.value_dim:
            return self
        width = head_width(widths.dim, widths.heads)
        key_dim, value_dim = (max(int(width * share), min(width, 2)) for share in self.proportions)
        return replace(self, key_dim=self.key_dim or key_dim, value_dim=self.value_dim or value_dim)

    def project(self, heads: Heads, widths: Widths) -> Projections:
        assert self.key_dim and self.value_dim
        counts = self.counts(widths.heads, heads.named_kv_heads() or widths.heads)
        return StateProjections(widths, counts, self.key_dim, self.value_dim)

    def counts(self, heads: int, kv_heads: int) -> tuple[int, int, int]:
        """The heads of q, k and v."""
        return heads, kv_heads, kv_heads
