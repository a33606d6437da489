"""The Transformer's score."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import check_positive
from regard.core.forms import Dot
from regard.core.scores import Weightless


@final
@dataclass(frozen=True)
class ScaledDot(Weightless):
    """s_ij = scale * q_i . k_j, where scale defaults to 1 / sqrt(d) for keys of width d.

    Vaswani et al. (2017), "Attention Is All You Need", equation 1, arXiv:1706.03762.
    """

    name = "scaled-dot"
    paper = "Vaswani et al. 2017"
    scale: float | None = None

    def __post_init__(self) -> None:
        check_positive(self.name, scale=self.scale)

    def form(self, dim: int) -> Dot:
        return Dot(max(dim, 1) ** -0.5 if self.scale is None else float(self.scale))
