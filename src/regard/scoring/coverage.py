"""A record of how much attention each source position has had."""

from dataclasses import dataclass, replace
from typing import final

from torch import Tensor, nn

from regard.core.arguments import MOST_FACTOR, check_at_most, check_positive
from regard.core.call import Call
from regard.core.stages import Scene, Site, Stage
from regard.core.weights import empty_weights
from regard.scoring.stepping import Ask, Informing, Steps


@final
@dataclass(frozen=True)
class Coverage(Informing):
    """s_j = v . tanh(W z + U h_j + w cov_j + b), where cov_j sums a_j over the earlier steps.

    Each step offers `extra_losses` the loss weight * sum_j min(a_j, cov_j), averaged over the
    heads. See, Liu and Manning (2017), "Get To The Point", section 2.3, arXiv:1704.04368.
    """

    name = "coverage"
    paper = "See et al. 2017"
    weight: float = 1.0

    def __post_init__(self) -> None:
        if self.weight != 0:
            check_positive(self.name, weight=self.weight)
        check_at_most(self.name, MOST_FACTOR, weight=self.weight)

    def build(self, site: Site) -> Stage:
        return _Covered(self, site)


class _Covered(Steps):
    def __init__(self, part: Coverage, site: Site) -> None:
        super().__init__(part)
        self.loss_weight = part.weight
        self.vector = empty_weights(site.heads, 1, site.head_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.vector)

    def start(self, call: Call) -> Tensor:
        batch, heads, _, keys = call.shape
        return call.q.new_zeros(batch, heads, 1, keys)

    def asking(self, call: Call, scene: Scene) -> Ask:
        vector = self.vector.to(call.q.dtype)
        return lambda covered: replace(call, keys=call.k.addcmul(covered.mT, vector))

    def advance(self, state: Tensor, weights: Tensor) -> Tensor:
        return state + weights

    def loss(self, states: Tensor, weights: Tensor) -> Tensor:
        return self.loss_weight * weights.minimum(states).sum(-1)
