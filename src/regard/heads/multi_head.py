"""The Transformer's heads."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.parts import Heads, Projections, Widths
from regard.heads.split import head_width, merge_heads, split_heads


@final
@dataclass(frozen=True)
class MultiHead(Heads):
    """Project to H heads of width D / H, attend in each, join them and project again.

    Vaswani et al. (2017), "Attention Is All You Need", section 3.2.2, arXiv:1706.03762.
    """

    name = "multi-head"

    def build(self, widths: Widths) -> Projections:
        return _Projections(widths)


class _Projections(Projections):
    def __init__(self, widths: Widths) -> None:
        super().__init__()
        dim, self.heads, self.output_dim = widths.dim, widths.heads, widths.dim
        self.query_dim = self.key_dim = head_width(dim, widths.heads)
        self.query = nn.Linear(dim, dim, widths.bias)
        self.key = nn.Linear(widths.context_dim, dim, widths.bias)
        self.value = nn.Linear(widths.context_dim, dim, widths.bias)
        self.output = nn.Linear(dim, dim, widths.bias)

    def queries(self, x: Tensor) -> Tensor:
        return split_heads(self.query(x), self.heads)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return split_heads(self.key(x), self.heads), split_heads(self.value(x), self.heads)

    def merge(self, mixed: Tensor) -> Tensor:
        return self.output(merge_heads(mixed))
