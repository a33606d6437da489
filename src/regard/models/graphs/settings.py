"""The settings that every model of a graph's nodes has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

from torch import nn

from regard.core.arguments import check_choice, check_count, check_finite, check_fraction
from regard.errors import RegardError
from regard.models.architecture import Architecture, Scale
from regard.models.graphs.network import GraphNetwork

_CORA = Scale(dim=64, layers=2, dropout=0.6, inputs=(1433,), outputs=7)
_WIDEST = 4096
_PENALTY = 0.07  # GAT's L2 factor is 0.0005 of the mean loss of 140 nodes.


@dataclass(frozen=True, kw_only=True)
class NodeSettings(Architecture, ABC):
    """`penalty` / 2 times the squared weights is added to the summed loss of the training nodes.

    So it is a Gaussian prior, which counts for less as more nodes have labels. `consistency` weighs
    what the nodes without training labels add to the loss. `skip` gives each layer a second map of
    a node's own vector, which no neighbour is mixed into.
    """

    task = "graph"
    layers: int | None = None
    dim: int | None = None
    dropout: float | None = None
    penalty: float | None = None
    consistency: float | None = None
    skip: bool = False
    inputs: int | None = None  # Features.
    outputs: int | None = None  # Classes.

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, dim=self.dim)
        check_count(self.name, inputs=self.inputs, outputs=self.outputs)
        check_fraction(self.name, dropout=self.dropout)
        check_choice(self.name, (True, False), skip=self.skip)
        weights = {"penalty": self.penalty, "consistency": self.consistency}
        check_finite(self.name, **weights)
        for name, weight in weights.items():
            if (weight or 0) < 0:
                raise RegardError(f"{self.name}: {name} must be 0 or more, but is {weight}.")

    def at_scale(self, scale: Scale, **own: Any) -> Self:
        """With the scale's sizes, and then `own`, for what is left open."""
        if scale.inputs is None or scale.outputs is None:
            scale = _CORA
        else:
            self._check_fits(inputs=scale.inputs[0], outputs=scale.outputs)
        assert scale.inputs
        sizes = {name: getattr(scale, name) for name in ("layers", "dim", "dropout", "outputs")}
        sizes |= {"inputs": scale.inputs[0], "penalty": _PENALTY, "consistency": 1.0, **own}
        return self.filled(**sizes)

    def _check_fits(self, **sizes: int) -> None:
        for name, size in sizes.items():
            if (given := getattr(self, name)) not in (None, size):
                raise RegardError(
                    f"{self.name} has {name}={given}, but these data give {size}. Leave it out."
                )

    @abstractmethod
    def new_mixer(self, width: int, depth: int) -> nn.Module:
        """A module from [node, width] and the edges to [node, width]."""

    @property
    def votes(self) -> int:
        return 1

    def build(self, vocabulary: int) -> GraphNetwork:
        assert self.inputs and self.dim and self.layers and self.outputs
        assert self.dropout is not None and self.penalty is not None
        assert self.consistency is not None
        return GraphNetwork(
            [self.inputs, *[self.dim] * (self.layers - 1), self.outputs],
            self.new_mixer,
            votes=self.votes,
            dropout=self.dropout,
            skip=self.skip,
            penalty=self.penalty,
            consistency=self.consistency,
        )

    def widths(self) -> list[Self]:
        return [replace(self, dim=dim) for dim in range(self.votes, _WIDEST + 1, self.votes)]

    @property
    def learning_rate(self) -> float:
        return 0.02
