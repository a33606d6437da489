"""Labelled texts as tokens, in batches."""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor

from regard.data.batches import padded
from regard.data.published import PublishedVocabulary
from regard.data.split import source_hash
from regard.data.vocabulary import Vocabulary
from regard.tasks.supervised.examples import Batch, Examples

_TOKENS_AT_ONCE = 8192


def tokens_of(
    texts: Sequence[str], vocabulary: Vocabulary, longest: int | None
) -> tuple[list[list[int]], list[int]]:
    """What a model is fed for each text, and the indices of those that were cut to `longest`."""
    is_framed = isinstance(vocabulary, PublishedVocabulary)
    if isinstance(vocabulary, PublishedVocabulary):
        rows = [vocabulary.framed(text).ids for text in texts]
    else:
        rows = vocabulary.encode(texts)
    long = [index for index, row in enumerate(rows) if longest and len(row) > longest]
    for index in long:
        assert longest
        rows[index] = rows[index][: longest - is_framed] + rows[index][-1:] * is_framed
    return rows, long


@final
class Texts(Examples):
    def __init__(
        self,
        texts: Sequence[str],
        targets: Sequence[int],
        vocabulary: Vocabulary,
        longest: int | None,
    ) -> None:
        self.texts, self.targets, self._pad = texts, torch.tensor(targets), vocabulary.pad
        self.rows, self.cut = tokens_of(texts, vocabulary, longest)
        self._lengths = torch.tensor([len(row) for row in self.rows], dtype=torch.long)
        self.at_once = max(_TOKENS_AT_ONCE // max(map(len, self.rows), default=1), 1)

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, indices: Tensor, training: bool = False) -> Batch:
        rows = [self.rows[index] for index in indices.tolist()]
        return Batch(padded(rows, self._pad), self.targets[indices])

    def hashes(self) -> list[int]:
        return [source_hash(text) for text in self.texts]

    def lengths(self) -> Tensor:
        return self._lengths
