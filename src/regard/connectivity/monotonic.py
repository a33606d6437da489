"""Attention that only ever moves forward through the source."""

from dataclasses import dataclass, replace
from functools import partial
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from regard.core.arguments import MOST_FACTOR, check_at_most, check_choice, check_positive
from regard.core.call import Call
from regard.core.dropout import hash_pairs
from regard.core.stages import Normalizing, Order, Scene, Site, Stage
from regard.core.tile import Tile
from regard.core.weights import empty_weights
from regard.scoring.stepping import Ask, Stepping, Steps


@final
@dataclass(frozen=True)
class Monotonic(Stepping, Normalizing):
    """Each step reads on from the last stop, and stops at j with chance p_j = sigmoid(s_j + r).

    The weights are the chances of stopping: a_j = p_j reached_j, where reached_j =
    (1 - p_(j-1)) reached_(j-1) + the last step's a_j. What passes the end is lost for good, so rows
    sum to at most 1. r is learned, and training adds Gaussian noise of deviation `noise`. With
    `hard`, evaluation stops at the first p_j > 0.5. Raffel et al. (2017), "Online and Linear-Time
    Attention by Enforcing Monotonic Alignments", section 2, arXiv:1704.00784.
    """

    name = "monotonic"
    axis = "connectivity"
    paper = "Raffel et al. 2017"
    order = Order.STEPS
    noise: float = 1.0
    hard: bool = False

    def __post_init__(self) -> None:
        if self.noise != 0:
            check_positive(self.name, noise=self.noise)
        check_at_most(self.name, MOST_FACTOR, noise=self.noise)
        check_choice(self.name, (True, False), hard=self.hard)

    def build(self, site: Site) -> Stage:
        return _Stops(self, site.heads)


class _Stops(Steps):
    def __init__(self, part: Monotonic, heads: int) -> None:
        super().__init__(part)
        self.noise, self.hard = part.noise, part.hard
        self.offset = empty_weights(heads)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        # At even odds, a step moves on by one position on average.
        nn.init.zeros_(self.offset)

    def start(self, call: Call) -> Tensor:
        batch, heads, _, keys = call.shape
        return pad(call.q.new_ones(batch, heads, 1, 1), (0, keys - 1))

    def asking(self, call: Call, scene: Scene) -> Ask:
        offset, hard = self.offset[:, None, None], self.hard and not scene.training
        call = call.adding(lambda tile: offset)
        if scene.training and self.noise:
            seed = torch.randint(2**32, (), device="cpu")
            call = call.adding(partial(_gaussian, seed, len(call.q), self.noise))
        return lambda last: replace(call, normalize=partial(_stops, last, hard))


def _stops(last: Tensor, hard: bool, scores: Tensor) -> Tensor:
    """A masked key scores -inf, so it is passed by."""
    stop = (scores > 0).to(scores.dtype) if hard else scores.sigmoid()
    # The closed form divides by a product that underflows. This doubles the span in each round:
    # `reached` counts the starts within it, and `passed` is the chance of crossing all of it.
    reached, passed, span = last, pad(1 - stop, (1, -1)), 1
    while span < scores.shape[3]:
        reached = reached.addcmul(passed, pad(reached, (span, -span)))
        passed, span = passed * pad(passed, (span, -span)), 2 * span
    return stop * reached


def _gaussian(seed: Tensor, batch: int, deviation: float, tile: Tile) -> Tensor:
    """From a hash, so that backward and `record` find the same noise without storing it."""
    uniform = ((hash_pairs(seed, batch, tile.heads, tile) >> 9).float() + 0.5) / 2**23
    return deviation * torch.special.ndtri(uniform)
