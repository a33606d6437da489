"""The absence of a position scheme, for overriding a model's default."""

from dataclasses import dataclass
from typing import final

from regard.core.positions import Position


@final
@dataclass(frozen=True)
class NoPosition(Position):
    """No position signal. A causal mask still reveals order.

    Kazemnejad et al. (2023), "The Impact of Positional Encoding on Length Generalization in
    Transformers", arXiv:2305.19466.
    """

    name = "none"
    paper = "Kazemnejad et al. 2023"
