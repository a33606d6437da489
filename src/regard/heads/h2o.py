"""A cache of the recent tokens and the heavy hitters."""

from dataclasses import dataclass, replace
from typing import ClassVar, final

import torch
from torch import Tensor

from regard.backends import reference, tiled
from regard.cache.heavy_hitters import ORIGINS, HeavyHitterCache
from regard.cache.rolling import RollingCache
from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.heads import Storage
from regard.core.memory import SelfCache
from regard.core.parts import Part, Uses
from regard.core.sight import Sight
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged
from regard.core.tile import Tile
from regard.heads.split import spread
from regard.heads.talking_heads import TalkingHeads
from regard.position.shaw import Shaw
from regard.position.transformer_xl import TransformerXL


@final
@dataclass(frozen=True)
class H2O(Storage, Staged, Stage):
    """Each KV head adds up the weight that each key receives, and keeps `budget` keys.

    After each token, it evicts the key with the lowest total outside the latest budget // 2.
    Training drops nothing: neither a pass without a cache does, nor a cache's first call while
    gradients are on, which evicts at its end. Zhang et al. (2023), "H2O: Heavy-Hitter Oracle",
    algorithm 1, arXiv:2306.14048.
    """

    name = "h2o"
    paper = "Zhang et al. 2023"
    uses: ClassVar[Uses] = "decoder"
    order = Order.STEPS
    drops_keys = True
    whole_rows = "it adds up the weights, which pieces never form"
    own_memory = "the totals by which h2o chooses them"
    budget: int = 256

    def __post_init__(self) -> None:
        check_count(self.name, budget=self.budget)

    def conflict(self, other: Part) -> str | None:
        if not isinstance(other, Staged) or other.in_pieces:
            return None
        if other.reads_every_key:
            return f"{other.name} reads every token, and h2o drops tokens"
        by_slot = isinstance(other, TalkingHeads | TransformerXL) or other.order >= Order.MAPS
        if by_slot or other.own_memory or (isinstance(other, Shaw) and other.values):
            return f"{other.name} needs the same tokens in every head, and h2o keeps different ones"
        return None

    def covers(self) -> int:
        return self.budget + 1  # A query also sees its own key.

    def exact_for(self) -> int:
        return self.covers()

    def new_cache(self, horizon: int | None, pinned: int) -> SelfCache:
        if horizon is not None and horizon + pinned <= self.budget:  # There is nothing to choose.
            return RollingCache(horizon, pinned)
        return HeavyHitterCache(self.budget, horizon, pinned)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        cache, (_, _, queries, keys) = scene.cache, call.shape
        if not isinstance(cache, HeavyHitterCache) or not queries:
            return attend(call)
        trains = queries == keys and torch.is_grad_enabled()
        if trains or (keys <= self.covers() and not cache.has_evicted):
            mixed = attend(call)
            cache.credit(
                cache.live_and(keys - queries, keys), _received(call, scene.place.key_mask)
            )
        else:
            mixed = _token_by_token(call, scene, cache, attend)
        cache.close_gaps()
        return mixed


def _token_by_token(call: Call, scene: Scene, cache: HeavyHitterCache, attend: Attend) -> Mixed:
    batch, heads, queries, keys = call.shape
    origins, real = scene.memory.extras[ORIGINS][..., 0], scene.place.key_mask
    outs, seen = [], []
    for query, slot in enumerate(range(keys - queries, keys)):
        seen.append(slots := cache.live_and(slot, slot + 1))
        step = _step(call, query, slots, origins)
        outs.append(attend(step).out)
        cache.credit(slots, _received(step, None if real is None else real[:, query, None]))

    def weights() -> Tensor:
        rows = call.q.new_zeros(batch, heads, queries, keys)
        for query, slots in enumerate(seen):
            row = reference.weights(_step(call, query, slots, origins))[:, :, 0]
            rows[:, :, query].scatter_(2, spread(slots, heads), row)
        return rows

    return Mixed(torch.cat(outs, dim=2), weights, lambda given: attend(call).explain(given))


@torch.no_grad()
def _received(call: Call, real: Tensor | None) -> Tensor:
    """Each key's weight from the real queries of its KV head, before dropout: [batch, G, key]."""
    batch, heads, _, keys = call.shape
    call, totals = replace(call, dropout=None), call.q.new_zeros(batch, heads, keys).float()

    def add(tile: Tile) -> None:
        weights = reference.weights(call, tile).float()
        if real is not None:
            weights = weights.where(real[:, None, tile.queries, None], 0)
        totals[:, :, tile.keys] += weights.sum(2)

    tiled.each_tile(call, add)
    return totals.unflatten(1, (call.keys.shape[1], -1)).sum(2)


def _step(call: Call, query: int, slots: Tensor, origins: Tensor) -> Call:
    """One query over each KV head's own `slots`. What depends on positions becomes a dense row."""
    (batch, heads, _, _), sight = call.shape, call.sight
    assert not sight.selections
    tile = _ByHead(
        slice(query, query + 1),
        slice(0, slots.shape[2]),
        heads,
        call.q.device,
        sight.query_positions,
        spread(origins.gather(2, slots), heads),
    )

    def row_of(x: Tensor) -> Tensor:
        row = tile.rows_of(x).expand(batch, heads, 1, origins.shape[2])
        return row.gather(3, spread(slots, heads)[:, :, None])

    mask = tile.key >= 0 if sight.mask is None else (tile.key >= 0) & row_of(sight.mask)
    for pattern in sight.patterns:
        mask = mask & pattern.allows(tile.query, tile.key)
    bias = None if call.bias is None else row_of(call.bias)
    for term in call.terms:
        bias = term(tile).expand_as(mask) if bias is None else bias + term(tile)

    rows, groups = (torch.arange(size, device=slots.device) for size in slots.shape[:2])
    index, dropout = (rows[:, None, None], groups[:, None], slots), call.dropout
    return replace(
        call,
        q=call.q[:, :, tile.queries],
        keys=call.k[index],
        values=call.v[index],
        sight=Sight(mask=mask),
        bias=bias,
        terms=(),
        dropout=dropout and Dropout(dropout.rate, dropout.seed ^ query),  # Each step is a row 0.
    )


class _ByHead(Tile):
    """A tile whose `key_positions` are [batch, head, key]."""

    @property
    def key(self) -> Tensor:
        assert self.key_positions is not None
        return self.key_positions[:, :, None]
