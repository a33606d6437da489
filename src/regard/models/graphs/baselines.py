"""The same layers without attention: one takes the mean of the neighbours, and one ignores them."""

from abc import ABC
from dataclasses import dataclass
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.core.edges import Edges
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.layers.dropout import Dropout
from regard.models.architecture import Scale
from regard.models.graphs.settings import NodeSettings


@dataclass(frozen=True, kw_only=True)
class _Baseline(NodeSettings, ABC):
    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        if spec:
            raise RegardError(f"{self.name} has no attention to take '{spec}'. Try graph:{spec}.")
        return self.at_scale(scale)


@final
@dataclass(frozen=True, kw_only=True)
class MeanSettings(_Baseline):
    """Equal weights on a node and its neighbours. With `skip` it is much like GraphSAGE.

    Hamilton, Ying and Leskovec (2017), "Inductive Representation Learning on Large Graphs",
    arXiv:1706.02216.
    """

    name = "mean"

    def new_mixer(self, width: int, depth: int) -> nn.Module:
        return _Mean(width, self.dropout or 0.0)


@final
@dataclass(frozen=True, kw_only=True)
class MLPSettings(_Baseline):
    """Each node's features alone."""

    name = "mlp"

    def new_mixer(self, width: int, depth: int) -> nn.Module:
        return _Alone(width)


class _Mean(nn.Module):
    """Dropout takes out vectors' entries and whole edges, as it does under attention."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.bias, self.dropout = nn.Parameter(torch.zeros(width)), Dropout(dropout)

    def forward(self, z: Tensor, edges: Edges) -> Tensor:
        edges = edges.with_loops()
        shares = edges.degrees.to(z.dtype).reciprocal()[edges.targets]
        mean = nn.functional.embedding_bag(
            edges.sources,
            self.dropout(z),
            edges.starts[:-1],
            mode="sum",
            per_sample_weights=self.dropout(shares),
        )
        return mean + self.bias


class _Alone(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, z: Tensor, edges: Edges) -> Tensor:
        return z + self.bias
