"""A window and the first few tokens, numbered by their slots in the cache."""

from dataclasses import dataclass, replace
from typing import ClassVar, final

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.counted import highest
from regard.core.forms import Logistic, Pairs
from regard.core.merge import attend_together
from regard.core.parts import Part, Pattern, Uses
from regard.core.positions import Embedded
from regard.core.sight import POSITIONS
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged
from regard.core.terms import Term
from regard.core.tile import Tile
from regard.errors import RegardError
from regard.heads.latent import Latent
from regard.position.rope_nd import RoPEND
from regard.position.rope_scaling import RoPEScaling
from regard.position.shaw import Shaw
from regard.position.transformer_xl import TransformerXL


@final
@dataclass(frozen=True)
class StreamingLLM(Pattern, Staged, Stage):
    """Query i sees the keys with j < `sinks` or i - j < `window`, as if none lay between them.

    Positions are slots in a cache of sinks + window tokens. Renumbering leaves the offsets within
    the window as they were, so no key is rotated twice: the query only looks at the sinks from
    slot min(i, sinks + window - 1). A pass without a cache does the same. Xiao et al. (2023),
    "Efficient Streaming Language Models with Attention Sinks", section 3.2, arXiv:2309.17453.
    """

    name = "streaming-llm"
    axis = "heads"
    paper = "Xiao et al. 2023"
    uses: ClassVar[Uses] = "decoder"
    order = Order.BRANCHES
    drops_keys = True
    window: int = 252
    sinks: int = 4

    def __post_init__(self) -> None:
        check_count(self.name, window=self.window)
        check_count(self.name, least=0, sinks=self.sinks)

    def needs_layer(self) -> str | None:
        return "renumbers a layer's tokens"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Latent) and other.position:
            return self.conflict(other.position.parts[0]) if other.position.parts else None
        if other.drops_keys:
            return "each has its own rule for which tokens to drop"
        if isinstance(other, Embedded):
            return "positions that were added to the input cannot be renumbered"
        if isinstance(other, RoPEND) and other.grid:
            return "renumbering would move the tokens to other cells of the grid"
        if isinstance(other, RoPEScaling) and other.method == "dynamic":
            return "dynamic frequencies follow the sequence's length, and not the cache's"
        if isinstance(other, TransformerXL) or (isinstance(other, Shaw) and other.values):
            return f"{other.name} gives a query one position, and the sinks need another"
        if isinstance(other, Staged) and other.reads_every_key:
            return f"{other.name} reads every token, and streaming-llm drops tokens"
        return None

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & ((key < self.pinned()) | (query - key < self.horizon()))

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        sinks = torch.zeros_like(query), (query + 1).clamp(max=self.pinned())
        return [sinks, (query - self.horizon() + 1, query + 1)]

    def horizon(self) -> int:
        return min(self.window, POSITIONS)

    def pinned(self) -> int:
        return min(self.sinks, POSITIONS)

    def covers(self) -> int:
        return self.pinned() + self.horizon()

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if scene.place.coordinates is not None:
            raise RegardError("streaming-llm cannot renumber coordinates. Give plain positions.")
        at, last = scene.place.at, self.covers() - 1
        if not self.sinks or not (scene.queries_at or call.terms) or _surely_at_most(at, last):
            return attend(call)

        slots = at.clamp(max=last)
        q = scene.queries_at(replace(scene.place, positions=slots)) if scene.queries_at else call.q
        near = replace(call, q=q.to(call.q.dtype), sight=replace(call.sight, query_positions=slots))
        if call.edits or not isinstance(call.normalize, Logistic | None):
            return attend(self._in_whole_rows(call, near))
        return attend_together([self._of_window(call), self._of_sinks(call, near)], attend)

    def _of_window(self, call: Call) -> Call:
        patterns = (*self._others(call), _Within(self.pinned(), POSITIONS, self.horizon()))
        return replace(call, sight=replace(call.sight, patterns=patterns))

    def _of_sinks(self, call: Call, near: Call) -> Call:
        sinks = _Within(0, self.pinned(), POSITIONS)
        near = replace(near, sight=replace(near.sight, patterns=(sinks,)))
        if not (others := self._others(call)):
            return near
        # Other patterns go by the true positions, so here they must become a choice of keys.
        query, key = call.tile().query, torch.arange(self.pinned(), device=call.q.device)
        shown = torch.ones_like(query, dtype=torch.bool)
        for pattern in others:
            shown = shown & pattern.allows(query, key[None, None, None])
        spans = torch.stack(torch.broadcast_tensors(key, key + shown), dim=-1)
        return near.selecting(call.sight.find(spans))

    def _in_whole_rows(self, call: Call, near: Call) -> Call:
        """One call, in which each query comes in both forms and each key says which it takes."""
        assert call.sight.key_positions is not None and near.sight.query_positions is not None
        is_sink = (call.sight.key_positions < self.pinned())[:, None, :, None].to(call.k.dtype)

        def score(q: Tensor, k: Tensor) -> Tensor:
            of_window, of_sinks = (call.score(form, k[..., :-1]) for form in q.chunk(2, dim=-1))
            return torch.where(k[..., -1:].mT > 0, of_sinks, of_window)

        slots = near.sight.query_positions
        return replace(
            call,
            q=torch.cat([call.q, near.q], dim=-1),
            keys=torch.cat([call.k, is_sink.expand(*call.k.shape[:3], 1)], dim=-1),
            score=Pairs(score),
            terms=tuple(_FromSlots(term, slots, self.pinned()) for term in call.terms),
        )

    @staticmethod
    def _others(call: Call) -> list[Pattern]:
        return [pattern for pattern in call.sight.patterns if not isinstance(pattern, StreamingLLM)]


@dataclass(frozen=True)
class _Within(Pattern):
    """The keys in [first, last) that are among the query's latest `window`."""

    name = StreamingLLM.name
    first: int
    last: int
    window: int

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        ((first, last),) = self.reach(query)
        return (first <= key) & (key < last)

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [((query - self.window + 1).clamp(min=self.first), (query + 1).clamp(max=self.last))]


@dataclass(frozen=True)
class _FromSlots:
    """A term that sees the sinks from the queries' slots."""

    term: Term
    slots: Tensor
    sinks: int

    def __call__(self, tile: Tile) -> Tensor:
        of_sinks = self.term(replace(tile, query_positions=self.slots))
        return torch.where(tile.key < self.sinks, of_sinks, self.term(tile))


def _surely_at_most(positions: Tensor, last: int) -> bool:
    top = None if torch.compiler.is_compiling() else highest(positions)
    return top is not None and top <= last
