"""The difference of two attention maps."""

import math
from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor

from regard.core.call import Call
from regard.core.parts import Part
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.weights import draw_normal, empty_weights
from regard.errors import RegardError
from regard.heads.split import spread
from regard.position.shaw import Shaw
from regard.scoring.rms import rms


@final
@dataclass(frozen=True)
class Differential(Weighted):
    """o = (1 - l0) rms((A_1 - l A_2) [v_1; v_2]), where head h is paired with head h + H / 2.

    l = exp(a_1 . b_1) - exp(a_2 . b_2) + l0 is learned, and l0 = 0.8 - 0.6 exp(-0.3 depth). The
    recorded weights are the H / 2 differences. Ye et al. (2024), "Differential Transformer",
    section 2.1, arXiv:2410.05258.
    """

    name = "differential"
    axis = "scoring"
    paper = "Ye et al. 2024"
    order = Order.MAPS
    own_channels = "it pairs the heads"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Shaw) and other.values:
            return "shaw's values are as wide as one head, and differential's as two"
        return None

    def build(self, site: Site) -> Stage:
        if site.heads % 2 or site.kv_heads % 2:
            raise RegardError(
                "differential pairs the heads, so it needs an even number of heads and of KV "
                f"heads, but has {site.heads} and {site.kv_heads}. Make `heads` even, and share "
                "KV heads only in an even number, as with grouped-query(2)."
            )
        return _Difference(site)


class _Difference(LearnedStage):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.start = 0.8 - 0.6 * math.exp(-0.3 * site.depth)
        self.a = empty_weights(2, site.head_dim)
        self.b = empty_weights(2, site.head_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_normal(self.a, 0.1)
        draw_normal(self.b, 0.1)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        v = torch.cat(call.v.chunk(2, dim=1), dim=-1)
        mixed = attend(replace(call, values=torch.cat([v, v], dim=1)))

        def explain(weights: Tensor) -> Tensor:
            return self._finish(weights @ spread(v, weights.shape[1]))

        out = self._finish(self._subtract(mixed.out))
        return Mixed(out, lambda: self._subtract(mixed.weights()), explain)

    def _subtract(self, x: Tensor) -> Tensor:
        plus, minus = (self.a * self.b).sum(-1).exp()
        first, second = x.chunk(2, dim=1)
        return first - (plus - minus + self.start).to(x.dtype) * second

    def _finish(self, out: Tensor) -> Tensor:
        """Back to H heads, in the order in which the pairs are then joined."""
        out = (1 - self.start) * rms(out, 1e-5)
        return out.unflatten(3, (2, out.shape[3] // 2)).transpose(2, 3).flatten(1, 2)
