"""Batches of sentence pairs, and their loss."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from regard.data.batches import Batches, pad
from regard.data.vocabulary import END, PAD, START
from regard.models.translator import Translator
from regard.tasks.translation.dataset import Example
from regard.training.loss import Loss, vocabulary_loss


@dataclass(frozen=True)
class Batch:
    source: Tensor  # Each row ends with the end token, then padding.
    target: Tensor  # Each row starts with the start token too.


def collate(examples: Iterable[Example]) -> Batch:
    sources, targets = zip(*examples, strict=True)
    return Batch(pad([[*s, END] for s in sources]), pad([[START, *t, END] for t in targets]))


class TranslationObjective:
    def __init__(
        self,
        train: list[Example],
        valid: list[Example],
        batch_size: int,
        easy_steps: int,
        label_smoothing: float,
    ) -> None:
        self.train, self.valid = train, valid
        self.easy_steps, self.label_smoothing = easy_steps, label_smoothing
        self._train_batches = Batches(_lengths(train), batch_size)
        self._valid_batches = Batches(_lengths(valid), batch_size).by_length() if valid else []

    def batch(self, step: int, seed: int) -> Batch:
        return collate(self.train[i] for i in self._train_batches.at(step, seed, self.easy_steps))

    def median_batch(self) -> Batch:
        batches = self._train_batches.by_length()
        return collate(self.train[i] for i in batches[len(batches) // 2])

    def validation(self) -> Iterator[Batch]:
        return (collate(self.valid[i] for i in batch) for batch in self._valid_batches)

    def loss(self, model: Translator, batch: Batch) -> Loss:
        features = model(batch.source, batch.source != PAD, batch.target[:, :-1]).flatten(0, 1)
        labels = batch.target[:, 1:].flatten()
        real = (labels != PAD).nonzero().squeeze(1)
        features = features.index_select(0, real)
        return vocabulary_loss(features, model.table, labels[real], self.label_smoothing)


def _lengths(examples: list[Example]) -> np.typing.NDArray[np.int64]:
    return np.array([(len(source) + 1, len(target) + 1) for source, target in examples])
