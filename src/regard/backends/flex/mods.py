"""A call's plain forms as FlexAttention's `mask_mod`, `score_mod` and block mask.

Every length and position reaches them in a tensor, so that none is compiled in.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask
from torch.nn.functional import pad

from regard.backends import blocks
from regard.backends.native.launch import Inputs
from regard.core.counted import end_together
from regard.core.parts import Pattern

BLOCK = 128
Mod = Callable[..., Tensor]  # Of (batch, head, query, key), after the score if it changes that.


def mask_mod(x: Inputs, free: Sequence[Pattern]) -> Mod:
    """`free` are the patterns that give only their definition."""
    first, last = (_reader(bound) for bound in blocks.reach(x))
    bounds = [] if x.spans is None else [_reader(bound) for bound in x.spans.unbind(3)]
    real = None if x.key_mask is None else _reader(x.key_mask)
    positions = _positions(x, as_offset=not free) if free or x.stride > 1 else None
    stride = x.q.new_full((), x.stride, dtype=torch.long) if x.stride > 1 else None

    def allows(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        allowed = (j >= first(b, i)) & (j < last(b, i))
        if bounds:
            chosen = (j >= bounds[0](b, h, i)) & (j < bounds[1](b, h, i))
            for n in range(2, len(bounds), 2):
                chosen = chosen | ((j >= bounds[n](b, h, i)) & (j < bounds[n + 1](b, h, i)))
            allowed = allowed & chosen
        if real is not None:
            allowed = allowed & real(b, j)
        if positions is not None:
            query, key = positions(b, i, j)
            if stride is not None:
                allowed = allowed & ((query - key) % stride == 0)
            for pattern in free:
                allowed = allowed & pattern.allows(query, key)
        return allowed

    return allows


def score_mod(x: Inputs) -> Mod | None:
    terms = [_table(x, table, per_key) for per_key, table in enumerate((x.by_query, x.by_key))]
    added, cap = [term for term in (_slopes(x), _difference(x), *terms) if term], x.cap

    def score(s: Tensor, b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        if cap is not None:
            s = cap * torch.tanh(s / cap)
        for term in added:
            s = s + term(b, h, i, j)
        return s

    return score if added or cap is not None else None


def block_mask(x: Inputs, free: Sequence[Pattern]) -> BlockMask:
    cover = blocks.cover(x, BLOCK, BLOCK)
    if x.stride > 1:
        cover = cover.clamp(max=blocks.PARTLY)
    for pattern in free:
        cover = cover.minimum(_cover_of(pattern, x))
    lists = []
    for kind in (blocks.PARTLY, blocks.WHOLLY):
        chosen = (cover == kind).int()
        lists += [chosen.sum(3).int(), chosen.argsort(dim=3, descending=True, stable=True).int()]
    lengths = x.q.shape[2], x.k.shape[2]
    return BlockMask.from_kv_blocks(
        lists[0], lists[1], lists[2], lists[3], BLOCK, mask_mod(x, free), lengths
    )


def _cover_of(pattern: Pattern, x: Inputs) -> Tensor:
    """From the definition, one row of blocks at a time."""
    assert x.query_positions is not None and x.key_positions is not None
    rows, key = [], x.key_positions[:, None, None]
    for query in x.query_positions[:, None, :, None].split(BLOCK, dim=2):
        allowed = torch.broadcast_tensors(pattern.allows(query, key), query, key)[0]
        seen = pad(allowed.sum(2), (0, -key.shape[3] % BLOCK)).unflatten(2, (-1, BLOCK)).sum(3)
        rows.append((seen > 0).int() + (seen == BLOCK * BLOCK))
    return torch.stack(rows, dim=2)


def _slopes(x: Inputs) -> Mod | None:
    if x.slopes is None:
        return None
    slope, positions = _reader(x.slopes), _positions(x)

    def term(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        query, key = positions(b, i, j)
        return -slope(h) * (query - key).abs()

    return term


def _difference(x: Inputs) -> Mod | None:
    if x.of_query is None or x.of_key is None:
        return None
    high_i, low_i, high_j, low_j = (
        _reader(half) for side in (x.of_query, x.of_key) for half in blocks.in_two(side)
    )
    return lambda b, h, i, j: high_i(b, h, i) - high_j(b, h, j) + (low_i(b, h, i) - low_j(b, h, j))


def _table(x: Inputs, table: Tensor | None, per_key: int) -> Mod | None:
    if table is None:
        return None
    entry, positions = _reader(table), _positions(x)
    radius = table.new_full((), table.shape[3] // 2, dtype=torch.int32)

    def term(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        query, key = positions(b, i, j)
        return entry(
            b, h, j if per_key else i, (key - query).minimum(radius).maximum(-radius) + radius
        )

    return term


def _positions(x: Inputs, as_offset: bool = True) -> Callable[..., tuple[Tensor, Tensor]]:
    """Where only their difference counts, the indices of a square call may stand for them."""
    assert x.query_positions is not None and x.key_positions is not None
    square = x.q.shape[2] == x.k.shape[2]
    if as_offset and square and end_together(x.query_positions, x.key_positions):
        return lambda b, i, j: (i, j)
    of_query, of_key = _reader(x.query_positions), _reader(x.key_positions)
    return lambda b, i, j: (of_query(b, i), of_key(b, j))


def _reader(x: Tensor) -> Callable[..., Tensor]:
    """Indexes a tensor whose axes of size 1 broadcast."""
    varies = [size != 1 for size in x.shape]
    held = x.squeeze().contiguous()

    def read(*index: Tensor) -> Tensor:
        return held[tuple([n for n, used in zip(index, varies, strict=True) if used])]

    return read if any(varies) else lambda *index: held
