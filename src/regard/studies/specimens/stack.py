"""The least model that shows all of a mechanism, for checking and measuring it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from regard.catalog.mechanism import Mechanism
from regard.core.memory import Cache, Shared
from regard.core.parts import Spec
from regard.layers.attention import Attention
from regard.mixers.pairwise import Pairwise
from regard.position.counting import count_positions


@dataclass
class StackCache:
    layers: list[Cache]
    seen: Tensor | int = 0  # The real tokens so far: [batch, 1] once there was padding.

    def reorder(self, rows: Sequence[int]) -> None:
        for cache in self.layers:
            cache.reorder(rows)
        if isinstance(self.seen, Tensor):
            self.seen = self.seen[list(rows)]


class Stack(nn.Module):
    """One layer in one role, or as many as share their keys or take turns.

    Any position embedding comes first. `dropout` goes to the layers that have weights to drop.
    """

    def __init__(
        self, mechanism: Mechanism, role: str, dim: int, heads: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        embedded = mechanism.embedded
        self.position = embedded.build(dim) if embedded else None
        spec = Spec(tuple(part for part in mechanism.spec.parts if part is not embedded))
        self.layers: list[Attention] = []
        while (depth := len(self.layers)) < mechanism.period or mechanism.borrows(depth):
            rate = dropout if isinstance(mechanism.at(depth).mixer, Pairwise) else 0.0
            layer = Attention(spec, dim, heads, causal=role == "causal", dropout=rate, depth=depth)
            self.layers.append(layer)
            self.add_module(f"layer{depth}", layer)

    def new_cache(self) -> StackCache:
        return StackCache([layer.new_cache() for layer in self.layers])

    def forward(
        self,
        x: Tensor,
        context: Tensor | None = None,
        cache: StackCache | None = None,
        **options: Any,
    ) -> Tensor:
        """`options` are those of `Attention`. Segments must be numbered upwards."""
        key_mask = options.get("key_mask")
        if context is not None:
            context, key_mask = self._placed(context, key_mask, None, 0), None
        x = self._placed(x, key_mask, options.get("segments"), cache.seen if cache else 0)
        if cache:
            cache.seen = cache.seen + (x.shape[1] if key_mask is None else key_mask.sum(1, True))
        shared = Shared()
        for depth, layer in enumerate(self.layers):
            own = cache.layers[depth] if cache else None
            out = layer(x, context, cache=own, shared=shared, **options)
            x = x + out if out.shape == x.shape else x  # A graph layer may have another width.
        return out

    def _placed(
        self, x: Tensor, key_mask: Tensor | None, segments: Tensor | None, seen: Tensor | int
    ) -> Tensor:
        if self.position is None:
            return x
        return x + self.position(count_positions(x, key_mask, segments, seen)).to(x.dtype)
