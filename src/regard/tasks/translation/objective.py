"""Batches of sentence pairs, and their loss."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from regard.core.host import moved
from regard.core.losses import extra_losses
from regard.data.batches import Batches, Indices, padded
from regard.data.corpus import Example, Examples
from regard.data.vocabulary import Vocabulary
from regard.models.translation.translator import Translator
from regard.training.loss import Loss, rows_of, vocabulary_loss
from regard.training.rows import Rows


@dataclass(frozen=True)
class Batch:
    source: Tensor  # Each row ends with the end token, then padding.
    source_mask: Tensor
    target: Tensor  # Each row starts with the start token too.
    target_mask: Tensor


def collate(examples: Iterable[Example], vocabulary: Vocabulary) -> Batch:
    sources, targets = zip(*examples, strict=True)
    pad, start, end = vocabulary.pad, vocabulary.start, vocabulary.end
    return Batch(
        *padded([[*source, end] for source in sources], pad),
        *padded([[start, *target, end] for target in targets], pad),
    )


class TranslationObjective:
    def __init__(
        self,
        train: Sequence[Example],
        valid: Sequence[Example],
        batch_size: int,
        easy_steps: int,
        label_smoothing: float,
        vocabulary: Vocabulary,
    ) -> None:
        self.train, self.valid, self.vocabulary = train, valid, vocabulary
        self.easy_steps, self.label_smoothing = easy_steps, label_smoothing
        self._train_batches = Batches(_lengths(train), batch_size)
        self._valid_batches = Batches(_lengths(valid), batch_size).by_length() if valid else []

    def batch(self, step: int, seed: int) -> Batch:
        return self._collate(self.train, self._train_batches.at(step, seed, self.easy_steps))

    def rows(self, step: int, seed: int) -> Rows:
        indices = self._train_batches.at(step, seed, self.easy_steps)
        return Rows(len(indices), lambda rows: self._collate(self.train, indices[rows]))

    def median_batch(self) -> Batch:
        batches = self._train_batches.by_length()
        return self._collate(self.train, batches[len(batches) // 2])

    def validation(self) -> Iterator[Batch]:
        return (self._collate(self.valid, batch) for batch in self._valid_batches)

    def _collate(self, examples: Sequence[Example], indices: Iterable[int]) -> Batch:
        return collate((examples[i] for i in indices), self.vocabulary)

    def loss(self, model: Translator, batch: Batch) -> Loss:
        """The mechanisms' own losses are minimised too, but are no part of the likelihood."""
        real = batch.target_mask[:, 1:]
        given = batch.source, batch.source_mask, batch.target[:, :-1], batch.target[:, 1:][real]
        source, mask, fed, labels = (moved(x, model.table.device) for x in given)
        rows = rows_of(real, model.table.device)
        state = model.read(source, mask)
        with extra_losses() as extra:
            features = model.decode(fed, state)
        features = features.flatten(0, 1).index_select(0, rows)
        if state.copies is None:
            loss = vocabulary_loss(features, model.readout, labels, self.label_smoothing)
        else:
            log_probs = state.copies.at(rows).mixed_with(model.logits(features))
            loss = _smoothed(log_probs, labels, self.label_smoothing)
        if (more := extra.total()) is None:
            return loss
        more = more.flatten()[rows].sum(dtype=loss.objective.dtype)
        return replace(loss, objective=loss.objective + more)


def _smoothed(log_probs: Tensor, labels: Tensor, smoothing: float) -> Loss:
    """What `vocabulary_loss` gives, for any distribution over the words."""
    plain = -log_probs.gather(1, labels[:, None]).sum()
    objective = (1 - smoothing) * plain - smoothing * log_probs.mean(1).sum()
    return Loss(objective, plain.detach(), len(labels))


def _lengths(examples: Sequence[Example]) -> Indices:
    return (examples if isinstance(examples, Examples) else Examples.of(examples)).lengths()
