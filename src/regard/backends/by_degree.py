"""The reference over a graph's edges alone, so that time and memory are linear in their number.

Queries with about as many keys as each other form a block. Each of them becomes a row of the
batch, whose keys are its neighbours, so every score and every normaliser applies as it is defined.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from regard.backends import reference
from regard.core.call import Call, Edit, Result
from regard.core.edges import Edges, EdgeWeights
from regard.core.recomputing import recomputed
from regard.core.sight import Sight
from regard.core.tile import Tile

_NUMBERS = 2**21  # In one block's keys, about, unless the graph's own keys are more.


def takes(call: Call) -> bool:
    """Whether the call has edges, and nothing that is defined on a rectangle of pairs."""
    sight = call.sight
    return (
        sight.edges is not None
        and 0 not in call.shape
        and not (sight.patterns or sight.selections or call.terms)
        and all(type(edit).weights is Edit.weights for edit in call.edits)
        and all(type(edit).output is Edit.output for edit in call.edits)
    )


def run(call: Call) -> Result:
    blocks = list(_blocks(call))
    back = torch.cat([block.queries for block in blocks]).argsort()

    def joined(pieces: list[Tensor]) -> Tensor:
        return _by_query(torch.cat(pieces), call.shape[0])[:, :, back]

    outs, lses = zip(*(recomputed(_run, call, b) for b in blocks), strict=True)
    return Result(joined(list(outs)), joined(list(lses)) if call.wants_lse else None)


def weights(call: Call) -> EdgeWeights:
    """The weights that any backend applies, dropout included."""
    edges = call.sight.edges
    assert edges is not None
    found = call.q.new_zeros(*call.shape[:2], len(edges))
    for block in _blocks(call):
        rows = _by_query(reference.weights(_gathered(call, block)), call.shape[0])
        found[:, :, block.edges[block.real]] = rows[:, :, block.real]
    return EdgeWeights(edges.index, found)


@dataclass(frozen=True)
class _Block:
    queries: Tensor  # [query]
    edges: Tensor  # [query, slot]: where in the edge list each slot is.
    keys: Tensor  # [query, slot]
    real: Tensor  # [query, slot]: False for the slots after a query's last key.

    @staticmethod
    def of(edges: Edges, queries: Tensor, slots: int) -> "_Block":
        at = edges.starts[queries, None] + torch.arange(slots, device=queries.device)
        real = at < edges.starts[queries + 1, None]
        at = at.where(real, 0)
        return _Block(queries, at, edges.sources[at].long(), real)


def _blocks(call: Call) -> Iterator[_Block]:
    """At most half of a block's slots are padding.

    Each block's backward fills a gradient for all the keys, so it takes as many pairs as that.
    """
    edges, (batch, heads, _, keys) = call.sight.edges, call.shape
    assert edges is not None
    width = max(call.q.shape[3], call.values.shape[3], 1)
    pairs = max(_NUMBERS // (batch * heads * width), keys)
    degrees, order = _sorted(edges)
    bounds = torch.tensor([0, *(2**n for n in range(32))], device="cpu")
    first = 0
    for last in torch.searchsorted(degrees, bounds, right=True).tolist():
        if last > first:
            slots = int(degrees[last - 1])
            for queries in order[first:last].split(max(pairs // max(slots, 1), 1)):
                yield _Block.of(edges, queries, slots)
        first = last


def _sorted(edges: Edges) -> tuple[Tensor, Tensor]:
    """The degrees in rising order, on the CPU, and their queries. A GPU waits for them once."""
    if edges.starts.is_cpu:
        return edges.degrees.sort(stable=True)
    if "by degree" not in edges.kept:
        with torch.inference_mode(False):
            degrees, edges.kept["by degree"] = edges.degrees.sort(stable=True)
            edges.kept["rising degrees"] = degrees.cpu()
    return edges.kept["rising degrees"], edges.kept["by degree"]


def _run(call: Call, block: _Block) -> Result:
    return reference.run(_gathered(call, block))


def _gathered(call: Call, block: _Block) -> Call:
    """A call of [query * batch, head, 1, slot]."""
    sight, (batch, heads, queries, keys) = call.sight, call.shape
    query, key = block.queries[:, None], block.keys

    def rows(x: Tensor) -> Tensor:
        """From [batch or 1, head, query, ...] to [query * batch, head, ...]."""
        return x.expand(batch, *x.shape[1:]).movedim(2, 0).flatten(0, 1)

    def tokens(x: Tensor, index: Tensor) -> Tensor:
        return rows(x.index_select(2, index.flatten()).unflatten(2, index.shape))

    def pairs(x: Tensor) -> Tensor:
        """Of a mask or a bias, whose last two axes may broadcast."""
        return x[:, :, query % x.shape[2], key % x.shape[3]]

    allowed = block.real[None, None]
    if sight.causal:
        allowed = allowed & (key <= query + keys - queries)
    if sight.key_mask is not None:
        allowed = allowed & sight.key_mask[:, None, key]
    if sight.segments is not None:
        allowed = allowed & (sight.segments[:, None, query] == sight.segments[:, None, key])
    if sight.mask is not None:
        allowed = allowed & pairs(sight.mask)
    edits = call.edits
    if call.dropout:
        kept = call.dropout.keeps(batch, heads, query, key)
        edits = (*edits, _Dropped(rows(kept)[:, :, None], call.dropout.keep_scale))
    return replace(
        call,
        q=tokens(call.q, query),
        keys=tokens(call.k, key),
        values=tokens(call.v, key),
        sight=Sight(mask=rows(allowed)[:, :, None]),
        bias=None if call.bias is None else rows(pairs(call.bias))[:, :, None],
        dropout=None,
        edits=edits,
    )


def _by_query(x: Tensor, batch: int) -> Tensor:
    """From [query * batch, head, 1, ...] to [batch, head, query, ...]."""
    return x[:, :, 0].unflatten(0, (len(x) // batch, batch)).movedim(0, 2)


@dataclass(frozen=True)
class _Dropped(Edit):
    """Dropout by where each pair stood before it was gathered."""

    kept: Tensor
    scale: float

    def weights(self, weights: Tensor, tile: Tile) -> Tensor:
        return weights * self.kept * self.scale
