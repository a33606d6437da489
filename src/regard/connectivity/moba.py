"""Mixture of block attention."""

from dataclasses import dataclass
from functools import partial
from typing import final

from regard.backends import reference
from regard.connectivity.blocks import Blocks, ChoosingBlocks
from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.stages import Attend, Mixed, Scene, Stage


@final
@dataclass(frozen=True)
class MoBA(ChoosingBlocks, Stage):
    """Query i sees its own block, and the `blocks` - 1 earlier ones with the best q_i . mean(k).

    Each head chooses for itself, among blocks of `size` real tokens. A rating is the mean key's
    score, so it includes any biases. A block that is partly masked is not rated: it comes after
    those that are, the latest first. Lu et al. (2025), "MoBA: Mixture of Block Attention for
    Long-Context LLMs", section 2.2, arXiv:2502.13189.
    """

    name = "moba"
    paper = "Lu et al. 2025"
    size: int = 512
    blocks: int = 3

    def __post_init__(self) -> None:
        check_count(self.name, size=self.size, blocks=self.blocks)

    def covers(self) -> int:
        return self.size * self.blocks

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if call.shape[3] <= self.covers():
            return attend(call)
        blocks = Blocks(call, self.size)
        means = blocks.means(call.k.detach(), scene.cache, "mean keys")
        summary = blocks.as_keys(means, means)
        spans = blocks.choose(summary, partial(reference.masked_scores, summary), self.blocks - 1)
        return attend(call.selecting(spans))
