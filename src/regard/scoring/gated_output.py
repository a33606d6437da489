"""A gate on each head's result."""

from dataclasses import dataclass
from typing import final

from torch import nn

from regard.core.call import Call
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.heads.split import split_heads


@final
@dataclass(frozen=True)
class GatedOutput(Weighted):
    """y = W_o (o * sigmoid(W_g x)), with a gate for each head and channel.

    Qiu et al. (2025), "Gated Attention for Large Language Models", section 2.2, arXiv:2505.06708.
    """

    name = "gated-output"
    axis = "scoring"
    paper = "Qiu et al. 2025"
    order = Order.OUTPUT

    def build(self, site: Site) -> Stage:
        return _Gate(site)


class _Gate(LearnedStage):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.heads = site.heads
        self.gate = nn.Linear(site.widths.dim, site.heads * site.value_dim, site.widths.bias)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        gate = split_heads(self.gate(scene.x), self.heads).sigmoid()
        return attend(call).then(lambda out: out * gate)
