"""Gated linear attention."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.arguments import MOST_CHANNELS, check_count, check_positive
from regard.core.heads import Projections
from regard.core.parts import Widths
from regard.core.precision import widened
from regard.core.recurrence import Decayed, Design
from regard.heads.split import split_heads
from regard.subquadratic.gates import low_rank, silu_gated
from regard.subquadratic.projections import Decoder

_TEMPERATURE = 16


@final
@dataclass(frozen=True)
class GLA(Decoder):
    """S = diag(exp g) S + k v', with g = logsigmoid(W_2 W_1 x + b) / 16 for each channel of k.

    y = W_o (rms(o) * silu(W_g x)). W_1 has `rank` rows. By default a head's values are D / H wide
    and its keys half that. Yang et al. (2023), "Gated Linear Attention Transformers with
    Hardware-Efficient Training", section 4.4, arXiv:2312.06635.
    """

    name = "gla"
    paper = "Yang et al. 2023"
    proportions = (0.5, 1)
    rank: int = 16
    eps: float = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, rank=self.rank, most=MOST_CHANNELS)
        check_positive(self.name, eps=self.eps)

    def design(self, widths: Widths, projections: Projections) -> Design:
        return Design(
            decay=lambda key_dim: _Gate(widths, self.rank, key_dim),
            readout=silu_gated(widths.dim, widths.heads, projections.value_dim, self.eps),
        )


class _Gate(nn.Module):
    def __init__(self, widths: Widths, rank: int, key_dim: int) -> None:
        super().__init__()
        self.heads = widths.heads
        self.gate = low_rank(widths.dim, rank, widths.heads * key_dim, bias=True)

    def forward(self, x: Tensor) -> Decayed:
        log = nn.functional.logsigmoid(self.gate(x).to(widened(x.dtype))) / _TEMPERATURE
        return Decayed(split_heads(log, self.heads))
