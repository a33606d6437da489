"""Disentangled attention between content and relative position."""

from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.call import Call
from regard.core.forms import Dot
from regard.core.positions import Position
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.terms import ByOffset
from regard.core.weights import empty_weights
from regard.heads.split import split_heads, spread


@final
@dataclass(frozen=True)
class DeBERTa(Weighted, Position):
    """s_ij = (q_i . k_j + q_i . W_k P[r] + k_j . W_q P[r]) / sqrt(3d).

    r = clip(i - j + R, 0, 2R - 1) for R = `radius`, in both terms as in the authors' code, and P is
    a learned table. He et al. (2020), "DeBERTa", section 3.1, arXiv:2006.03654.
    """

    name = "deberta"
    paper = "He et al. 2020"
    uses = "encoder"
    order = Order.SCALE
    own_channels = "its tables are as wide as a head"
    radius: int = 64

    def __post_init__(self) -> None:
        check_count(self.name, radius=self.radius, most=MOST_CHANNELS)

    def build(self, site: Site) -> Stage:
        return _Disentangled(self.radius, site)


class _Disentangled(LearnedStage):
    def __init__(self, radius: int, site: Site) -> None:
        super().__init__()
        dim, self.heads = site.widths.dim, site.heads
        self.table = empty_weights(2 * radius, dim)
        self.reset_parameters()
        self.key = nn.Linear(dim, site.heads * site.head_dim, site.widths.bias)
        self.query = nn.Linear(dim, site.heads * site.head_dim, site.widths.bias)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.table)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        scale = call.scale / 3**0.5
        if isinstance(call.score, Dot):
            call = replace(call, score=Dot(scale))
        k = spread(call.k, self.heads)
        to_position = ByOffset(self._by_offset(call.q, self.key) * scale)
        from_position = ByOffset(self._by_offset(k, self.query) * scale, per_key=True)
        return attend(call.adding(to_position, from_position))

    def _by_offset(self, content: Tensor, projection: nn.Linear) -> Tensor:
        """For j - i from -R to R, of which the first two share the table's last row."""
        rows = torch.cat([self.table[-1:], self.table.flip(0)])
        return content @ split_heads(projection(rows[None]), self.heads).to(content.dtype).mT
