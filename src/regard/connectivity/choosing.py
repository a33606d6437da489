"""What the parts that choose each query's keys have in common."""

from abc import ABC
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from regard.core.call import Call
from regard.core.sight import Sight
from regard.core.stages import Attend, Mixed, Order, Staged
from regard.position.counting import count_positions

_ROWS = 128  # The queries that are rated at once.
_SPAN_BYTES = 8


class Choosing(Staged, ABC):
    """A part that chooses keys by more than a pair's two positions, as a pattern does."""

    axis = "connectivity"
    slot = "choice of keys"
    order = Order.SELECT


def count_keys(call: Call) -> Tensor:
    """How many real tokens of its sequence precede each key: [batch or 1, key]."""
    sight = call.sight
    return count_positions(call.q.new_empty(0, call.shape[3]), sight.key_mask, sight.segments)


def real_keys(sight: Sight, counted: Tensor, positions: Tensor) -> Tensor:
    """Where each query's sequence has its real tokens of `positions`, [batch or 1, query, n].

    `counted` is from `count_keys`. Padding shares the next token's position, so a token is the
    last key before the position after its own.
    """
    after = replace(sight, key_positions=counted).find(positions[:, None, :, :, None] + 1)
    return after[:, 0, :, :, 0].long() - 1


def own_keys(call: Call) -> Tensor:
    """The index of the key at which each query stands. Surplus queries stand at the first."""
    _, _, queries, keys = call.shape
    return torch.arange(keys - queries, keys, device=call.q.device).clamp(min=0)


def in_rows(call: Call) -> Iterator[slice]:
    """The queries a few at a time, so that no rating is time x time. Never empty."""
    queries = call.shape[2]
    for start in range(0, max(queries, 1), _ROWS):
        yield slice(start, min(start + _ROWS, queries))


def best(ratings: Tensor, count: int) -> Tensor:
    """The indices of the `count` highest ratings on the last axis. The later of two equals wins.

    topk alone would break ties by the row's length, which padding and caching change. So each
    rating becomes an integer of the same rank, with its index in the low bits.
    """
    bits = ratings.detach().float().view(torch.int32).long()
    ranks = torch.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    index = torch.arange(ratings.shape[-1], device=ratings.device)
    return index.add(ranks, alpha=2**32).topk(min(count, len(index)), sorted=False).indices


def only_keys(call: Call, index: Tensor) -> Call:
    """The call with only the keys that `index`, [batch, head or 1, query, n], names one by one.

    An index just past the last key names none. A mask is quicker for a backend to read than n
    spans, so it is used for one query, and wherever it takes no more memory than they would.
    """
    _, _, queries, keys = call.shape
    if queries > 1 and keys > _SPAN_BYTES * index.shape[3]:
        first = index.int()
        return call.selecting(torch.stack([first, (first + 1).clamp(max=keys)], dim=-1))
    mask = index.new_zeros(*index.shape[:3], keys + 1, dtype=torch.bool)
    mask = mask.scatter_(3, index.long(), True)[..., :keys]
    given = call.sight.mask
    return replace(call, sight=replace(call.sight, mask=mask if given is None else mask & given))


def take(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """A gather that broadcasts. `index` has the axes of x up to `axis`, and none after it."""
    before, after = torch.broadcast_shapes(x.shape[:axis], index.shape[:axis]), x.shape[axis + 1 :]
    index = index.reshape(*index.shape, *[1] * len(after))
    return x.expand(*before, *x.shape[axis:]).gather(axis, index.expand(*before, -1, *after))


def in_order(
    order: Tensor, call: Call, attend: Attend, moved: Callable[[Tensor, Tensor], Tensor]
) -> Mixed:
    """Attends on copies of the tokens in `order`, for which all else in the call is made.

    `order` is [batch or 1, head or 1, token], and `moved` puts [batch, head, token, dim] in one.
    """
    back = order.argsort()
    q, k, v = (moved(x, order) for x in (call.q, call.k, call.v))
    mixed = attend(replace(call, q=q, keys=k, values=v))

    def shuffled(weights: Tensor, by: Tensor) -> Tensor:
        return take(take(weights, 2, by), 3, by[:, :, None])

    return Mixed(
        moved(mixed.out, back),
        lambda: shuffled(mixed.weights(), back),
        lambda weights: moved(mixed.explain(shuffled(weights, order)), back),
        None if mixed.lse is None else take(mixed.lse, 2, back),
    )
