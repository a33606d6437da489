"""Informer's attention, in which most queries do not attend."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor

from regard.connectivity.choosing import Choosing, count_keys, in_rows, real_keys, take
from regard.core.arguments import MOST_ROWS, check_count
from regard.core.call import Call
from regard.core.dropout import scramble
from regard.core.forms import Dot
from regard.core.place import Place
from regard.core.precision import widened, without_autocast
from regard.core.sight import Sight
from regard.core.stages import Attend, Mixed, Scene, Site, Stage
from regard.heads.split import spread


@final
@dataclass(frozen=True)
class ProbSparse(Choosing, Stage):
    """The u queries with the largest M_i = max_j s_ij - sum_j s_ij / T attend; others get mean(v).

    In a sequence of T tokens, u = min(`factor` ceil(ln(T + 1)), T), and j runs over as many keys,
    sampled with replacement. The paper samples at each call. Here the sample follows from `seed`,
    the layer's depth and T, so it is the same in training and in evaluation. M reads the plain
    scores, before any mask or bias; the mean is over the keys that a query may see. Zhou et al.
    (2020), "Informer", section 3, arXiv:2012.07436.
    """

    name = "probsparse"
    axis = "domain"
    paper = "Zhou et al. 2020"
    uses = "encoder"
    factor: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        check_count(self.name, factor=self.factor, most=MOST_ROWS)
        check_count(self.name, least=0, seed=self.seed)

    def covers(self) -> int:
        most = (self.factor * n for n in itertools.count(1))
        return next(u for u in most if self._count(u + 1) <= u)

    def build(self, site: Site) -> Stage:
        return replace(self, seed=self.seed + site.depth)

    def sample(self, lengths: Tensor, most: int) -> Tensor:
        """For sequences of these lengths, the positions of `most` keys each, on a new last axis."""
        nth = torch.arange(most, device=lengths.device)
        draws = scramble(scramble(torch.full_like(nth, self.seed % 2**32)) ^ nth)
        return draws * lengths[..., None] >> 32

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        batch, _, queries, keys = call.shape
        if not batch * keys or queries <= self.covers():
            return attend(call)
        with torch.no_grad(), without_autocast(call.q):
            active = self._active(call)[..., None]
        spans = torch.stack([torch.zeros_like(active), active], dim=-1).int() * keys
        few, rest = attend(call.selecting(spans)), attend(_averaging(call))
        return Mixed(
            few.out.where(active, rest.out),
            lambda: few.weights().where(active, rest.weights()),
            lambda weights: few.explain(weights).where(active, rest.explain(weights)),
        )

    def _count(self, length: int) -> int:
        return min(self.factor * math.ceil(math.log1p(length)), length)

    def _counts(self, lengths: Tensor) -> Tensor:
        return (self.factor * lengths.double().log1p().ceil().long()).minimum(lengths)

    def _active(self, call: Call) -> Tensor:
        """Which queries attend: [batch, head, query]. The earlier of two equals wins."""
        sight, queries = call.sight, call.shape[2]
        counted = count_keys(call)
        lengths = Place(counted, sight.key_mask, sight.segments).lengths()
        if sight.segments is None:
            lengths = lengths[:, :1]
        measure = self._measure(call, counted, lengths).nan_to_num()
        if sight.key_mask is not None:
            measure = measure.where(sight.key_mask[:, None], -torch.inf)
        order, starts = measure.argsort(descending=True, stable=True), torch.zeros_like(lengths)
        if sight.segments is not None:
            segments = take(sight.segments[:, None], 2, order)
            order = order.gather(2, segments.argsort(stable=True))
            starts = torch.searchsorted(sight.segments, sight.segments)
        asking = lengths if queries == call.shape[3] else torch.full_like(lengths, queries)
        return order.argsort() < (starts + self._counts(asking))[:, None]

    def _measure(self, call: Call, counted: Tensor, lengths: Tensor) -> Tensor:
        """M. `lengths` is [batch or 1, query], or has one column if each row is one sequence."""
        most = self._count(call.shape[3])
        sampled = self.sample(lengths, most)
        index = real_keys(call.sight, counted, sampled)
        unused = torch.arange(most, device=index.device) >= self._counts(lengths)[:, None, :, None]
        scores = _scores(call, index.clamp(min=0))
        largest = scores.masked_fill(unused, -torch.inf).amax(3)
        return largest - scores.masked_fill(unused, 0).sum(3) / lengths[:, None]


def _scores(call: Call, index: Tensor) -> Tensor:
    """Of each query with the keys that `index`, [batch or 1, query or 1, n], names."""
    q, k = (x.to(widened(x.dtype)) for x in (call.q, call.k))
    batch, heads, _, _ = call.shape

    def keys(index: Tensor) -> Tensor:
        return spread(take(k, 2, index.flatten(1)[:, None]), heads)

    if index.shape[1] == 1:
        return call.score(q, keys(index))
    pieces = []
    for rows in in_rows(call):  # Each query becomes a batch of its own.
        own = keys(index[:, rows]).unflatten(2, (-1, index.shape[2])).transpose(1, 2)
        scores = call.score(q[:, :, rows, None].transpose(1, 2).flatten(0, 1), own.flatten(0, 1))
        pieces.append(scores.view(batch, -1, heads, index.shape[2]).transpose(1, 2))
    return torch.cat(pieces, dim=2)


def _averaging(call: Call) -> Call:
    """The call in which all allowed keys weigh alike. One query stands for all, if it can."""
    sight, bias = call.sight, call.bias
    by_query = [sight.mask, sight.segments, bias, *sight.patterns, *sight.selections]
    q = torch.zeros_like(call.q[..., :1])
    if all(each is None for each in by_query):
        q, sight = q[:, :, :1], Sight(key_mask=sight.key_mask)
    if bias is not None:
        bias = torch.zeros_like(bias).masked_fill(bias == -torch.inf, -torch.inf)
    return Call(q, torch.zeros_like(call.k[..., :1]), call.values, Dot(1.0), sight, bias)
