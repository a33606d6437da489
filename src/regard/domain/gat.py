"""The graph attention network's layer."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.backends.int8 import Int8Linear
from regard.core.forms import Leaky
from regard.core.heads import Projections
from regard.core.parts import Part
from regard.core.place import Place
from regard.core.positions import Transform
from regard.core.scores import Conditioning, Scorer
from regard.core.weights import empty_weights
from regard.domain.graph_layer import GraphProjections, Layout, Looped
from regard.heads.split import split_heads


@final
@dataclass(frozen=True)
class GAT(Looped, Scorer):
    """s_ij = leaky_relu(a_dst . z_i + a_src . z_j) over the edges j -> i, where z = W x.

    The values are z. Each node also attends to itself, unless `self_loops` is false. The heads are
    joined, or with `average` averaged, and a bias is added. Velickovic et al. (2017), "Graph
    Attention Networks", equations 3 to 6, arXiv:1710.10903.
    """

    name = "gat"
    paper = "Velickovic et al. 2017"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Transform | Conditioning):
            return f"a query or a key of gat is one number, and {other.name} acts on a vector"
        return super().conflict(other)

    def projections(self, layout: Layout) -> Projections:
        return _Projections(layout)

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return self

    def form(self, dim: int) -> Leaky:
        return Leaky(None, self.slope)


class _Projections(GraphProjections):
    """A query is a_dst . z and a key is a_src . z, so a score costs one addition."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, bias=True)
        self.query_dim = self.key_dim = 1
        self.value = layout.new_map(layout.kv_heads, bias=False)
        self.target = empty_weights(layout.heads, layout.head_dim)
        self.source = empty_weights(layout.kv_heads, layout.head_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.target)
        nn.init.xavier_uniform_(self.source)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        return self._dotted(x, self.target)

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        return self._dotted(x, self.source), split_heads(self.value(x), self.kv_heads)

    def _dotted(self, x: Tensor, vectors: Tensor) -> Tensor:
        """a . (W x) as (a W) x, which needs no z."""
        groups = vectors.unflatten(0, (self.kv_heads, -1))
        if isinstance(self.value, nn.Linear | Int8Linear):
            weight = (groups @ self.value.weight.unflatten(0, (self.kv_heads, -1))).flatten(0, 1)
        else:
            weight = torch.block_diag(*groups)
        return split_heads(nn.functional.linear(x, weight), len(vectors))
