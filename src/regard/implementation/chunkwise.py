"""The assertion that a recurrence runs by chunks."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import check_count
from regard.core.parts import Part
from regard.core.recurrence import OfState, Update
from regard.core.scores import Scoring


@final
@dataclass(frozen=True)
class Chunkwise(OfState):
    """Matrix products among the tokens of a chunk, and the recurrence only from chunk to chunk.

    regard does this wherever it can. Naming it raises an error where it cannot, and `size` asks
    for PyTorch's form with chunks of that many tokens, in place of the kernel. Alone, it runs
    gated-deltanet. Hua et al. (2022), arXiv:2202.10447; Yang et al. (2024), section 3.2,
    arXiv:2406.06484.
    """

    name = "chunkwise"
    axis = "implementation"
    paper = "Hua et al. 2022"
    uses = "decoder"
    size: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, size=self.size)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Update):
            return f"{other.name} may be any function of the state, so it runs token by token"
        if isinstance(other, Scoring) and not isinstance(other, OfState):
            return f"chunkwise is a way to run a recurrence, and {other.name} has none"
        return super().conflict(other)
