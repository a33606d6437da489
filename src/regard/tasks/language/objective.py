"""Windows of running text, and their loss."""

from collections.abc import Iterator
from contextlib import nullcontext

import torch
from torch import Tensor

from regard.core.host import moved
from regard.core.losses import extra_losses
from regard.data.stream import Stream, Windows
from regard.models.language.model import LanguageModel
from regard.position.counting import count_positions
from regard.training.loss import Loss, rows_of, vocabulary_loss
from regard.training.rows import Rows

_TOKENS_AT_ONCE, _LOGITS_AT_ONCE = 2048, 2**24


def rows_at_once(length: int) -> int:
    """How many windows to read together when nothing is learned from them."""
    return max(_TOKENS_AT_ONCE // length, 1)


def positions(batch: Windows) -> Tensor:
    """How many tokens of its window and document precede each input, [window, time]."""
    return count_positions(batch.inputs, None, batch.segments).expand_as(batch.inputs)


def scored(model: LanguageModel, batch: Windows) -> Tensor:
    """True for the predictions that count: a token inside a prefix can be seen, not predicted."""
    counted = positions(batch) + 1 >= model.prefix
    return counted if batch.real is None else counted & batch.real


class LanguageObjective:
    def __init__(self, train: Stream, valid: Stream, context: int, batch_size: int) -> None:
        self.train, self.valid, self.context, self.batch_size = train, valid, context, batch_size

    def batch(self, step: int, seed: int) -> Windows:
        return self.train.at(step, seed, self.context, self.batch_size)

    def rows(self, step: int, seed: int) -> Rows:
        size = self.batch_size
        return Rows(size, lambda rows: self.train.at(step, seed, self.context, size, rows))

    def median_batch(self) -> Windows:
        return self.batch(0, 0)

    def validation(self) -> Iterator[Windows]:
        return self.valid.in_order(self.context, rows_at_once(self.context))

    def loss(self, model: LanguageModel, batch: Windows) -> Loss:
        counted, device = scored(model, batch), model.table.device
        rows, targets = rows_of(counted, device), moved(batch.targets[counted], device)
        with extra_losses() if model.training else nullcontext() as extras:
            features = model(moved(batch.inputs, device), None, batch.segments)
        features = features.flatten(0, 1).index_select(0, rows)
        loss = vocabulary_loss(features, model.readout, targets, 0.0)
        if extras is None:
            return loss
        extra = extras.total()
        objective = (
            loss.objective if extra is None else loss.objective + extra.flatten()[rows].sum()
        )
        return Loss(objective, loss.plain, loss.count)


@torch.no_grad()
def token_losses(model: LanguageModel, batch: Windows) -> Tensor:
    """The loss of each prediction in nats, [window, time]; NaN for one that does not count."""
    features = _windows_in_use(model, batch).flatten(0, 1)
    targets = moved(batch.targets.flatten(), features.device)
    rows = max(_LOGITS_AT_ONCE // len(model.table), 1)
    losses = [
        -model.logits(x).float().log_softmax(1).gather(1, y[:, None])
        for x, y in zip(features.split(rows), targets.split(rows), strict=True)
    ]
    return torch.cat(losses).cpu().view(batch.targets.shape).where(scored(model, batch), torch.nan)


def in_use(model: LanguageModel, tokens: Tensor) -> Tensor:
    """The features that generation would see: one pass would hide what a lossy cache costs."""
    tokens = moved(tokens, model.table.device)
    if not model.lossy:
        return model(tokens)
    past, first = model.new_past(), max(model.prefix, 1)
    steps = tokens.tensor_split(list(range(first, tokens.shape[1])), dim=1)
    return torch.cat([model(step, past=past) for step in steps], dim=1)


def _windows_in_use(model: LanguageModel, batch: Windows) -> Tensor:
    if not model.lossy:
        return model(moved(batch.inputs, model.table.device), None, batch.segments)
    # A cache holds one document, so each gets a row, which padding fills after its end.
    columns = positions(batch)
    rows = (columns == 0).flatten().cumsum(0).view_as(columns) - 1
    apart = batch.inputs.new_zeros(int(rows.max()) + 1, int(columns.max()) + 1)
    apart[rows, columns] = batch.inputs
    return in_use(model, apart)[rows, columns]
