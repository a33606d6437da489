"""Sentence pairs, as text and as tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from regard.data.mapped import Array, Spool, joined, spans
from regard.data.ragged import Ragged, Texts, in_lists

Example = tuple[list[int], list[int]]  # The source's tokens and the target's.


@dataclass(frozen=True, slots=True)
class Pair:
    source: str
    target: str
    # The true (source word, target word) links, counted from 0 over `str.split()`, if known.
    links: tuple[tuple[int, int], ...] | None = None


@dataclass(frozen=True)
class Corpus:
    """The pairs that were read, and how many were left out for each reason."""

    name: str
    pairs: Sequence[Pair]
    dropped: dict[str, int] = field(default_factory=dict)
    generated: bool = False
    languages: tuple[str, ...] = ()  # Of the source and the target, if names in the files tell.


class Pairs(Ragged[Pair]):
    sides = 2

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        texts = Texts.of(chain.from_iterable(pairs))
        return cls(texts.values, texts.bounds)

    def _item(self, *bounds: int) -> Pair:
        (first, middle, last), data = bounds, self.values.data
        return Pair(str(data[first:middle], "utf-8"), str(data[middle:last], "utf-8"))


class Examples(Ragged[Example]):
    sides = 2

    @classmethod
    def of(cls, examples: Iterable[Example], dtype: DTypeLike = np.int32) -> Self:
        tokens, bounds, count = Spool(), Spool([np.zeros(1, np.int64)]), 0
        for rows in in_lists(chain.from_iterable(examples)):
            ends = count + np.cumsum(list(map(len, rows)), dtype=np.int64)
            tokens.write(np.fromiter(chain.from_iterable(rows), dtype))
            bounds.write(ends)
            count = int(ends[-1])
        return cls(tokens.array(dtype), bounds.array(np.int64))

    def _item(self, *bounds: int) -> Example:
        first, middle, last = bounds
        return self.values[first:middle].tolist(), self.values[middle:last].tolist()

    def lengths(self) -> Array:
        """[example, side], with the token that ends each side."""
        firsts, lasts = self.bounds[:-1], self.bounds[1:]
        each = (lasts[span] - firsts[span] + 1 for span in spans(len(firsts)))
        return joined(each, np.int32).reshape(-1, 2)
