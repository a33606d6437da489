"""Reformer's attention among the tokens that hash alike."""

from dataclasses import dataclass, replace
from functools import partial
from typing import final

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.connectivity.choosing import Choosing, count_keys, in_order, only_keys, own_keys, take
from regard.core.arguments import MOST_CHANNELS, MOST_REPEATS, check_count
from regard.core.call import Call
from regard.core.heads import Heads, Lending
from regard.core.merge import attend_together
from regard.core.parts import Part
from regard.core.place import Place
from regard.core.scores import Scoring
from regard.core.sight import Sight
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.heads.unprojected import Unprojected
from regard.scoring.cosine import Cosine
from regard.scoring.multiplicative import LuongDot
from regard.scoring.parameter_free import ParameterFree
from regard.scoring.rms import rms
from regard.scoring.scaled_dot import ScaledDot


@final
@dataclass(frozen=True)
class LSH(Choosing, Weighted, Lending):
    """s_ij = q_i . q_j / |q_j|, among the tokens that sort near i by argmax [q R; -q R].

    Each head sorts a sequence by bucket and position, and cuts it into chunks of `size`. A query
    sees its own chunk and, cyclically, the `lookback` before it; it sees itself only if nothing
    else is allowed. All `rounds` share one softmax, in which a key that is found twice counts
    twice. The Gaussian R is drawn once and saved with the weights; the paper draws it every step.

    Time is linear in length. With a mask, a pattern or a bias, which all need the tokens in their
    places, only memory is. Kitaev, Kaiser and Levskaya (2020), "Reformer", section 2,
    arXiv:2001.04451.
    """

    name = "lsh"
    paper = "Kitaev et al. 2020"
    uses = "encoder"
    order = Order.BRANCHES
    in_pieces = True
    size: int = 64
    buckets: int = 32
    rounds: int = 2
    lookback: int = 1

    def __post_init__(self) -> None:
        check_count(self.name, size=self.size)
        check_count(self.name, rounds=self.rounds, most=MOST_REPEATS)
        check_count(self.name, least=2, buckets=self.buckets, most=MOST_CHANNELS)
        check_count(self.name, least=0, lookback=self.lookback)
        if self.buckets % 2:
            raise RegardError(
                f"lsh pairs each bucket with its opposite, so buckets must be even, "
                f"not {self.buckets}."
            )

    def implies(self) -> tuple[Part, ...]:
        return (ScaledDot(scale=1.0),)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Heads) and not isinstance(other, MultiHead | Unprojected):
            return f"each head's keys are its own queries, so {other.name} has none to share"
        dot = ScaledDot | LuongDot | Cosine | ParameterFree
        if isinstance(other, Scoring) and not isinstance(other, dot):
            return f"hashing finds keys of the query's direction, which {other.name} may not favour"
        return None

    def needs_layer(self) -> str:
        return "makes its keys from its queries"

    def keys_are_queries(self) -> bool:
        return True

    def covers(self) -> int:
        return self.size * (1 + self.lookback)

    def build(self, site: Site) -> Stage:
        return _Hashing(self, site)


class _Hashing(LearnedStage):
    rotations: Tensor

    def __init__(self, part: LSH, site: Site) -> None:
        super().__init__()
        self.part = part
        shape = (site.heads, site.head_dim, part.rounds, part.buckets // 2)
        self.register_buffer("rotations", torch.empty(shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.rotations.normal_()

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        call = replace(call, keys=rms(call.k, 1e-6) * call.k.shape[3] ** -0.5)
        spans, sight = self._near(call), call.sight
        if sight.mask is None and call.bias is None and not (sight.patterns or call.terms):
            one_round = partial(_sorted, attend, spans)
        else:
            one_round = partial(_in_place, attend, _listed(spans, self.part.covers()))
        rounds = [partial(one_round, order) for order in self._orders(call)]
        others = attend_together([call] * len(rounds), rounds)
        if others.lse is None:  # Weights that do not compete never force a token onto itself.
            return others
        alone = others.lse == -torch.inf
        first = own_keys(call).int().expand_as(alone)
        own = attend(call.selecting(torch.stack([first, first + alone], dim=-1)[:, :, :, None]))
        return Mixed(others.out + own.out, lambda: others.weights() + own.weights(), own.explain)

    def _orders(self, call: Call) -> tuple[Tensor, ...]:
        """For each round, the tokens by sequence, bucket and position: [batch, head, time].

        Padding goes to the end of its sequence, so every head's chunks have the same borders.
        """
        keys, sight, buckets = call.k.detach(), call.sight, self.part.buckets
        turned = torch.einsum("bhtd,hdrn->rbhtn", keys, self.rotations.to(keys.dtype))
        bucket = torch.cat([turned, -turned], dim=-1).argmax(-1)
        if sight.key_mask is not None:
            bucket = bucket.where(sight.key_mask[:, None], buckets)
        if sight.segments is not None:
            bucket = bucket + sight.segments[:, None] * (buckets + 1)
        return bucket.argsort(dim=-1, stable=True).unbind()

    def _near(self, call: Call) -> Tensor:
        """What each place in the sorted order sees of the others, as three disjoint spans."""
        time, segments = call.shape[3], call.sight.segments
        size, lookback = min(self.part.size, time + 1), min(self.part.lookback, time)
        length = Place(count_keys(call), call.sight.key_mask, segments).lengths()
        start = torch.zeros_like(length)
        if segments is not None:
            start = torch.searchsorted(segments, segments)
        rank = own_keys(call) - start
        low, high = (rank // size - lookback) * size, (rank // size + 1) * size
        wrapped = low + (length + size - 1) // size * size
        bounds = [low.clamp(min=0), rank, rank + 1, high, wrapped.maximum(high), length]
        end = torch.where(rank < length, length, 0)  # Padding sees nothing.
        spans = torch.stack(bounds, dim=-1).minimum(end[..., None]) + start[..., None]
        return spans.unflatten(2, (3, 2))[:, None].int()


def _sorted(attend: Attend, spans: Tensor, order: Tensor, call: Call) -> Mixed:
    """One round on sorted copies, where a query's keys are neighbours and most tiles are empty."""
    call = replace(call, sight=Sight(selections=(spans,)))
    return in_order(order, call, attend, lambda x, by: take(x, 2, by))


def _in_place(attend: Attend, listed: Tensor, order: Tensor, call: Call) -> Mixed:
    """The same round with the tokens where they stand, and each query's keys named one by one."""
    time = call.shape[3]
    keys = take(pad(order.int(), (0, 1), value=time)[:, :, None], 3, listed)
    return attend(only_keys(call, take(keys, 2, order.argsort())))


def _listed(spans: Tensor, most: int) -> Tensor:
    """The indices in each row's disjoint spans, filled up with the number of rows."""
    time, (first, last) = spans.shape[2], spans.long().unbind(-1)
    nth = torch.arange(min(most, time), device=spans.device)
    listed = torch.full_like(nth, time)
    for start, size in zip(first.split(1, -1), (last - first).split(1, -1), strict=True):
        listed = torch.where((nth >= 0) & (nth < size), start + nth, listed)
        nth = nth - size
    return listed
