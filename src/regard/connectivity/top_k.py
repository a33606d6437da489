"""Attention to the best keys alone."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.arguments import check_count
from regard.core.call import Call, Edit
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged


@final
@dataclass(frozen=True)
class TopK(Staged, Stage, Edit):
    """Keep the allowed keys that score at least the k-th largest allowed score.

    Ties keep more than k, and every pair is still scored. Zhao et al. (2019), "Explicit Sparse
    Transformer", section 2, arXiv:1912.11637.
    """

    name = "top-k"
    axis = "connectivity"
    paper = "Zhao et al. 2019"
    order = Order.NORMALIZE
    whole_rows = "it ranks a whole row of scores"
    reason = f"top-k: {whole_rows}"
    k: int = 32

    def __post_init__(self) -> None:
        check_count(self.name, k=self.k)

    def covers(self) -> int:
        return self.k

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(call.editing(self))

    def select(self, scores: Tensor) -> Tensor | None:
        if scores.shape[-1] <= self.k:
            return None
        return scores >= scores.detach().topk(self.k, sorted=False).values.amin(-1, keepdim=True)
