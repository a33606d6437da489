"""Attention on the inputs themselves, as before the Transformer."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.arguments import check_count
from regard.core.heads import Heads, Projections
from regard.core.parts import Widths
from regard.core.place import Place
from regard.heads.split import head_width, merge_heads, split_heads


@final
@dataclass(frozen=True)
class Unprojected(Heads):
    """q = x and k = v = the context, so the output is the context vector sum_j a_j h_j.

    Each head takes its share of the channels. `heads` overrides the layer's number of them.
    """

    name = "unprojected"
    paper = "Bahdanau et al. 2014"
    heads: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, heads=self.heads)

    def needs_layer(self) -> str:
        return "uses the layer's input as q, k and v"

    def build(self, widths: Widths) -> Projections:
        return _Slices(widths, self.heads or widths.heads)


class _Slices(Projections):
    def __init__(self, widths: Widths, heads: int) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.output_dim = heads, heads, widths.context_dim
        self.query_dim = head_width(widths.dim, heads)
        self.key_dim = self.value_dim = head_width(widths.context_dim, heads)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        return split_heads(x, self.heads)

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        states = split_heads(x, self.heads)
        return states, states

    def merge(self, mixed: Tensor) -> Tensor:
        return merge_heads(mixed)
