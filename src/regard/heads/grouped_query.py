"""Fewer heads of keys and values than of queries, for a smaller cache."""

from dataclasses import dataclass, replace
from typing import Self, final

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.heads import Heads, Projections
from regard.core.parts import Widths
from regard.heads.linear import LinearProjections
from regard.heads.split import check_groups


@final
@dataclass(frozen=True)
class GroupedQuery(Heads):
    """Query head h reads KV head h // (H / G), for G = `kv_heads`.

    By default G is the largest divisor of H that is at most H / 4, and `head_dim` is D / H.
    Ainslie et al. (2023), "GQA", section 2.2, arXiv:2305.13245.
    """

    name = "grouped-query"
    paper = "Ainslie et al. 2023"
    kv_heads: int | None = None
    head_dim: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, kv_heads=self.kv_heads, head_dim=self.head_dim, most=MOST_CHANNELS)

    def named_kv_heads(self) -> int | None:
        return self.kv_heads

    def named_head_dim(self) -> int | None:
        return self.head_dim

    def sized(self, widths: Widths) -> Self:
        return replace(self, kv_heads=self._groups(widths.heads))

    def build(self, widths: Widths) -> Projections:
        return LinearProjections(widths, self._groups(widths.heads), self.head_dim)

    def _groups(self, heads: int) -> int:
        check_groups(self.name, "kv_heads", self.kv_heads or 1, heads)
        divisors = (n for n in range(1, heads + 1) if heads % n == 0)
        return self.kv_heads or max(n for n in divisors if n <= max(heads / 4, 1))


@final
@dataclass(frozen=True)
class MultiQuery(Heads):
    """Every query head reads the same one head of keys and values.

    Shazeer (2019), "Fast Transformer Decoding", section 3, arXiv:1911.02150.
    """

    name = "multi-query"
    paper = "Shazeer 2019"

    def named_kv_heads(self) -> int:
        return 1

    def build(self, widths: Widths) -> Projections:
        return LinearProjections(widths, 1)
