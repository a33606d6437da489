"""What every encoder-decoder offers to training and to search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from torch import Tensor

from regard.cache.beams import BeamCache
from regard.cache.growing import GrowingCache
from regard.core.memory import Cache
from regard.layers.embedding import Embedding
from regard.models.copies import Copies
from regard.models.tables import Tables
from regard.scoring.location_based import Locations
from regard.subquadratic.linformer import TimeProjections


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
        return sum(x.nbytes for x in self.tensors.values()) + sum(
            cache.nbytes for cache in self.caches.values()
        )


class Translator(Tables, ABC):
    """One table embeds both languages."""

    @abstractmethod
    def encode(self, source: Tensor, mask: Tensor) -> State:
        """Reads [batch, time] tokens, padded on the right. `mask` is True for the real ones."""

    def read(self, source: Tensor, mask: Tensor) -> State:
        """As `encode`, for a target that is fed whole: the state need serve only one `decode`."""
        return self.encode(source, mask)

    @abstractmethod
    def decode(self, tokens: Tensor, state: State) -> Tensor:
        """Feeds any number of target tokens, and gives the features that predict each next one."""

    @property
    @abstractmethod
    def aligner(self) -> str | None:
        """The name of the cross-attention layer that best shows alignments, if there is one."""

    @property
    def input_aligner(self) -> str | None:
        """A layer that looks at the source of the token just fed, and aligns better, if known."""
        return None

    @property
    def longest(self) -> int | None:
        """The most tokens that a sentence may have, if a table of positions sets a limit."""
        kinds = Embedding | Locations | TimeProjections
        tables = [m for m in self.modules() if isinstance(m, kinds)]
        return min((table.limit for table in tables if table.limit), default=None)

    def predict(self, tokens: Tensor, state: State) -> Tensor:
        """Feeds target tokens, and gives the logits of each next one, copying included."""
        logits = self.logits(self.decode(tokens, state))
        return logits if state.copies is None else state.copies.mixed_with(logits)

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        return self.decode(target, self.read(source, mask))
