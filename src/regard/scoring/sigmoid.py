"""Weights that do not compete."""

import math
from dataclasses import dataclass, replace
from typing import final

from regard.core.arguments import check_positive
from regard.core.call import Call
from regard.core.forms import Logistic
from regard.core.stages import Attend, Mixed, Normalizing, Scene, Stage


@final
@dataclass(frozen=True)
class Sigmoid(Normalizing, Stage):
    """a_ij = sigmoid(s_ij - ln n). Rows are not normalised.

    n is a constant, about the usual number of keys: the current number would make cached steps
    differ from one pass. Ramapuram et al. (2024), "Theory, Analysis, and Best Practices for
    Sigmoid Self-Attention", equation 3, arXiv:2409.04431.
    """

    name = "sigmoid"
    paper = "Ramapuram et al. 2024"
    n: float = 512

    def __post_init__(self) -> None:
        check_positive(self.name, n=self.n)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(replace(call, normalize=Logistic(-math.log(self.n))))
