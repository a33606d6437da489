"""The softmax family: score every pair in sight, normalise, and sum the values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from regard.backends import by_degree, dispatch, reference, tiled
from regard.cache.growing import GrowingCache
from regard.cache.rolling import RollingCache
from regard.core.call import Call
from regard.core.heads import Heads, Projections, Storage
from regard.core.memory import SelfCache
from regard.core.parts import Pattern, Widths
from regard.core.scores import Scoring
from regard.core.stages import Mixed, Order, Scene, Site, Stage, Staged, WholeLayer
from regard.errors import RegardError


@dataclass(frozen=True)
class Pairwise:
    score: Scoring
    patterns: tuple[Pattern, ...] = ()
    staged: tuple[Staged, ...] = ()  # Outermost first.
    storage: Storage | None = None

    rotates: ClassVar[bool] = False  # The layer rotates queries and keys before it caches them.

    def project(self, heads: Heads, widths: Widths) -> Projections:
        if isinstance(self.score, WholeLayer):
            return self.score.project(heads, widths)
        return heads.build(widths)

    def stages(self, site: Site, projections: Projections) -> dict[str, Stage]:
        score = self.score
        own = {score.name: score.stage(site)} if isinstance(score, WholeLayer) else {}
        return own | {part.name: part.build(site) for part in self.staged}

    def check_options(
        self, mask: Tensor | None = None, bias: Tensor | None = None, dropout: float = 0.0
    ) -> None:
        """A matrix of scores can take them all."""

    def check_edges(self) -> None:
        for part in self.staged:
            if Order.SELECT <= part.order < Order.PIECES:
                raise RegardError(
                    f"{part.name} takes no edges: it decides by a rule of its own which keys a "
                    f"query reads, and how. Leave out edges=, or {part.name}."
                )

    def new_cache(self) -> SelfCache:
        """A cache for causal use, as small as the patterns allow."""
        bounds = [(h, p.pinned()) for p in self.patterns if (h := p.horizon()) is not None]
        if any(part.reads_every_key for part in self.staged):
            bounds = []
        horizon, pinned = min(bounds, key=sum, default=(None, 0))
        if self.storage is not None:
            return self.storage.new_cache(horizon, pinned)
        return GrowingCache() if horizon is None else RollingCache(horizon, pinned)


def mix(stages: Sequence[Stage], scene: Scene, call: Call) -> Mixed:
    """Passes the call down through the stages to a backend."""
    if stages:
        return stages[0].mix(call, scene, partial(mix, stages[1:], scene))
    return answer(call)


def answer(call: Call) -> Mixed:
    """A backend's result, with the means to find its weights."""
    out, lse = dispatch.run(call)
    on_edges = partial(by_degree.weights, call) if by_degree.takes(call) else None
    return Mixed(out, partial(_weights, call), partial(reference.gather, call), lse, on_edges)


def _weights(call: Call) -> Tensor:
    """By blocks of queries, since an additive score takes a vector for each pair."""
    if tiled.declines(call):
        return reference.weights(call)
    rows = tiled.each_tile(call, lambda tile: reference.weights(call, call.tile(tile.queries)))
    return torch.cat(rows, dim=2)
