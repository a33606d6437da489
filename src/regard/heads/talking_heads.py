"""Heads that read each other's scores and weights."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.call import Call, Edit
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.tile import Tile
from regard.core.weights import empty_weights


@final
@dataclass(frozen=True)
class TalkingHeads(Weighted):
    """a = Q softmax(P s), where P and Q are H x H matrices that mix the heads.

    Both start as the identity. Shazeer et al. (2020), "Talking-Heads Attention", section 4,
    arXiv:2003.02436.
    """

    name = "talking-heads"
    axis = "heads"
    paper = "Shazeer et al. 2020"
    order = Order.NORMALIZE
    whole_rows = "it needs every head's finished weights"

    def build(self, site: Site) -> Stage:
        return _Mixes(site.heads)


class _Mixes(LearnedStage, Edit):
    reason = f"talking-heads: {TalkingHeads.whole_rows}"

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.of_scores = empty_weights(heads, heads)
        self.of_weights = empty_weights(heads, heads)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.eye_(self.of_scores)
        nn.init.eye_(self.of_weights)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(call.editing(self))

    def scores(self, scores: Tensor) -> Tensor:
        return torch.einsum("gh,bhij->bgij", self.of_scores.to(scores.dtype), scores)

    def weights(self, weights: Tensor, tile: Tile) -> Tensor:
        return torch.einsum("gh,bhij->bgij", self.of_weights.to(weights.dtype), weights)
