"""Native sparse attention: block means, chosen blocks and a window, under three gates."""

from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor, nn

from regard.backends import reference
from regard.connectivity.blocks import Blocks, ChoosingBlocks
from regard.connectivity.sliding_window import SlidingWindow
from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.parts import Part
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.tile import Tile
from regard.heads.split import split_heads
from regard.position.shaw import Shaw


@final
@dataclass(frozen=True)
class NativeSparse(ChoosingBlocks, Weighted):
    """o = g_1 o_compressed + g_2 o_selected + g_3 o_window, with g = sigmoid(W x) for each head.

    Each branch has its own softmax. The first attends to the mean key and value of each block of
    `size` real tokens that the query sees whole. The second attends to the tokens of `blocks`
    blocks: the first, the query's own, the one before it, and those to which the heads of a KV
    group gave most weight in the first branch. The third is a sliding window.

    The recorded weights are the gated sum, with a mean's weight shared among its tokens. So rows
    do not sum to 1, and no budget makes this plain attention. The paper compresses overlapping
    blocks with an MLP and gives each branch its own keys and values; here they share them. Yuan
    et al. (2025), "Native Sparse Attention", section 3.3, arXiv:2502.11089.
    """

    name = "native-sparse"
    paper = "Yuan et al. 2025"
    order = Order.BRANCHES
    size: int = 64
    blocks: int = 16
    window: int = 512

    def __post_init__(self) -> None:
        check_count(self.name, size=self.size, window=self.window)
        check_count(self.name, least=3, blocks=self.blocks)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Shaw) and other.values:
            return "shaw's values belong to single tokens, and native-sparse attends to means too"
        return super().conflict(other)

    def covers(self) -> int:
        return self.size * self.blocks

    def build(self, site: Site) -> Stage:
        return _Branches(self, site)


class _Branches(LearnedStage):
    def __init__(self, part: NativeSparse, site: Site) -> None:
        super().__init__()
        self.part, self.window = part, SlidingWindow(part.window)
        self.heads, self.groups = site.heads, site.kv_heads
        self.gates = nn.Linear(site.widths.dim, 3 * site.heads, site.widths.bias)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        blocks = Blocks(call, self.part.size)
        summary = blocks.as_keys(
            blocks.means(call.k, scene.cache, "mean keys"),
            blocks.means(call.v, scene.cache, "mean values"),
        )
        if call.dropout:  # Or block n would be dropped whenever token n is.
            summary = replace(summary, dropout=replace(call.dropout, seed=call.dropout.seed ^ 1))
        nearby = replace(call.sight, patterns=(*call.sight.patterns, self.window))
        compressed = attend(summary)
        selected = attend(self._select(call, blocks, replace(summary, dropout=None)))
        window = attend(replace(call, sight=nearby))
        gates = split_heads(self.gates(scene.x), self.heads).sigmoid().split(1, dim=-1)

        def gated(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
            return gates[0] * first + gates[1] * second + gates[2] * third

        def weights() -> Tensor:
            return gated(blocks.spread(compressed.weights()), selected.weights(), window.weights())

        return Mixed(gated(compressed.out, selected.out, window.out), weights, selected.explain)

    def _select(self, call: Call, blocks: Blocks, summary: Call) -> Call:
        if call.shape[3] <= self.part.covers():
            return call
        group = self.heads // self.groups

        def rate(tile: Tile) -> Tensor:
            weights = reference.weights(summary, tile).unflatten(1, (self.groups, group))
            first, current = blocks.of_queries(tile.queries)
            number = tile.indices()[1]
            forced = (number == first) | (number == current - 1)
            return torch.where(forced, torch.inf, weights.float().mean(2))

        spans = blocks.choose(summary, rate, self.part.blocks - 1)
        return call.selecting(spans if self.groups == 1 else spans.repeat_interleave(group, dim=1))
