"""What a model keeps between the steps of decoding."""

from dataclasses import dataclass, field

from torch import Tensor

from regard.cache.beams import BeamCache
from regard.cache.growing import GrowingCache
from regard.core.memory import Cache
from regard.models.copies import Copies


@dataclass
class State:
    """What a decoder carries from step to step, with a row for each hypothesis."""

    caches: dict[str, Cache] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    # The encoder's output and its mask, until the first step has put them in the caches.
    context: Tensor | None = None
    context_mask: Tensor | None = None
    seen: int = 0
    copies: Copies | None = None  # With `pointer`: what the tokens that were last fed point at.

    def advance(self, tokens: int) -> None:
        self.context = self.context_mask = None
        self.seen += tokens

    def expect_reorders(self) -> None:
        """For a beam search without gradients, before its first step."""
        for name, cache in self.caches.items():
            if type(cache) is GrowingCache and not cache.length:
                self.caches[name] = BeamCache()

    def reorder(self, rows: Tensor) -> None:
        for cache in self.caches.values():
            cache.reorder(rows)
        self.tensors, self.copies = {name: x[rows] for name, x in self.tensors.items()}, None
        if self.context is not None and self.context_mask is not None:
            self.context, self.context_mask = self.context[rows], self.context_mask[rows]

    @property
    def nbytes(self) -> int:
        held: list[Tensor | Cache] = [*self.tensors.values(), *self.caches.values()]
        return sum(each.nbytes for each in held)
