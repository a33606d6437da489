"""Luong's scores that multiply the query and the key.

Luong, Pham and Manning (2015), "Effective Approaches to Attention-based Neural Machine
Translation", section 3.1, arXiv:1508.04025. A decoder's z is its state after the step.
"""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.forms import Dot
from regard.core.parts import Part
from regard.core.scores import Scorer, Scoring, Weightless
from regard.core.weights import empty_weights
from regard.heads.unprojected import Unprojected
from regard.scoring.per_head import draw_per_head, per_head


@final
@dataclass(frozen=True)
class LuongDot(Weightless):
    """s_j = z . h_j"""

    name = "luong-dot"
    paper = "Luong et al. 2015"

    def implies(self) -> tuple[Part, ...]:
        return (Unprojected(),)

    def form(self, dim: int) -> Dot:
        return Dot(1.0)


@final
@dataclass(frozen=True)
class LuongGeneral(Scoring):
    """s_j = z . (W h_j)"""

    name = "luong-general"
    paper = "Luong et al. 2015"
    own_channels = "it maps them before they meet"

    def implies(self) -> tuple[Part, ...]:
        return (Unprojected(),)

    def needs_layer(self) -> str:
        return "has weights"

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return _Bilinear(kv_heads, query_dim, key_dim)


class _Bilinear(nn.Module, Scorer):
    def __init__(self, kv_heads: int, query_dim: int, key_dim: int) -> None:
        super().__init__()
        self.weight = empty_weights(kv_heads, query_dim, key_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_per_head(self.weight)

    def key(self, k: Tensor) -> Tensor:
        return per_head(k, self.weight)

    def form(self, dim: int) -> Dot:
        return Dot(1.0)
