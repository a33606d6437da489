"""Linear attention."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from regard.core.heads import Projections
from regard.core.parts import Widths
from regard.core.recurrence import Design, Recurrence


@final
@dataclass(frozen=True)
class Linear(Recurrence):
    """S += f(k) v' and z += f(k); o = S' f(q) / (z . f(q) + 1e-6), where f(u) = elu(u) + 1.

    Without causality, the sums run over all keys first. A rotation turns f(q) and f(k) in the
    numerator only, so that the denominator stays above 0. Katharopoulos et al. (2020),
    "Transformers are RNNs", section 3, arXiv:2006.16236.
    """

    name = "linear"
    paper = "Katharopoulos et al. 2020"
    normalized = True

    def design(self, widths: Widths, projections: Projections) -> Design:
        return Design(features=_elu_plus_one, scaled=False)


def _elu_plus_one(x: Tensor) -> Tensor:
    return torch.nn.functional.elu(x) + 1
