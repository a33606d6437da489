"""The delta rule with a decay for each head."""

from dataclasses import dataclass
from typing import final

from torch import nn

from regard.core.arguments import check_count
from regard.core.heads import Heads, Projections
from regard.core.parts import Part, Widths
from regard.core.recurrence import Design
from regard.heads.multi_head import MultiHead
from regard.heads.split import check_groups
from regard.subquadratic.convolution import Convolving
from regard.subquadratic.gates import StepDecay, silu_gated


@final
@dataclass(frozen=True)
class GatedDeltaNet(Convolving):
    """S = exp(g) S, then deltanet's write, with g = -a_h softplus(w_h . x + b_h) for each head.

    y = W_o (rms(o) * silu(W_g x)). With `key_heads`, the heads share q and k in that many groups,
    as in Qwen3-Next. Yang, Kautz and Hatamizadeh (2024), "Gated Delta Networks", section 3,
    arXiv:2412.06464.
    """

    name = "gated-deltanet"
    paper = "Yang et al. 2024"
    key_heads: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, key_heads=self.key_heads)

    def conflict(self, other: Part) -> str | None:
        if self.key_heads and isinstance(other, Heads) and not isinstance(other, MultiHead):
            return "key_heads already says how the heads share their keys"
        return super().conflict(other)

    def counts(self, heads: int, kv_heads: int) -> tuple[int, int, int]:
        if self.key_heads is None:
            return super().counts(heads, kv_heads)
        check_groups(self.name, "key_heads", self.key_heads, heads)
        return self.key_heads, self.key_heads, heads

    def design(self, widths: Widths, projections: Projections) -> Design:
        dim, heads = widths.dim, widths.heads
        return Design(
            self.convolutions(projections),
            unit_keys=True,
            decay=lambda _: StepDecay(nn.Linear(dim, heads, bias=False), heads, least_rate=0.01),
            delta=True,
            readout=silu_gated(dim, heads, projections.value_dim, self.eps),
        )
