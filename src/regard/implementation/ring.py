"""One sequence across the ranks of torch.distributed."""

from dataclasses import dataclass
from typing import NoReturn, final

import torch
from torch import Tensor
from torch import distributed as dist

from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.circle import Circle, processes
from regard.core.heads import Storage
from regard.core.parts import Part
from regard.core.stages import Attend, Mixed, Order, Scene, Spreading, Stage, Staged, WholeLayer
from regard.errors import RegardError
from regard.implementation.circulation import circulate
from regard.implementation.split_kv import SplitKV


@final
@dataclass(frozen=True)
class Ring(Spreading, Stage):
    """Each of N ranks keeps its queries, while keys and values go round and merge as in split-kv.

    Rank n holds pieces n and 2N - 1 - n of 2N, so that causal work is equal. Every `ranks`
    consecutive ranks of torch.distributed form a ring; by default, all of them. With no process
    group it is plain attention. Each piece travels in `blocks` blocks: more of them take less
    memory, and more calls. Liu, Zaharia and Abbeel (2023), "Ring Attention with Blockwise
    Transformers for Near-Infinite Context", arXiv:2310.01889.
    """

    name = "ring"
    axis = "implementation"
    paper = "Liu et al. 2023"
    order = Order.RANKS
    in_pieces = True
    ranks: int | None = None
    blocks: int = 4

    def __post_init__(self) -> None:
        check_count(self.name, ranks=self.ranks, blocks=self.blocks)

    def conflict(self, other: Part) -> str | None:
        apart = "ring leaves each rank a share of the tokens"
        if other.whole_sequence:
            return f"{apart}, and {other.name} needs them all: {other.whole_sequence}"
        if isinstance(other, Staged) and Order.SELECT <= other.order <= Order.BRANCHES:
            return f"{apart}, and {other.name} chooses or combines keys from among them all"
        if isinstance(other, WholeLayer):
            return f"{apart}, and {other.name} reads the edges of a whole graph"
        if isinstance(other, SplitKV):
            return "ring cuts the keys itself, as finely as its blocks say"
        if isinstance(other, Storage):
            return f"ring keeps no cache for {other.name} to describe"
        return None

    def share(self, whole: Tensor, dim: int = 1) -> Tensor:
        """This rank's tokens of a sequence that runs along `dim`. No ranks talk."""
        return whole if (circle := self.circle()) is None else circle.share(whole, dim)

    def join(self, share: Tensor, dim: int = 1) -> Tensor:
        """The whole sequence, in order, on every rank. Gradients reach this rank's share only."""
        return share if (circle := self.circle()) is None else circle.join(share, dim)

    def circle(self) -> Circle | None:
        world = processes()
        size = self.ranks or world
        if world % size:
            raise RegardError(
                f"ring(ranks={size}) needs a multiple of {size} processes, and has {world}. Start "
                "them with torchrun and call torch.distributed.init_process_group, or leave out "
                "ranks."
            )
        if size == 1:
            return None
        member = dist.get_rank() % size
        return Circle(size, member, dist.get_rank() - member)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if (circle := self.circle()) is None:
            return attend(call)
        if scene.observed:
            _no_weights()
        eagerly = torch.compiler.disable(circulate) if torch.compiler.is_compiling() else circulate
        return Mixed(eagerly(call, circle, self.blocks), _no_weights, _no_weights)


def _no_weights(*_: Tensor) -> NoReturn:
    raise RegardError(
        "Across ranks, ring never forms a query's weights over all the keys. "
        "Record them, or ask for return_weights, in one process."
    )
