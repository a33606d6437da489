"""A smooth bound on the scores."""

from dataclasses import dataclass, replace
from typing import final

from regard.core.arguments import check_positive
from regard.core.call import Call
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged


@final
@dataclass(frozen=True)
class SoftCap(Staged, Stage):
    """s = cap * tanh(s / cap), after the scale and before any bias or mask.

    Gemma Team (2024), "Gemma 2", section 2, arXiv:2408.00118.
    """

    name = "soft-cap"
    axis = "scoring"
    paper = "Gemma Team 2024"
    order = Order.SCALE
    cap: float = 50.0

    def __post_init__(self) -> None:
        check_positive(self.name, cap=self.cap)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(replace(call, cap=float(self.cap)))
