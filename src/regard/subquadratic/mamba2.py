"""Mamba-2's state space layer, written as attention."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.backends.norms import gated_rms
from regard.core.arguments import check_count
from regard.core.heads import Heads, Projections
from regard.core.parts import Part, Widths
from regard.core.recurrence import Design
from regard.core.weights import empty_weights
from regard.heads.multi_head import MultiHead
from regard.heads.split import check_groups, merge_heads, split_heads
from regard.subquadratic.convolution import Convolving
from regard.subquadratic.gates import StepDecay


@final
@dataclass(frozen=True)
class Mamba2(Convolving):
    """S = exp(-a_h dt) S + dt k v', with dt = softplus(w_h . x + b_h); o = S'q + skip_h v.

    The paper's C, B and u are q, k and v, each through a convolution with a bias. The heads share
    q and k in `groups`. y = W_o rms(o * silu(W_z x)), over each group. By default a head's keys
    and values are both 2 D / H wide. Dao and Gu (2024), "Transformers are SSMs", section 7,
    arXiv:2405.21060.
    """

    name = "mamba2"
    paper = "Dao and Gu 2024"
    proportions = (2, 2)
    groups: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, groups=self.groups)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Heads) and not isinstance(other, MultiHead):
            return "mamba2 shares queries and keys in its own way; set mamba2(groups=...)"
        return super().conflict(other)

    def counts(self, heads: int, kv_heads: int) -> tuple[int, int, int]:
        check_groups(self.name, "groups", self.groups, heads)
        return self.groups, self.groups, heads

    def design(self, widths: Widths, projections: Projections) -> Design:
        dim, heads = widths.dim, widths.heads
        return Design(
            self.convolutions(projections, bias=True),
            decay=lambda key_dim: StepDecay(nn.Linear(dim, heads, bias=False), heads, writes=True),
            scaled=False,
            readout=_Readout(self, widths, projections.value_dim),
        )


class _Readout(nn.Module):
    def __init__(self, part: Mamba2, widths: Widths, value_dim: int) -> None:
        super().__init__()
        self.groups, self.eps = part.groups, part.eps
        self.skip = empty_weights(widths.heads)
        self.gate = nn.Linear(widths.dim, widths.heads * value_dim, bias=False)
        self.weight = empty_weights(widths.heads * value_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.skip)
        nn.init.ones_(self.weight)

    def forward(self, out: Tensor, v: Tensor, x: Tensor) -> Tensor:
        y = merge_heads(out + self.skip.to(out.dtype)[:, None, None] * v)
        y = y * nn.functional.silu(self.gate(x))
        gains = self.weight.view(self.groups, -1).squeeze(0)
        y = gated_rms(y.unflatten(2, (self.groups, -1)), gains, None, self.eps, "silu")
        return split_heads(y.flatten(2), len(self.skip))
