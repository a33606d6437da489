"""A learned bias for each bucket of offsets."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import final

import torch
from torch import Tensor, nn

from regard.backends.native.tensors import is_concrete
from regard.core.arguments import MOST_ROWS, check_count
from regard.core.call import Call
from regard.core.positions import Position
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.terms import ByOffset
from regard.core.weights import empty_weights
from regard.errors import RegardError


@final
@dataclass(frozen=True)
class T5Bias(Weighted, Position):
    """s_ij += table[bucket(j - i), h], with exact buckets nearby and logarithmic ones further off.

    Offsets from `distance` on share the last bucket. Without a causal mask, each direction has
    half the `buckets`. Each layer has its own table, where T5 shares one in a stack. Raffel et al.
    (2020), "Exploring the Limits of Transfer Learning", section 2.1, arXiv:1910.10683.
    """

    name = "t5-bias"
    paper = "Raffel et al. 2020"
    uses = "self"
    order = Order.BIAS
    buckets: int = 32
    distance: int = 128

    def __post_init__(self) -> None:
        check_count(
            self.name, least=4, buckets=self.buckets, distance=self.distance, most=MOST_ROWS
        )
        if self.distance <= self.buckets // 2:
            raise RegardError(
                f"t5-bias: the first {self.buckets // 2} offsets have a bucket each, so distance "
                f"must be more than that, but is {self.distance}."
            )

    def bucket(self, offset: Tensor, causal: bool) -> Tensor:
        """The bucket of each j - i."""
        count = self.buckets if causal else self.buckets // 2
        n, exact = (-offset).clamp(min=0) if causal else offset.abs(), count // 2
        # In float32, as T5 has it: at a bucket's edge, the rounding decides.
        share = (n.clamp(min=1).float() / exact).log() / math.log(self.distance / exact)
        far = (exact + (share * (count - exact)).long()).clamp(max=count - 1)
        return torch.where(n < exact, n, far) + (0 if causal else count * (offset > 0))

    def build(self, site: Site) -> Stage:
        return _Table(self, site.heads)


class _Table(LearnedStage):
    def __init__(self, part: T5Bias, heads: int) -> None:
        super().__init__()
        self.part = part
        self.table = empty_weights(part.buckets, heads)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.table)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        find = _kept_buckets if is_concrete(call.q) else _buckets
        by_offset = self.table.index_select(0, find(self.part, call.sight.causal, call.q.device))
        return attend(call.adding(ByOffset(by_offset.T[None, :, None])))


def _buckets(part: T5Bias, causal: bool, device: torch.device) -> Tensor:
    return part.bucket(torch.arange(-part.distance, part.distance + 1, device=device), causal)


_kept_buckets = lru_cache(64)(torch.inference_mode(False)(_buckets))
