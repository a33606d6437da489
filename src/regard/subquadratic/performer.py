"""Random features that estimate softmax."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.heads import Projections
from regard.core.parts import Part, Widths
from regard.core.recurrence import Design, Features, Recurrence


@final
@dataclass(frozen=True)
class Performer(Recurrence):
    """Linear attention with f(u) = exp(W y - |y|^2 / 2), where y = u / d^(1/4).

    W is random and fixed, with `features` rows: orthogonal within each block of d, and as long as
    Gaussian vectors. The more there are, the nearer the result comes to softmax's. A rotation turns
    q and k before f. Choromanski et al. (2020), "Rethinking Attention with Performers", section
    2.3, arXiv:2009.14794.
    """

    name = "performer"
    paper = "Choromanski et al. 2020"
    normalized = True
    features: int = 256

    def __post_init__(self) -> None:
        check_count(self.name, features=self.features, most=MOST_CHANNELS)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Features):
            return "performer is linear with a feature map of its own"
        return super().conflict(other)

    def design(self, widths: Widths, projections: Projections) -> Design:
        features = _LogFeatures(self.features, projections.query_dim)
        return Design(features=features, logarithmic=True, scaled=False)


class _LogFeatures(nn.Module):
    """The paper's factor of 1 / sqrt(features) is left out, since the denominator cancels it."""

    directions: Tensor

    def __init__(self, features: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("directions", torch.empty(features, dim))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        features, dim = self.directions.shape
        q, r = torch.linalg.qr(torch.randn(-(-features // dim), dim, dim, dtype=torch.float64))
        # QR chooses each column's sign, which would leave the directions far from uniform.
        rows = (q * r.diagonal(dim1=1, dim2=2).sign()[:, None]).mT.flatten(0, 1)[:features]
        lengths = torch.randn(features, dim).norm(dim=1, keepdim=True)
        self.directions.copy_(rows.to(lengths.dtype) * lengths)

    def forward(self, x: Tensor) -> Tensor:
        y = x * x.shape[-1] ** -0.25
        return y @ self.directions.to(y.dtype).T - y.square().sum(-1, keepdim=True) / 2
