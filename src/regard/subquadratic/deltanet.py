"""The delta rule: a write replaces what the state held under its key."""

from dataclasses import dataclass
from typing import final

from regard.core.heads import Projections
from regard.core.parts import Widths
from regard.core.recurrence import Design
from regard.subquadratic.convolution import Convolving
from regard.subquadratic.gates import GatedNorm


@final
@dataclass(frozen=True)
class DeltaNet(Convolving):
    """S += beta k (v - S'k)', with beta = sigmoid(w_h . x); y = W_o rms(o).

    q, k and v each pass through a convolution and SiLU, and q and k get a length of 1. Schlag et
    al. (2021), arXiv:2102.11174; Yang et al. (2024), "Parallelizing Linear Transformers with the
    Delta Rule over Sequence Length", section 3.3, arXiv:2406.06484.
    """

    name = "deltanet"
    paper = "Schlag et al. 2021"

    def design(self, widths: Widths, projections: Projections) -> Design:
        readout = GatedNorm(projections.value_dim, self.eps)
        return Design(self.convolutions(projections), unit_keys=True, delta=True, readout=readout)
