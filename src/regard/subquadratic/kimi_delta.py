"""Kimi Delta Attention: the delta rule with a decay for each channel."""

from dataclasses import dataclass
from typing import final

from regard.core.heads import Projections
from regard.core.parts import Widths
from regard.core.recurrence import Design
from regard.subquadratic.convolution import Convolving
from regard.subquadratic.gates import GatedNorm, StepDecay, low_rank


@final
@dataclass(frozen=True)
class KimiDelta(Convolving):
    """S = (I - beta k k') diag(exp g) S + beta k v', with g = -a_h softplus(W_2 W_1 x + b).

    g has a value for each head and each channel of k; q, k, v and beta are as in deltanet.
    y = W_o (rms(o) * sigmoid(W_4 W_3 x)). Both pairs of matrices have the rank of a head's width.
    Kimi Team (2025), "Kimi Linear", sections 3 and 4, arXiv:2510.26692.
    """

    name = "kimi-delta"
    paper = "Kimi Team 2025"

    def design(self, widths: Widths, projections: Projections) -> Design:
        dim, heads, e = widths.dim, widths.heads, projections.value_dim
        return Design(
            self.convolutions(projections),
            unit_keys=True,
            decay=lambda d: StepDecay(low_rank(dim, d, heads * d), heads, d),
            delta=True,
            readout=GatedNorm(e, self.eps, low_rank(dim, e, heads * e), "sigmoid"),
        )
