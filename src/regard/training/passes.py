"""The passes of a model that make up one step or one validation, on this rank and the others."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from regard.core.host import device_of
from regard.layers.recompute import Repeated
from regard.training.loss import Loss
from regard.training.precision import products_in
from regard.training.ranks import ALONE, Ranks
from regard.training.recipe import Recipe
from regard.training.rows import Rows
from regard.training.shards import local

LossOf = Callable[[Any, Any], Loss]  # From a model and a batch.


class Objective(Protocol):
    """What a task gives the trainer."""

    def batch(self, step: int, seed: int) -> Any:
        """The training batch for a step. It depends on nothing else."""

    def rows(self, step: int, seed: int) -> Rows:
        """The same batch, to be taken in pieces."""

    def validation(self) -> Iterable[Any]: ...

    def loss(self, model: Any, batch: Any) -> Loss: ...


@dataclass(frozen=True)
class Spread:
    """How a step's work is laid out. It leaves the gradient as it is, so no run records it."""

    ranks: Ranks = ALONE
    shard: bool = False
    accumulate: int = 1
    recompute: bool = False

    @property
    def divides(self) -> bool:
        """Whether a batch is taken in pieces."""
        return self.ranks.size > 1 or self.accumulate > 1

    @property
    def shards(self) -> int:
        """How many ranks share one copy of the weights."""
        return self.ranks.size if self.shard else 1


PLAIN = Spread()


def seed_dropout(device: torch.device, *numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@torch.enable_grad()
def backpropagate(model: nn.Module, objective: Objective, batch: Any, recipe: Recipe) -> Loss:
    """Adds the gradient of the mean loss of a batch that is taken whole."""
    with products_in(recipe.precision, device_of(model)):
        loss = objective.loss(model, batch)
    # A batch of documents that all fit in a prefix has nothing to predict.
    loss = replace(loss, count=max(loss.count, 1))
    (loss.objective / loss.count).backward()
    return loss


class Passes:
    """As they are in a single process. `parallel.py` adds what joins the ranks' gradients."""

    def __init__(self, model: nn.Module, spread: Spread = PLAIN) -> None:
        self.model, self.spread, self.ranks = model, spread, spread.ranks
        if spread.recompute:
            for block in repeated_blocks(model):
                block._recomputes = True

    def step(self, objective: Objective, step: int, recipe: Recipe) -> Loss:
        """Leaves the gradient of the mean loss of the step's batch."""
        if self.spread.divides:
            return self.in_pieces(objective.loss, objective.rows(step, recipe.seed), step, recipe)
        return backpropagate(self.model, objective, objective.batch(step, recipe.seed), recipe)

    def in_pieces(self, loss_of: LossOf, rows: Rows, step: int, recipe: Recipe) -> Loss:
        """Leaves the gradient of the whole batch's mean loss, and gives that batch's loss.

        Only at the end is it known how many targets there were, so until then these are sums.
        """
        ranks, device = self.ranks, device_of(self.model)
        pieces = rows.cut(ranks.rank, ranks.size, self.spread.accumulate)
        sums, count = torch.zeros(2, device=device), 0
        for piece in pieces:
            # The others wait for a rank that has no rows, so it reads one that counts for nothing.
            real = piece.stop > piece.start
            batch = rows.take(piece if real else slice(0, 1))
            seed_dropout(device, recipe.seed, step, piece.start + 1)
            with self._pass(last=piece is pieces[-1]):
                with products_in(recipe.precision, device):
                    loss = self._loss(loss_of, batch)
                (loss.objective * real).backward()
            sums += torch.stack([loss.objective.detach(), loss.plain]) * real
            count += loss.count * real
        count = max(int(ranks.add_up(torch.tensor(count))), 1)
        if gradients := [local(x) for x in self._gradients()]:
            with torch.no_grad():
                torch._foreach_mul_(gradients, ranks.size / count)  # Ranks average theirs.
        objective, plain = ranks.add_up(sums)
        return Loss(objective, plain, count)

    def mean_loss(self, loss_of: LossOf, batches: Iterable[Any]) -> float | None:
        """For each target, if there is one. The ranks take the batches in turn."""
        ranks, batches, losses = self.ranks, iter(batches), []
        while dealt := list(islice(batches, ranks.size)):
            loss = self._loss(loss_of, dealt[ranks.rank % len(dealt)])
            if ranks.rank < len(dealt):  # Or else it only kept step with the others.
                losses.append(loss)
        own = [sum(float(loss.plain) for loss in losses), sum(loss.count for loss in losses)]
        total, count = ranks.add_up(torch.tensor(own, dtype=torch.float64, device="cpu")).tolist()
        return total / count if count else None

    def _pass(self, last: bool) -> AbstractContextManager[Any]:
        """Surrounds a forward and a backward pass."""
        return nullcontext()

    def _loss(self, loss_of: LossOf, batch: Any) -> Loss:
        return loss_of(self.model, batch)

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.model.parameters() if weight.grad is not None]


def repeated_blocks(model: nn.Module) -> list[Repeated]:
    return [module for module in model.modules() if isinstance(module, Repeated)]
