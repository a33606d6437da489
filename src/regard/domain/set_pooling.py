"""Pooling by attention."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class SetPooling(Arrangement):
    """B(learned queries, relu(W0 x)), where B(a, b) = LN(h + relu(W h)), h = LN(a + Attn(a, b)).

    It gives `queries` vectors, whatever the order of the set. The paper's induced block,
    B(x, B(learned points, x)), is `regard.nn.InducedSetBlock`. Lee et al. (2019), "Set
    Transformer", sections 3.1 and 3.2, arXiv:1810.00825.
    """

    name = "set-pooling"
    paper = "Lee et al. 2019"
    uses = "cross"
    does = "pools the outputs of a model's last layer"
    model = "encoder"
    module = "SetPooling"
    queries: int = 1

    def __post_init__(self) -> None:
        check_count(self.name, queries=self.queries, most=MOST_CHANNELS)
