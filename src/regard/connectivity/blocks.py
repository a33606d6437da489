"""Blocks of a causal call's keys, and the smaller call in which each block is one key."""

from abc import ABC
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.connectivity.choosing import Choosing, best, count_keys, in_rows, own_keys, take
from regard.core.call import Call
from regard.core.memory import Cache
from regard.core.parts import Part, Pattern
from regard.core.sight import Sight
from regard.core.terms import ByOffset, Difference, Product, Term
from regard.core.tile import Tile


class ChoosingBlocks(Choosing, ABC):
    """A part that rates blocks of earlier keys by their means."""

    uses = "decoder"
    reads_every_key = True

    def conflict(self, other: Part) -> str | None:
        if other.drops_keys:
            return f"{self.name} may go back to any earlier block, and {other.name} drops tokens"
        if isinstance(other, Pattern) and other.stride() > 1:
            return f"{self.name} rates whole blocks, and {other.name} leaves gaps in every one"
        if isinstance(other, Pattern) and type(other).reach is Pattern.reach:
            return f"{self.name} rates whole blocks, so {other.name} must give its keys as ranges"
        return None


class Blocks:
    """Each sequence's real tokens, `size` at a time.

    Only whole blocks are numbered, upwards through a row's sequences. So no row has more than
    `count`, however it is padded or packed, and no shape depends on the data.
    """

    def __init__(self, call: Call, size: int) -> None:
        keys, key_mask = call.shape[3], call.sight.key_mask
        size = min(size, keys + 1)
        self.call, self.size, self.count = call, size, keys // size
        counted = count_keys(call)
        real = torch.ones_like(counted) if key_mask is None else key_mask.long()
        closes = real * ((counted + 1) % size == 0)
        self._real_so_far, closed = real.cumsum(1), closes.cumsum(1)

        # Of each block: [batch or 1, block].
        self._numbers = torch.arange(self.count, device=real.device).expand(len(real), -1)
        last = torch.searchsorted(closed, self._numbers + 1)
        self._exists, self._last = last < keys, last.clamp(max=keys - 1)
        self._real_at_last = self._real_so_far.gather(1, self._last)
        bounds = torch.stack([self._find(self._real_at_last - size + 1), last + 1], dim=-1)
        self._bounds = torch.where(self._exists[..., None], bounds, keys + 1)

        # Of each query: [batch or 1, query].
        own = own_keys(call)
        self._current = (closed - closes)[:, own]
        self._first = self._current - counted[:, own] // size
        start = self._find((self._real_so_far - real - counted % size)[:, own] + 1)
        self._current_span = torch.stack([start, (own + 1).expand_as(start)], dim=-1)

    def of_queries(self, rows: slice) -> tuple[Tensor, Tensor]:
        """The number of each query's first block, and that which its own has or will have.

        Both are [batch or 1, 1, query, 1].
        """
        return self._first[:, None, rows, None], self._current[:, None, rows, None]

    def means(self, x: Tensor, cache: Cache | None, name: str) -> Tensor:
        """Each block's mean of the call's keys or values. A cache keeps them under `name`."""
        held = None if cache is None else cache.state.get(name)
        if held is None:
            means = self._means(x, self._numbers)
        else:  # Only the blocks that this call's tokens can have completed.
            new = min(-(-self.call.shape[2] // self.size), self.count)
            start = self._current[:, :1].clamp(max=self.count - new)
            numbers = start + self._numbers[:, :new]
            fresh = self._means(x, numbers)
            means = pad(held, (0, 0, 0, self.count - held.shape[2]))
            means = means.scatter(2, numbers[:, None, :, None].expand_as(fresh), fresh)
        if cache is not None:
            cache.state[name] = means
        return means

    def as_keys(self, keys: Tensor, values: Tensor) -> Call:
        """The call with one key and value for each block.

        A query sees a block only if it sees every token in it, so nothing hidden leaks through a
        mean. A dense bias is averaged over the block. For the position biases, a block stands
        where its last token does.
        """
        call, positions = self.call, self.call.sight.key_positions
        mask, bias = call.sight.mask, call.bias
        sight = Sight(
            mask=None if mask is None else self._by_block(mask).all(-1),
            query_positions=call.sight.query_positions,
            key_positions=None if positions is None else take(positions, 1, self._last),
            selections=tuple(self._inside(spans) for spans in self._in_sight()),
        )
        return replace(
            call,
            keys=keys,
            values=values,
            sight=sight,
            bias=None if bias is None else self._by_block(bias).mean(-1),
            terms=tuple(self._at_last(term) for term in call.terms),
        )

    def choose(self, summary: Call, rate: Callable[[Tile], Tensor], count: int) -> Tensor:
        """Spans of each query's own block, and of the `count` earlier ones that rate highest.

        `rate` takes a tile of `summary`. A rating of -inf comes last, but may still be chosen.
        """
        chosen, number = [], self._numbers[:, None, None]
        with torch.no_grad():
            for rows in in_rows(summary):
                first, current = self.of_queries(rows)
                ratings = rate(summary.tile(rows)).float().clamp(min=torch.finfo(torch.float32).min)
                earlier = (first <= number) & (number < current)
                chosen.append(best(torch.where(earlier, ratings, -torch.inf), count))
        # Where too few blocks are earlier, the others chosen are masked as later or foreign.
        bounds = self._bounds.clamp(max=self.call.shape[3]).int()
        spans = take(bounds[:, None, None], 3, torch.cat(chosen, dim=2))
        own = self._current_span.int()[:, None, :, None].expand(*spans.shape[:3], 1, 2)
        return torch.cat([spans, own], dim=3)

    def spread(self, weights: Tensor) -> Tensor:
        """From weights on the blocks' means to the weights that these put on each token."""
        shares = (weights / self.size).repeat_interleave(self.size, dim=3)
        members = self._members(self._numbers)[:, None, None].expand_as(shares)
        return weights.new_zeros(self.call.shape).scatter_add(3, members, shares)

    def _find(self, nth: Tensor) -> Tensor:
        """The index of each row's n-th real token, counting from 1."""
        return torch.searchsorted(self._real_so_far, nth.contiguous())

    def _members(self, numbers: Tensor) -> Tensor:
        """The indices of these blocks' tokens, block after block."""
        back = torch.arange(1 - self.size, 1, device=numbers.device)
        return self._find((self._real_at_last.gather(1, numbers)[..., None] + back).flatten(1))

    def _means(self, x: Tensor, numbers: Tensor) -> Tensor:
        tokens = take(x, 2, self._members(numbers)[:, None])
        means = tokens.unflatten(2, (numbers.shape[1], self.size)).mean(3)
        return torch.where(self._exists.gather(1, numbers)[:, None, :, None], means, 0)

    def _by_block(self, x: Tensor) -> Tensor:
        """A mask or bias, with its last axis as [block, token]."""
        if x.shape[3] == 1:
            return x[..., None]
        members = self._members(self._numbers)[:, None, None]
        return take(x, 3, members).unflatten(3, (self.count, self.size))

    def _in_sight(self) -> list[Tensor]:
        """Causality, the segments and the patterns, as unions of spans that intersect."""
        _, _, queries, keys = self.call.shape
        plain = self.call.sight.lowered()
        last = torch.arange(keys - queries, keys, device=self._last.device)[None] + 1
        first = torch.zeros_like(last)
        if plain.ranges is not None:
            first, last = first.maximum(plain.ranges[..., 0]), last.minimum(plain.ranges[..., 1])
        ranges = torch.stack([first, last], dim=-1)[:, None, :, None]
        return [ranges] if plain.spans is None else [ranges, plain.spans.long()]

    def _inside(self, spans: Tensor) -> Tensor:
        """From spans of keys to the spans of the blocks that lie wholly within them."""
        (batch,) = torch.broadcast_shapes(spans.shape[:1], self._bounds.shape[:1])
        starts, stops = (x.expand(batch, -1).contiguous() for x in self._bounds.unbind(-1))
        first, last = (x.flatten(1).expand(batch, -1).contiguous() for x in spans.unbind(-1))
        inside = [torch.searchsorted(starts, first), torch.searchsorted(stops, last, right=True)]
        return torch.stack(inside, dim=-1).int().view(batch, *spans.shape[1:])

    def _at_last(self, term: Term) -> Term:
        """The terms that are not named here read nothing of a key but its position."""
        if isinstance(term, Difference | Product):
            return replace(term, of_key=take(term.of_key, 2, self._last[:, None]))
        if isinstance(term, ByOffset) and term.per_key:
            return replace(term, table=take(term.table, 2, self._last[:, None]))
        return term
