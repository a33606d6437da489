"""Graph attention whose ranking of the neighbours depends on the query."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.forms import Leaky
from regard.core.heads import Projections
from regard.core.place import Place
from regard.core.scores import Scorer
from regard.core.weights import empty_weights
from regard.domain.graph_layer import GraphProjections, Layout, Looped
from regard.heads.split import split_heads


@final
@dataclass(frozen=True)
class GATv2(Looped):
    """s_ij = a . leaky_relu(W_r x_i + W_l x_j) over the edges j -> i; the values are W_l x_j.

    Both maps have biases, and the rest is as in `gat`. Brody, Alon and Yahav (2021), "How
    Attentive are Graph Attention Networks?", equation 7, arXiv:2105.14491.
    """

    name = "gatv2"
    paper = "Brody et al. 2021"

    def projections(self, layout: Layout) -> Projections:
        return _Projections(layout)

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return _Vector(heads, query_dim, self.slope)


class _Projections(GraphProjections):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, bias=True)
        self.query = layout.new_map(layout.heads, bias=True)
        self.value = layout.new_map(layout.kv_heads, bias=True)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        return split_heads(self.query(x), self.heads)

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        z = split_heads(self.value(x), self.kv_heads)
        return z, z


class _Vector(nn.Module, Scorer):
    def __init__(self, heads: int, dim: int, slope: float) -> None:
        super().__init__()
        self.vector, self.slope = empty_weights(heads, dim), slope
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.vector)

    def form(self, dim: int) -> Leaky:
        return Leaky(self.vector, self.slope)
