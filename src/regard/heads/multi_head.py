"""The Transformer's heads."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.heads import Heads, Projections
from regard.core.parts import Widths
from regard.heads.linear import LinearProjections


@final
@dataclass(frozen=True)
class MultiHead(Heads):
    """Project to H heads of width D / H, attend in each, join them and project again.

    `head_dim` gives the heads another width. Vaswani et al. (2017), "Attention Is All You Need",
    section 3.2.2, arXiv:1706.03762.
    """

    name = "multi-head"
    paper = "Vaswani et al. 2017"
    head_dim: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, head_dim=self.head_dim, most=MOST_CHANNELS)

    def named_head_dim(self) -> int | None:
        return self.head_dim

    def build(self, widths: Widths) -> Projections:
        return LinearProjections(widths, widths.heads, self.head_dim)
