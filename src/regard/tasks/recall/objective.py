"""Fresh examples for every step, and their loss at the queries."""

from collections.abc import Iterator
from contextlib import nullcontext

from regard.core.losses import extra_losses
from regard.data.recall import BLANK, Examples, RecallCorpus
from regard.models.language_model import LanguageModel
from regard.tasks.language.objective import rows_at_once
from regard.training.loss import Loss, vocabulary_loss


class RecallObjective:
    """The steps take the numbers of pairs in turn. The easy steps let them in from the fewest."""

    def __init__(self, corpus: RecallCorpus, batch_size: int, easy_steps: int) -> None:
        self.corpus, self.batch_size, self.easy_steps = corpus, batch_size, easy_steps
        self._valid = corpus.held_out("valid")

    def batch(self, step: int, seed: int) -> Examples:
        pairs = self.corpus.pairs
        if step < self.easy_steps:
            pairs = pairs[: 1 + (len(pairs) - 1) * step // self.easy_steps]
        return self._draw(pairs[step % len(pairs)], step, seed)

    def median_batch(self) -> Examples:
        return self._draw(self.corpus.pairs[len(self.corpus.pairs) // 2], 0, 0)

    def validation(self) -> Iterator[Examples]:
        for examples in self._valid:
            yield from examples.split(rows_at_once(examples.tokens.shape[1]))

    def loss(self, model: LanguageModel, batch: Examples) -> Loss:
        with extra_losses() if model.training else nullcontext() as extras:
            features = model(batch.tokens)
        asked = batch.targets != BLANK
        loss = vocabulary_loss(features[asked], model.table, batch.targets[asked], 0.0)
        if extras is None or (extra := extras.total()) is None:
            return loss
        return Loss(loss.objective + extra[asked].sum(), loss.plain, loss.count)

    def _draw(self, pairs: int, step: int, seed: int) -> Examples:
        rows = max(self.batch_size // self.corpus.length_of(pairs), 1)
        return self.corpus.training(pairs, rows, step, seed)
