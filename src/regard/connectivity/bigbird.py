"""Neighbouring, global and random blocks."""

from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor

from regard.connectivity.choosing import Choosing, count_keys, own_keys
from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.dropout import scramble
from regard.core.place import Place
from regard.core.stages import Attend, Mixed, Scene, Site, Stage

_MOST_RANDOM = 64  # Drawing them takes work that grows as the square of their number.


@final
@dataclass(frozen=True)
class BigBird(Choosing, Stage):
    """Block I sees the blocks with |I - J| <= 1, the first, the last, and `random` others.

    The first and last blocks see every key. A block is `size` real tokens. The random ones follow
    from `seed`, the layer's depth, the head, I and the number of blocks in the sequence, so they
    are the same in training and in evaluation. Zaheer et al. (2020), "Big Bird: Transformers for
    Longer Sequences", section 2, arXiv:2007.14062.
    """

    name = "bigbird"
    paper = "Zaheer et al. 2020"
    uses = "encoder"
    size: int = 64
    random: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        check_count(self.name, size=self.size)
        check_count(self.name, least=0, random=self.random, most=_MOST_RANDOM)
        check_count(self.name, least=0, seed=self.seed)

    def covers(self) -> int:
        return self.size * (4 + self.random)

    def build(self, site: Site) -> Stage:
        return replace(self, seed=self.seed + site.depth)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if call.shape[3] <= self.covers():
            return attend(call)
        sight, counted, own = call.sight, count_keys(call), own_keys(call)
        lengths = Place(counted, sight.key_mask, sight.segments).lengths()
        # Each query's block and its sequence's last: [batch or 1, 1, query].
        block, last = (x[:, None, own] // self.size for x in (counted, lengths - 1))
        is_global = (block == 0) | (block == last)
        drawn = self._draw(block, last, call.shape[1])
        ranges = [
            (torch.zeros_like(block), torch.where(is_global, last + 1, 1)),
            (block - 1, block + 2),
            *((one, one + 1) for one in [*drawn, last]),
        ]
        bounds = torch.stack(torch.broadcast_tensors(*(x for pair in ranges for x in pair)), dim=-1)
        spans = replace(sight, key_positions=counted).find(bounds.unflatten(3, (-1, 2)) * self.size)
        return attend(call.selecting(spans))

    def _draw(self, block: Tensor, last: Tensor, heads: int) -> list[Tensor]:
        """Distinct blocks that the query would not otherwise see, or its own once those run out.

        This is Floyd's sampling without replacement, with a hash for the random numbers.
        """
        low, high = (block - 1).clamp(min=1), (block + 2).minimum(last)
        others = last - 1 - (high - low)
        head = torch.arange(heads, device=block.device)[:, None]
        of_head = scramble(scramble(torch.full_like(head, self.seed % 2**32)) ^ head)
        state = scramble(of_head ^ block)
        picks: list[Tensor] = []
        for n in range(self.random):
            top = others - self.random + n
            pick = scramble(state ^ n) % (top + 1).clamp(min=1)
            taken = top < 0
            for earlier in picks:
                taken = taken | (pick == earlier)
            picks.append(torch.where(taken, top, pick))
        numbers = [torch.where(n + 1 < low, n + 1, n + 1 + high - low) for n in picks]
        return [torch.where(n < 0, block, to) for n, to in zip(picks, numbers, strict=True)]
