"""Shuffled batches of examples, and the loss of their labels or forecasts."""

import math
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from regard.core.host import device_of, moved
from regard.core.losses import extra_losses
from regard.tasks.supervised.examples import Batch, Dataset
from regard.tasks.supervised.terms import Terms
from regard.training.loss import Loss
from regard.training.rows import Rows

_POOL = 16  # Batches whose examples are sorted by length together.


class Objective:
    """Each pass over the examples has an order of its own, which depends only on the seed."""

    def __init__(self, dataset: Dataset, terms: Terms) -> None:
        self.dataset, self.terms = dataset, terms
        self._batches = math.ceil(len(dataset.train) / terms.batch_size)
        self._drawn: tuple[tuple[int, int], list[Tensor]] | None = None

    def batch(self, step: int, seed: int) -> Batch:
        epoch, index = divmod(step, self._batches)
        if self._drawn is None or self._drawn[0] != (seed, epoch):
            self._drawn = (seed, epoch), self._draw(seed, epoch)
        return self.dataset.train.batch(self._drawn[1][index], training=True)

    def rows(self, step: int, seed: int) -> Rows:
        """The whole batch is made first, so that its padding and augmentation stay the same."""
        whole = self.batch(step, seed)
        return Rows(len(whole.targets), whole.piece)

    def median_batch(self) -> Batch:
        train = self.dataset.train
        batches, lengths = self._draw(0, 0), train.lengths()
        if lengths is not None:
            batches.sort(key=lambda batch: int(lengths[batch].max()))
        return train.batch(batches[len(batches) // 2])

    def validation(self) -> Iterator[Batch]:
        return self.dataset.valid.in_order()

    def loss(self, model: nn.Module, batch: Batch) -> Loss:
        with extra_losses() if model.training else nullcontext() as extras:
            outputs = model(*batch.inputs_on(device_of(model))).float()
        loss = self.compare(outputs, batch.targets, batch.whole)
        if extras is None or (extra := extras.total()) is None:
            return loss
        weight: float = loss.count
        if batch.whole is not None:  # Every example weighs alike here, whatever is known of it.
            weight = self.count_of(batch.whole) * len(batch.targets) / len(batch.whole)
        return Loss(loss.objective + extra.mean() * weight, loss.plain, loss.count)

    def count_of(self, targets: Tensor) -> int:
        return int(targets.isnan().logical_not().sum())

    def compare(self, outputs: Tensor, targets: Tensor, whole: Tensor | None = None) -> Loss:
        """Cross-entropy for classes, and the squared error of the numbers that are known."""
        count, targets = self.count_of(targets), moved(targets, outputs.device)
        if targets.is_floating_point():
            squares = (outputs - targets.nan_to_num()).where(~targets.isnan(), 0).square().sum()
            return Loss(squares, squares.detach(), count)
        log_p, smoothing = outputs.log_softmax(1), self.terms.label_smoothing
        nats = nn.functional.nll_loss(log_p, targets, reduction="sum")
        return Loss(nats.lerp(-log_p.mean(1).sum(), smoothing), nats.detach(), count)

    def _draw(self, seed: int, epoch: int) -> list[Tensor]:
        """Batches that differ in size by one example at most."""
        random, train = np.random.default_rng([seed, 0, epoch]), self.dataset.train
        order, lengths = torch.from_numpy(random.permutation(len(train))), train.lengths()
        if lengths is not None:
            pools = order.split(_POOL * self.terms.batch_size)
            order = torch.cat([pool[lengths[pool].argsort(stable=True)] for pool in pools])
        batches = order.tensor_split(self._batches)
        return [batches[index] for index in random.permutation(self._batches)]
