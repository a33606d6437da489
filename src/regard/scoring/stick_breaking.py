"""Weights as shares of what nearer keys have left."""

from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from regard.core.call import Call
from regard.core.parts import Pattern
from regard.core.stages import Attend, Mixed, Normalizer, Scene


@final
@dataclass(frozen=True)
class StickBreaking(Normalizer):
    """a_ij = sigmoid(s_ij) * the product of 1 - sigmoid(s_im) over j < m < i, for j < i.

    It needs no position scheme, and the first token gets zeros. Tan et al. (2024), "Scaling
    Stick-Breaking Attention", section 2, arXiv:2410.17980.
    """

    name = "stick-breaking"
    paper = "Tan et al. 2024"
    uses = "decoder"
    whole_rows = "each weight depends on every nearer key, so partial results do not merge"

    def __call__(self, scores: Tensor) -> Tensor:
        left = logsigmoid(-scores[..., 1:])  # 0 for a masked key, which takes nothing.
        left = torch.nn.functional.pad(left.flip(-1).cumsum(-1).flip(-1), (0, 1))
        return (logsigmoid(scores) + left).exp()

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        sight = replace(call.sight, patterns=(*call.sight.patterns, _Earlier()))
        return attend(replace(call, sight=sight, normalize=self))


class _Earlier(Pattern):
    name = StickBreaking.name

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return key < query

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(torch.zeros_like(query), query)]
