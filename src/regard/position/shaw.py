"""Learned vectors for clipped offsets."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.arguments import MOST_CHANNELS, check_choice, check_count
from regard.core.call import Call, Edit
from regard.core.parts import Part
from regard.core.positions import Position
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.terms import ByOffset
from regard.core.tile import Tile
from regard.core.weights import draw_normal, empty_weights


@final
@dataclass(frozen=True)
class Shaw(Weighted, Position):
    """s_ij = q_i . (k_j + A_K[r]) / sqrt(d), where r is j - i clipped to +- `radius`.

    With `values`, also o_i = sum_j a_ij (v_j + A_V[r]), which no kernel takes. The heads share
    the tables. Shaw, Uszkoreit and Vaswani (2018), "Self-Attention with Relative Position
    Representations", section 3, arXiv:1803.02155.
    """

    name = "shaw"
    paper = "Shaw et al. 2018"
    uses = "self"
    order = Order.BIAS
    own_channels = "its tables are as wide as a head"
    radius: int = 16
    values: bool = False

    def __post_init__(self) -> None:
        check_count(self.name, radius=self.radius, most=MOST_CHANNELS)
        check_choice(self.name, (True, False), values=self.values)

    def conflict(self, other: Part) -> str | None:
        if self.values and other.in_pieces:
            return "shaw's values need each row's finished weights"
        return None

    def build(self, site: Site) -> Stage:
        return _Tables(self, site)


class _Tables(LearnedStage, Edit):
    reason = "shaw: its values need each row's finished weights"

    def __init__(self, part: Shaw, site: Site) -> None:
        super().__init__()
        self.radius, rows = part.radius, 2 * part.radius + 1
        self.of_keys = empty_weights(rows, site.head_dim)
        self.of_values = empty_weights(rows, site.value_dim) if part.values else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_normal(self.of_keys, self.of_keys.shape[1] ** -0.5)
        if self.of_values is not None:
            nn.init.zeros_(self.of_values)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        table = call.q @ (self.of_keys * call.scale).to(call.q.dtype).T
        call = call.adding(ByOffset(table))
        return attend(call if self.of_values is None else call.editing(self))

    def output(self, weights: Tensor, tile: Tile) -> Tensor:
        assert self.of_values is not None
        index = (tile.key - tile.query).clamp(-self.radius, self.radius) + self.radius
        by_offset = weights.new_zeros(*weights.shape[:3], len(self.of_values))
        by_offset = by_offset.scatter_add(3, index.expand_as(weights), weights)
        return by_offset @ self.of_values.to(weights.dtype)
