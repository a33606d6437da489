"""Attention weights and gates, with the place in the picture or clip of each query and key."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.domain.grid import Grid
from regard.layers.record import record
from regard.nn.gates import record_gates

Recorded = Mapping[nn.Module, Tensor]  # Each attention layer's weights, and each gate's values.


@final
@dataclass(frozen=True)
class Units:
    """One side of a map: first the units that lie nowhere, and then the cells of a grid.

    The cells are in row order, and tile the picture or the clip evenly.
    """

    named: tuple[str, ...] = ()
    grid: Grid | None = None

    @classmethod
    def numbered(cls, noun: str, count: int) -> Self:
        return cls(tuple(f"{noun} {n + 1}" for n in range(count)))

    def __len__(self) -> int:
        return len(self.named) + (math.prod(self.grid) if self.grid else 0)


@final
@dataclass(frozen=True)
class View:
    name: str
    weights: Tensor  # [head, query, key], with 0 for a pair that does not attend.
    queries: Units
    keys: Units
    gate: bool = False  # Each weight is a factor from 0 to 1, and a row has no fixed sum.


class VisionNetwork(nn.Module, ABC):
    """From [batch, channel, (frame,) row, column] to logits, which its `head` gives."""

    head: nn.Module

    @abstractmethod
    def views(self, recorded: Recorded) -> list[View]:
        """What was recorded of a batch of one, in order of depth."""


@torch.no_grad()
def views(network: nn.Module, pixels: Tensor) -> tuple[Tensor, list[View]]:
    """The logits for one picture or clip, which has no batch axis, and what was attended to."""
    assert isinstance(network, VisionNetwork)
    with record(network) as maps, record_gates(network) as gates:
        (logits,) = network(pixels[None].to(next(network.parameters()).device))
    recorded = {network.get_submodule(name): x for name, x in (maps | gates).items()}
    found = network.views(recorded)
    return logits.cpu(), [replace(view, weights=view.weights.float().cpu()) for view in found]
