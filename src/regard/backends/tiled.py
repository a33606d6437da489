"""The reference over blocks of queries, computed again in backward: memory is linear in length."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor

from regard.backends import by_degree, reference
from regard.core import counted
from regard.core.call import Call, Result
from regard.core.forms import Dot
from regard.core.host import CPU
from regard.core.recomputing import recomputed
from regard.core.sight import Sight
from regard.core.tile import Tile

_NUMBERS = 2**21  # In one block's scores, about.
_FEWEST_ROWS, _MOST_ROWS = 4, 256
_ON_CUDA = 32  # Times as many numbers: a GPU would finish so small a block before the next came.
T = TypeVar("T")


class _Settings(threading.local):
    def __init__(self) -> None:
        self.rows: int | None = None


_settings = _Settings()


@contextmanager
def blocks_of(rows: int) -> Iterator[None]:
    """Splits even a small call of this thread, so that a check meets the seams between blocks."""
    before, _settings.rows = _settings.rows, rows
    try:
        yield
    finally:
        _settings.rows = before


def declines(call: Call) -> str | None:
    if by_degree.takes(call):  # The reference would need a matrix of node x node.
        return None
    if call.q.dtype == torch.float64:
        return "float64 takes the reference"
    if call.needs_plain_autograd():
        return "torch.func and forward-mode derivatives take the reference"
    return None


def run(call: Call) -> Result:
    if by_degree.takes(call):
        return by_degree.run(call)
    results = each_tile(call, lambda tile: tuple(reference.run(call, tile)))
    if len(results) == 1:
        return Result(*results[0])  # type: ignore[arg-type]
    outs, lses = zip(*results, strict=True)
    return Result(torch.cat(outs, dim=2), torch.cat(lses, dim=2) if call.wants_lse else None)


def each_tile(call: Call, work: Callable[[Tile], T]) -> list[T]:
    """Does the work for each block of queries, keeping nothing of it for backward."""
    return each_of(list(_tiles(call)), work)


def each_of(blocks: list[Tile], work: Callable[[Tile], T]) -> list[T]:
    """The same, for blocks of the caller's choosing."""
    return [work(blocks[0])] if len(blocks) == 1 else [recomputed(work, tile) for tile in blocks]


def _tiles(call: Call) -> Iterator[Tile]:
    """Blocks of queries, each with the keys that lie within its reach."""
    batch, heads, queries, keys = call.shape
    per_pair = 1 if isinstance(call.score, Dot) else call.q.shape[3]
    numbers = _NUMBERS * (_ON_CUDA if call.q.is_cuda else 1)
    if batch * heads * queries * keys * per_pair <= (0 if _settings.rows else numbers):
        yield call.tile()
        return
    first, last, widest = _reach(call)
    rows = min(max(numbers // (batch * heads * widest * per_pair), _FEWEST_ROWS), _MOST_ROWS)
    rows = _settings.rows or rows
    for start in range(0, queries, rows):
        block = slice(start, min(start + rows, queries))
        end = min(max(last[block]) if last else keys, keys)
        if call.sight.causal:
            end = max(min(end, block.stop + keys - queries), 0)
        yield call.tile(block, slice(min(*first[block], end) if first else 0, end))


def _reach(call: Call) -> tuple[list[int], list[int], int]:
    """Each query's first and last key, where that is known, and the most that a block can see."""
    keys, sight = call.shape[3], _readable(call)
    if sight is None or (ranges := sight.lowered().ranges) is None:
        return [], [], keys
    first: Tensor = ranges[..., 0].amin(0)
    last: Tensor = ranges[..., 1].amax(0)
    return first.tolist(), last.tolist(), min(int((last - first).max()) + _MOST_ROWS, keys)


def _readable(call: Call) -> Sight | None:
    """The call's patterns on the CPU, if that takes no wait for another device."""
    sight = call.sight
    if torch.compiler.is_compiling():
        return None
    if call.q.is_cpu:
        return sight
    query, key = counted.known(sight.query_positions), counted.known(sight.key_positions)
    if query is None or key is None or sight.segments is not None:
        return None
    at = [counted.count(each.start, each.stop, CPU) for each in (query, key)]
    return Sight(patterns=sight.patterns, query_positions=at[0], key_positions=at[1])
