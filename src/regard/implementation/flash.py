"""The assertion that a fused kernel runs."""

from dataclasses import dataclass, replace
from typing import final

from regard.core.call import Call
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged


@final
@dataclass(frozen=True)
class Flash(Staged, Stage):
    """Softmax over tiles of keys, with a running maximum and sum, so that no row is ever whole.

    regard does this wherever it can. Naming it raises an error where it cannot, in place of using
    the slower tiled backend. Dao et al. (2022), "FlashAttention", algorithm 1, arXiv:2205.14135.
    """

    name = "flash"
    axis = "implementation"
    paper = "Dao et al. 2022"
    order = Order.PIECES
    in_pieces = True

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(replace(call, fused=True))
