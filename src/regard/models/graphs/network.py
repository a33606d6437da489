"""Layers that each map every node's vector, and then mix it with its neighbours'."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from regard.core.edges import Edges
from regard.layers.dropout import Dropout


class Product(nn.Module):
    """dropout(x) W. For a sparse x, both cost in proportion to its entries."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_sparse:
            return self.dropout(x) @ self.weight
        (rows, columns), values = x.indices(), self.dropout(x.values())
        if self.training and self.dropout.rate and x.is_cpu:  # A GPU would stop to count them.
            (kept,) = values.nonzero(as_tuple=True)
            rows, columns, values = rows[kept], columns[kept], values[kept]
        starts = torch.searchsorted(rows, torch.arange(len(x), device=x.device))
        return nn.functional.embedding_bag(
            columns, self.weight, starts, mode="sum", per_sample_weights=values
        )


class Layer(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, mixer: nn.Module, dropout: float, skip: bool
    ) -> None:
        super().__init__()
        self.product, self.mixer = Product(inputs, outputs, dropout), mixer
        self.skip = Product(inputs, outputs, dropout) if skip else None

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        mixed = self.mixer(self.product(x), edges)
        return mixed if self.skip is None else mixed + self.skip(x)


class GraphNetwork(nn.Module):
    """ELU stands between the layers. The last gives `votes` sets of logits, which are averaged.

    `new_mixer` is given a layer's width and depth. `penalty` and `consistency` are for the loss.
    """

    def __init__(
        self,
        widths: Sequence[int],
        new_mixer: Callable[[int, int], nn.Module],
        *,
        votes: int,
        dropout: float,
        skip: bool,
        penalty: float,
        consistency: float,
    ) -> None:
        super().__init__()
        self.votes, self.penalty, self.consistency = votes, penalty, consistency
        self.layers = nn.ModuleList(
            Layer(inputs, outputs, new_mixer(outputs, depth), dropout, skip)
            for depth, (inputs, outputs) in enumerate(pairwise([*widths[:-1], votes * widths[-1]]))
        )

    def forward(self, features: Tensor, edges: Edges, nodes: Tensor | None = None) -> Tensor:
        """The logits of `nodes`, or of all. `features` is [node, feature], dense or sparse COO."""
        weight = next(self.parameters())
        x, edges = features.to(weight.device, weight.dtype), edges.to(weight.device)
        for depth, layer in enumerate(self.layers):
            x = layer(nn.functional.elu(x) if depth else x, edges)
        if nodes is not None:
            x = x[nodes.to(x.device)]
        return x.unflatten(1, (self.votes, -1)).mean(1)
