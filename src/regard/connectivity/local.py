"""Luong's windows on the source, each around a position p that belongs to the step.

Luong, Pham and Manning (2015), "Effective Approaches to Attention-based Neural Machine
Translation", section 3.2, arXiv:1508.04025. Positions skip padding, and L counts the real ones.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, final

import torch
from torch import Tensor

from regard.connectivity.sliding_window import SlidingWindow
from regard.core.arguments import MOST_ROWS, check_count
from regard.core.call import Call, Edit
from regard.core.parts import Part, Uses
from regard.core.place import Place
from regard.core.precision import widened, without_autocast
from regard.core.stages import (
    Attend,
    LearnedStage,
    Mixed,
    Order,
    Scene,
    Site,
    Stage,
    Staged,
    Weighted,
)
from regard.core.tile import Tile
from regard.core.weights import empty_weights
from regard.position.counting import count_positions
from regard.scoring.multiplicative import LuongGeneral
from regard.scoring.per_head import draw_per_head


@dataclass(frozen=True)
class _Local(Staged):
    axis = "connectivity"
    uses: ClassVar[Uses] = "cross"
    slot = "window on the source"
    order = Order.SELECT
    radius: int = 10

    def implies(self) -> tuple[Part, ...]:
        return (LuongGeneral(),)


@final
@dataclass(frozen=True)
class LocalM(_Local, Stage):
    """Softmax over the keys with |j - p| <= radius, where step t has p = min(t, L - 1).

    Luong, Pham and Manning (2015), section 3.2, arXiv:1508.04025.
    """

    name = "local-m"
    paper = "Luong et al. 2015"

    def __post_init__(self) -> None:
        check_count(self.name, least=0, radius=self.radius, most=MOST_ROWS)

    def needs_layer(self) -> str:
        return "counts a decoder's steps"

    def covers(self) -> int:
        return self.radius + 1

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if 0 in call.shape:
            return attend(call)
        kept, steps = scene.kept, scene.place.positions
        if steps is None:
            steps = count_positions(call.q[:, 0], None, None, kept.get(self.name, 0))
        kept[self.name] = (steps[:, -1:] + 1).expand(len(call.q), 1)
        positions, length = _source(call)
        sight = replace(
            call.sight,
            patterns=(*call.sight.patterns, SlidingWindow(self.radius + 1)),
            query_positions=steps.minimum(length - 1).clamp(min=0),
            key_positions=positions,
        )
        return attend(replace(call, sight=sight))


@final
@dataclass(frozen=True)
class LocalP(_Local, Weighted):
    """a_j = (softmax over |j - p| <= radius) * exp(-(j - p)^2 / (2 (radius / 2)^2)).

    p = L sigmoid(v . tanh(W z)) serves every head, and learns through the Gaussian. Rows are not
    normalised again. Luong, Pham and Manning (2015), section 3.2, arXiv:1508.04025.
    """

    name = "local-p"
    paper = "Luong et al. 2015"
    whole_rows = "its Gaussian scales the finished weights"

    def __post_init__(self) -> None:
        check_count(self.name, radius=self.radius, most=MOST_ROWS)

    def build(self, site: Site) -> Stage:
        return _Predicted(self.radius, site.widths.dim)


class _Predicted(LearnedStage):
    def __init__(self, radius: int, dim: int) -> None:
        super().__init__()
        self.radius = radius
        self.weight, self.vector = empty_weights(dim, dim), empty_weights(dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_per_head(self.weight, self.vector)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if 0 in call.shape:
            return attend(call)
        assert scene.x is not None
        positions, length = _source(call)
        centres = (length * self._fraction(scene.x))[:, None, :, None]
        p = centres.detach()
        bounds = torch.stack([(p - self.radius).ceil(), (p + self.radius).floor() + 1], dim=-1)
        window = replace(call.sight, key_positions=positions).find(bounds.long())
        bell = _Gaussian(centres, positions[:, None, None], self.radius / 2)
        return attend(call.selecting(window).editing(bell))

    def _fraction(self, z: Tensor) -> Tensor:
        """In float32 or wider: a narrower number cannot tell a long source's positions apart."""
        dtype = widened(z.dtype)
        with without_autocast(z):
            hidden = torch.tanh(z.to(dtype) @ self.weight.to(dtype).T)
            return torch.sigmoid(hidden @ self.vector.to(dtype))


class _Gaussian(Edit):
    reason = f"local-p: {LocalP.whole_rows}"

    def __init__(self, centres: Tensor, positions: Tensor, deviation: float) -> None:
        self.centres, self.positions, self.deviation = centres, positions, deviation

    def weights(self, weights: Tensor, tile: Tile) -> Tensor:
        distance = tile.of(self.positions) - tile.of(self.centres)
        return weights * torch.exp(-0.5 * (distance / self.deviation).square())


def _source(call: Call) -> tuple[Tensor, Tensor]:
    """The keys' positions, [batch or 1, key], as given or as counted; and L, [batch or 1, 1]."""
    real, positions = call.sight.key_mask, call.sight.key_positions
    if positions is None:
        positions = count_positions(call.k[:, 0], real, None)
    return positions, Place(positions, real).lengths()[:, :1]
