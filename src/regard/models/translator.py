"""What every encoder-decoder offers to training and to search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from regard.core.memory import Cache
from regard.layers.embedding import Embedding


@dataclass
class State:
    """What a decoder carries from step to step, with a row for each hypothesis."""

    caches: dict[str, Cache] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    # The encoder's output and its mask, until the first step has put them in the caches.
    context: Tensor | None = None
    context_mask: Tensor | None = None
    seen: int = 0

    def advance(self, tokens: int) -> None:
        self.context = self.context_mask = None
        self.seen += tokens

    def reorder(self, rows: Tensor) -> None:
        for cache in self.caches.values():
            cache.reorder(rows)
        self.tensors = {name: x[rows] for name, x in self.tensors.items()}
        if self.context is not None and self.context_mask is not None:
            self.context, self.context_mask = self.context[rows], self.context_mask[rows]

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in self.tensors.values()) + sum(
            cache.nbytes for cache in self.caches.values()
        )


class Translator(nn.Module, ABC):
    """One table embeds both languages and scores the output: Press and Wolf (2017)."""

    def __init__(self, vocabulary: int, dim: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(vocabulary, dim) * dim**-0.5)

    @abstractmethod
    def encode(self, source: Tensor, mask: Tensor) -> State:
        """Reads [batch, time] tokens, padded on the right. `mask` is True for the real ones."""

    @abstractmethod
    def decode(self, tokens: Tensor, state: State) -> Tensor:
        """Feeds any number of target tokens, and gives the features that predict each next one."""

    @property
    @abstractmethod
    def aligner(self) -> str | None:
        """The name of the cross-attention layer that best shows alignments, if there is one."""

    @property
    def longest(self) -> int | None:
        """The most tokens that a sentence may have, if the position scheme sets a limit."""
        limits = [m.limit for m in self.modules() if isinstance(m, Embedding) and m.limit]
        return min(limits, default=None)

    def logits(self, features: Tensor) -> Tensor:
        return nn.functional.linear(features, self.table)

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        return self.decode(target, self.encode(source, mask))
