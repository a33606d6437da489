"""Self-attention as it is first taught."""

from dataclasses import dataclass
from typing import final

from regard.core.forms import Dot
from regard.core.parts import Part
from regard.core.scores import Weightless
from regard.heads.unprojected import Unprojected


@final
@dataclass(frozen=True)
class ParameterFree(Weightless):
    """q = k = v = x and s_ij = x_i . x_j: one head, no scale and nothing to learn."""

    name = "parameter-free"
    paper = "The teaching form of Vaswani et al. 2017"

    def implies(self) -> tuple[Part, ...]:
        return (Unprojected(heads=1),)

    def needs_layer(self) -> str:
        return "uses the layer's input as q, k and v"

    def form(self, dim: int) -> Dot:
        return Dot(1.0)
