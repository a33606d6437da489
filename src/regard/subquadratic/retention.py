"""Linear attention with a fixed decay for each head."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_positive
from regard.core.heads import Projections
from regard.core.parts import Part, Widths
from regard.core.precision import widened
from regard.core.recurrence import Decayed, Design
from regard.position.rope import RoPE
from regard.subquadratic.gates import silu_gated
from regard.subquadratic.projections import Decoder


@final
@dataclass(frozen=True)
class Retention(Decoder):
    """S = gamma_h S + k v', where gamma_h = 1 - 2^(-5 - h); y = W_o (rms(o) * silu(W_g x)).

    q and k rotate, unless the spec says `none`. By default a head's keys are D / H wide and its
    values twice that. Sun et al. (2023), "Retentive Network", section 2.2, arXiv:2307.08621.
    """

    name = "retention"
    paper = "Sun et al. 2023"
    proportions = (1, 2)
    eps: float = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self.name, eps=self.eps)

    def implies(self) -> tuple[Part, ...]:
        return (RoPE(),)

    def design(self, widths: Widths, projections: Projections) -> Design:
        readout = silu_gated(widths.dim, widths.heads, projections.value_dim, self.eps)
        return Design(decay=lambda key_dim: _Fixed(widths.heads), readout=readout)


class _Fixed(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, x: Tensor) -> Decayed:
        h = torch.arange(self.heads, device=x.device, dtype=widened(x.dtype))
        # In a late head gamma itself would round to 1.
        return Decayed(torch.log1p(-torch.exp2(-5 - h))[None, :, None, None])
