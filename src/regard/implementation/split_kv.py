"""Attention over ranges of the keys, merged afterwards."""

from dataclasses import dataclass
from typing import final

import torch

from regard.core.arguments import MOST_REPEATS, check_count
from regard.core.call import Call
from regard.core.merge import attend_together
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged


@final
@dataclass(frozen=True)
class SplitKV(Staged, Stage):
    """o = sum_n exp(lse_n - lse) o_n, over `splits` ranges of the keys that are attended apart.

    The decode kernel does this by itself with a long cache, to give every thread work. Dao et al.
    (2023), "Flash-Decoding for long-context inference".
    """

    name = "split-kv"
    axis = "implementation"
    paper = "Dao et al. 2023"
    order = Order.PIECES
    in_pieces = True
    splits: int = 2

    def __post_init__(self) -> None:
        check_count(self.name, splits=self.splits, most=MOST_REPEATS)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        keys = call.shape[3]
        count = max(min(self.splits, keys), 1)
        edges = torch.arange(count + 1, device=call.q.device) * keys // count
        ranges = edges.int().unfold(0, 2, 1)[:, None, None, None, None]
        pieces = [call.selecting(span.expand(1, 1, call.shape[2], 1, 2)) for span in ranges]
        return attend_together(pieces, attend)
