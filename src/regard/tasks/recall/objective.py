"""Fresh examples for every step, and their loss at the queries."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from statistics import median_low

from regard.core.host import moved
from regard.core.losses import extra_losses
from regard.data.recall import BLANK, Examples, RecallCorpus
from regard.models.language.model import LanguageModel
from regard.tasks.language.objective import rows_at_once
from regard.training.loss import Loss, rows_of, vocabulary_loss
from regard.training.rows import Rows

_FEWEST = 2  # With one pair, an answer need not depend on its query.


class RecallObjective:
    """The steps take the numbers of pairs in turn.

    Softmax attention finds the rule suddenly, and far sooner among few pairs than among many. So
    the first half of the easy steps has at most two, and the second lets in more at a steady ratio.
    """

    def __init__(self, corpus: RecallCorpus, batch_size: int, easy_steps: int) -> None:
        self.corpus, self.batch_size, self.easy_steps = corpus, batch_size, easy_steps
        self._valid = corpus.held_out("valid")

    def batch(self, step: int, seed: int) -> Examples:
        corpus = self.corpus
        pairs = corpus.pairs[step % len(corpus.pairs)]
        if step < self.easy_steps:
            risen = max(2 * step / self.easy_steps - 1, 0)
            fewer = min(pairs, round(_FEWEST * (corpus.pairs[-1] / _FEWEST) ** risen))
            length = corpus.length_of(pairs) * fewer // pairs
            corpus, pairs = replace(corpus, pairs=(fewer,), length=length), fewer
        return corpus.training(pairs, self.batch_size, step, seed)

    def rows(self, step: int, seed: int) -> Rows:
        whole = self.batch(step, seed)
        return Rows(
            len(whole.tokens),
            lambda rows: replace(whole, tokens=whole.tokens[rows], targets=whole.targets[rows]),
        )

    def median_batch(self) -> Examples:
        return self.corpus.training(median_low(self.corpus.pairs), self.batch_size, 0, 0)

    def validation(self) -> Iterator[Examples]:
        for examples in self._valid:
            yield from examples.split(rows_at_once(examples.tokens.shape[1]))

    def loss(self, model: LanguageModel, batch: Examples) -> Loss:
        asked, device = batch.targets != BLANK, model.table.device
        rows, targets = rows_of(asked, device), moved(batch.targets[asked], device)
        with extra_losses() if model.training else nullcontext() as extras:
            features = model(moved(batch.tokens, device))
        loss = vocabulary_loss(features.flatten(0, 1)[rows], model.readout, targets, 0.0)
        if extras is None or (extra := extras.total()) is None:
            return loss
        return Loss(loss.objective + extra.flatten()[rows].sum(), loss.plain, loss.count)
