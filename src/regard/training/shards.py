"""Tensors of which each rank may hold some rows, as DTensors. Plain ones pass through unchanged.

DTensor is imported only when one is met, since that would add a second to every command.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from regard.training.rows import even_slices


def is_sharded(x: Tensor) -> bool:
    return hasattr(x, "device_mesh")


def local(x: Any) -> Tensor:
    """This rank's rows, which share x's memory."""
    return x.to_local() if is_sharded(x) else x


def gathered(x: Any) -> Tensor:
    """All the rows, for which every rank must ask."""
    return x.full_tensor() if is_sharded(x) else x


def sharded_as(whole: Tensor, other: Any) -> Tensor:
    """From a tensor that every rank has."""
    if not is_sharded(other) or whole.shape != other.shape:
        return whole
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(whole, other.device_mesh, other.placements, src_data_rank=None)


def on_whole_matrices(work: Callable[[Tensor], Tensor], stack: Tensor, like: Any) -> Tensor:
    """`work(stack)`, from and to this rank's rows of each of [matrix, row, column].

    The matrices are sharded as `like` is. Each goes whole to one rank, so none repeats another's
    work or holds them all.
    """
    if not is_sharded(like):
        return work(stack)
    group, columns = like.device_mesh.get_group(), stack.shape[2]
    rank, ranks = group.rank(), group.size()
    most = -(-len(like) // ranks)
    rows = [min(max(len(like) - n * most, 0), most) for n in range(ranks)]
    owned = [piece.stop - piece.start for piece in even_slices(len(stack), ranks)]
    held = [count * rows[rank] * columns for count in owned]
    borrowed = [owned[rank] * count * columns for count in rows]

    def exchanged(x: Tensor, sent: list[int], received: list[int]) -> Tensor:
        result = x.new_empty(sum(received))
        dist.all_to_all_single(result, x, received, sent, group)
        return result

    pieces = zip(exchanged(stack.flatten(), held, borrowed).split(borrowed), rows, strict=True)
    whole = torch.cat([x.view(owned[rank], count, columns) for x, count in pieces], dim=1)
    results = (work(whole) if len(whole) else whole).split(rows, dim=1)
    return exchanged(torch.cat([x.flatten() for x in results]), borrowed, held).view(stack.shape)
