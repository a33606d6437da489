"""A place for weight that no key deserves."""

from dataclasses import dataclass, replace
from typing import final

from torch import nn

from regard.core.call import Call
from regard.core.parts import Part
from regard.core.stages import (
    Attend,
    LearnedStage,
    Mixed,
    Order,
    Scene,
    Site,
    Stage,
    Weighted,
    replaces_softmax,
)
from regard.core.weights import empty_weights


@final
@dataclass(frozen=True)
class LearnedSinks(Weighted):
    """a_ij = exp(s_ij) / (exp(z) + sum_j exp(s_ij)), with one learned z for each query head.

    OpenAI (2025), "gpt-oss-120b & gpt-oss-20b Model Card", section 2.2, arXiv:2508.10925.
    """

    name = "learned-sinks"
    axis = "scoring"
    paper = "OpenAI 2025"
    order = Order.NORMALIZE

    def conflict(self, other: Part) -> str | None:
        return "a sink is a term of softmax's denominator" if replaces_softmax(other) else None

    def build(self, site: Site) -> Stage:
        return _Sinks(site.heads)


class _Sinks(LearnedStage):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.sinks = empty_weights(heads)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.sinks)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(replace(call, sinks=self.sinks))
