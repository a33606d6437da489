"""Attention with linear biases."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.arguments import check_positive
from regard.core.call import Call
from regard.core.host import sent
from regard.core.positions import Position
from regard.core.precision import widened
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged
from regard.core.terms import Slopes


@final
@dataclass(frozen=True)
class ALiBi(Staged, Stage, Position):
    """s_ij -= m_h * |i - j|, where head h of H, counting from 1, has m_h = 2 ** (-8 h / H).

    If H is no power of two, the largest power P below it gives P slopes, and every other slope of
    2P heads gives the rest. `max_exponent` replaces the 8. Press, Smith and Lewis (2022), "Train
    Short, Test Long", section 3, arXiv:2108.12409.
    """

    name = "alibi"
    paper = "Press et al. 2021"
    uses = "self"
    order = Order.BIAS
    max_exponent: float = 8.0

    def __post_init__(self) -> None:
        check_positive(self.name, max_exponent=self.max_exponent)

    def slopes(self, heads: int, like: Tensor) -> Tensor:
        power = 1 << (heads.bit_length() - 1)
        steps = [n + 1.0 for n in range(power)] + [n + 0.5 for n in range(heads - power)]
        slopes = [2 ** (-self.max_exponent * n / power) for n in steps]
        return sent(slopes, widened(like.dtype), like.device)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(call.adding(Slopes(self.slopes(call.q.shape[1], call.q))))
