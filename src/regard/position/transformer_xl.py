"""Relative positions from sinusoids of the distance."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.call import Call
from regard.core.positions import Position
from regard.core.precision import widened
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.terms import Product
from regard.core.weights import draw_normal, empty_weights
from regard.position.angles import angles


@final
@dataclass(frozen=True)
class TransformerXL(Weighted, Position):
    """s_ij = ((q_i + u) . k_j + (q_i + v) . W R(i - j)) / sqrt(d), R the D-wide sinusoid.

    For the paper's memory, put the previous segment's detached inputs before x, or keep a cache.
    Dai et al. (2019), "Transformer-XL", section 3.3, arXiv:1901.02860.
    """

    name = "transformer-xl"
    paper = "Dai et al. 2019"
    uses = "self"
    order = Order.BIAS
    own_channels = "it adds learned vectors to them"

    def build(self, site: Site) -> Stage:
        return _Relative(site)


class _Relative(LearnedStage):
    """A sinusoid of i - j is a sum of products of sinusoids of i and of j.

    So the second term is a dot product of D more channels, and needs no table of distances.
    """

    def __init__(self, site: Site) -> None:
        super().__init__()
        dim = site.widths.dim + site.widths.dim % 2
        self.u = empty_weights(site.heads, 1, site.head_dim)
        self.v = empty_weights(site.heads, 1, site.head_dim)
        self.weight = empty_weights(site.heads, site.head_dim, dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.u)
        nn.init.zeros_(self.v)
        draw_normal(self.weight, self.weight.shape[2] ** -0.5)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        q, dtype = call.q, call.q.dtype
        wanted = torch.einsum("bhtd,hdr->bhtr", q + self.v.to(dtype), self.weight.to(dtype))
        of_sin, of_cos = wanted[..., 0::2] * call.scale, wanted[..., 1::2] * call.scale
        sin, cos = self._waves(call.sight.query_positions, dtype)
        of_query = torch.cat([of_cos * sin - of_sin * cos, of_sin * sin + of_cos * cos], dim=-1)
        of_key = torch.cat(self._waves(call.sight.key_positions, dtype), dim=-1)
        return attend(call.asking(q + self.u.to(dtype)).adding(Product(of_query, of_key)))

    def _waves(self, positions: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        assert positions is not None
        angle = angles(positions[:, None], self.weight.shape[2], 10000.0)
        wide = widened(dtype)
        return angle.sin().to(wide), angle.cos().to(wide)
