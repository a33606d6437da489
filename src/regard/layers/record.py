"""Recording the weights that a model's layers apply."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from regard.core.memory import Cache, SelfCache
from regard.core.stages import Mixed
from regard.layers.attention import Attention


@contextmanager
def record(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Yields {module name: weights, [batch, head, query, key]}, filled as the layers run.

    A layer's map is that of its last call. Calls that continue one cache add rows to one map,
    as long as the cache has neither dropped keys nor been reordered.
    """
    maps: dict[str, Tensor] = {}
    listening = [
        (layer, _Recorder(name, maps))
        for name, layer in model.named_modules()
        if isinstance(layer, Attention)
    ]
    for layer, recorder in listening:
        layer.observers.append(recorder)
    try:
        yield maps
    finally:
        for layer, recorder in listening:
            layer.observers.remove(recorder)


class _Recorder:
    def __init__(self, name: str, maps: dict[str, Tensor]) -> None:
        self.name, self.maps = name, maps
        self.cache: Cache | None = None
        self.reorders = 0

    @torch.no_grad()
    def __call__(self, mixed: Mixed, cache: Cache | None) -> None:
        weights, earlier = mixed.weights(), self.maps.get(self.name)
        continues = cache is not None and cache is self.cache and cache.reorders == self.reorders
        added = weights.shape[2] if isinstance(cache, SelfCache) else 0
        if continues and earlier is not None and earlier.shape[3] + added == weights.shape[3]:
            weights = torch.cat([nn.functional.pad(earlier, (0, added)), weights], dim=2)
        self.maps[self.name] = weights
        self.cache, self.reorders = cache, cache.reorders if cache else 0
