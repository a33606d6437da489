"""A mechanism in one role, with random weights and inputs."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn

from regard.catalog.mechanism import Mechanism
from regard.domain.grid import grid_patterns
from regard.studies.specimens.stack import Stack, StackCache

BATCH, LEFT_PADDING, HOLE = 3, 9, slice(20, 23)
M = TypeVar("M", bound=nn.Module)


def randomise(module: M, dim: int) -> M:
    """Zeros and identities hide mistakes."""
    for parameter in module.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=dim**-0.5)
    return module.eval()


def real_tokens(time: int) -> Tensor:
    """A row padded on the left, one with a hole and padding on the right, and a whole one."""
    real = torch.ones(BATCH, time, dtype=torch.bool)
    real[0, :LEFT_PADDING] = real[1, HOLE] = real[1, -11:] = False
    return real


class Trial:
    """The keys come from `source`, which in self-attention is x itself."""

    def __init__(self, mechanism: Mechanism, role: str, dim: int, heads: int, time: int) -> None:
        self.role, self.time = role, time
        self.causal, self.cross = role == "causal", role == "cross"
        self.prefix, self.storage = mechanism.prefix, mechanism.lossy
        self.exact_for = self.storage.exact_for() if self.storage else None

        self.stack = randomise(Stack(mechanism, role, dim, heads, dropout=0.25), dim)
        # Larger inputs would give an unscaled score's whole weight to the query's own token.
        self.x = torch.randn(BATCH, time, dim) * dim**-0.25
        self.source = torch.randn(BATCH, time + 7, dim) * dim**-0.25 if self.cross else self.x
        self.real = real_tokens(self.source.shape[1])
        starts = torch.tensor([5, 6, time - 20])
        self.segments = torch.bucketize(torch.arange(time), starts).repeat(BATCH, 1)

    def __call__(self, x: Tensor, source: Tensor, **options: Any) -> Tensor:
        return self.stack(x, source if self.cross else None, **options)

    def with_room(self, padded: bool = False, packed: bool = False) -> Self:
        """The trial whose `real` and `segments` suit a call with those that are named."""
        return self

    def nudged(self) -> Self:
        other = copy.copy(self)
        other.x, source = (x * (1 + 0.01 * torch.randn_like(x)) for x in (self.x, self.source))
        other.source = source if self.cross else other.x
        return other

    def first(self, tokens: int) -> Self:
        """The trial with no more than this many keys."""
        other = copy.copy(self)
        other.source, other.real = self.source[:, :tokens], self.real[:, :tokens]
        other.x = self.x if self.cross else other.source
        other.time = other.x.shape[1]
        return other

    def rows(self, rows: list[int]) -> Self:
        other = copy.copy(self)
        other.x, other.source, other.real = self.x[rows], self.source[rows], self.real[rows]
        return other

    def meant(self, out: Tensor, padded: bool) -> Tensor:
        """Zeros for the outputs at padding, which mean nothing."""
        return out.where(self.real[..., None], 0) if padded and not self.cross else out

    def splits(self) -> dict[str, list[int]]:
        """Ways to feed x to a cache. A prefix goes in whole, wherever the padding has put it."""
        least = self.prefix + LEFT_PADDING + HOLE.stop - HOLE.start if self.prefix else 1
        cuts = {"steps": range(self.time), "chunks": [7, 8, self.time - 12]}
        edges = {
            name: [0, *sorted({cut for cut in at if least <= cut < self.time}), self.time]
            for name, at in cuts.items()
        }
        return {name: torch.tensor(at).diff().tolist() for name, at in edges.items()}

    def decode(self, sizes: Sequence[int], padded: bool, cache: StackCache | None = None) -> Tensor:
        cache = cache or self.stack.new_cache()
        masks: Sequence[Tensor | None] = [self.real if padded else None] * len(sizes)
        if padded and not self.cross:
            masks = self.real.split(list(sizes), dim=1)
        pieces = zip(self.x.split(list(sizes), dim=1), masks, strict=True)
        outs = [self(x, self.source, key_mask=mask, cache=cache) for x, mask in pieces]
        return self.meant(torch.cat(outs, dim=1), padded)


class GridTrial(Trial):
    """Each sequence must fill a grid, so padding and packing get longer rows."""

    def __init__(self, mechanism: Mechanism, role: str, dim: int, heads: int, time: int) -> None:
        super().__init__(mechanism, role, dim, heads, time)
        # Without a grid of its own, the pattern also takes a smaller square.
        fixed = any(part.grid for part in grid_patterns(mechanism.spec))
        self.shorter = time if fixed else (math.isqrt(time) - 2) ** 2

    def with_room(self, padded: bool = False, packed: bool = False) -> Self:
        first = self._real(self.time, self.shorter, padded)
        pieces = [first, self._real(self.shorter, self.shorter, padded)][: 1 + packed]
        other = copy.copy(self)
        other.real = torch.cat(pieces, dim=1)
        other.time = other.real.shape[1]
        other.segments = (torch.arange(other.time) >= first.shape[1]).long().repeat(BATCH, 1)
        other.x = other.source = self.x.std() * torch.randn(BATCH, other.time, self.x.shape[2])
        return other

    @staticmethod
    def _real(length: int, shorter: int, padded: bool) -> Tensor:
        """Rows padded on the left, with a hole and on the right, and on the right."""
        at = torch.arange(length + LEFT_PADDING * padded)
        if not padded:
            return (at >= 0).repeat(BATCH, 1)
        hole = (at >= shorter // 2) & (at < shorter // 2 + 3)
        return torch.stack([at >= LEFT_PADDING, (at < shorter + 3) & ~hole, at < length])
