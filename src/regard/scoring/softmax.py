"""The default normaliser."""

from dataclasses import dataclass
from typing import final

from regard.core.call import Call
from regard.core.stages import Attend, Mixed, Normalizing, Scene, Stage


@final
@dataclass(frozen=True)
class Softmax(Normalizing, Stage):
    """a_j = exp(s_j) / sum exp(s) over the allowed keys. A row with none gives zeros.

    Bridle (1990), "Probabilistic Interpretation of Feedforward Classification Network Outputs".
    """

    name = "softmax"
    paper = "Bridle 1990"
    is_softmax = True

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(call)  # A call's normaliser is softmax unless a part sets another.
