"""The training loop."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from regard.backends.dispatch import watch_backends
from regard.core.host import Arriving, device_of
from regard.machine.allocator import keep_freed_memory
from regard.results import Point
from regard.training import folder, log
from regard.training.board import Board
from regard.training.checkpoint import Checkpoint, Tally
from regard.training.launch import SharedMistake
from regard.training.optimizers import optimizers
from regard.training.passes import Objective, Passes, seed_dropout
from regard.training.placement import Placement
from regard.training.recipe import Recipe
from regard.training.seal import Seal
from regard.training.shards import gathered
from regard.training.signals import HeldSignals

_SAVE_SECONDS = 120  # The most work that a kill or a full disk loses.


@dataclass(frozen=True)
class Status:
    step: int
    progress: float
    seconds: float
    tokens: int
    loss: float  # Of the last batch; on a GPU, of the last that it has finished.
    point: Point | None  # If this step was validated.


# Given a name for the work, opens a display and yields the function that updates it.
Display = Callable[[str], AbstractContextManager[Callable[[Status], None]]]


class Diverged(SharedMistake):
    """The loss or its gradient is no longer finite."""


@torch.no_grad()
def validate(model: nn.Module, objective: Objective, passes: Passes | None = None) -> float | None:
    """The mean loss for each target of the validation set, if there is one."""
    model.eval()
    return (passes or Passes(model)).mean_loss(objective.loss, objective.validation())


class Trainer:
    """Trains a model in a run folder, going on from the folder's checkpoint if it has one.

    With several ranks, each runs this loop on the same numbers, and so decides alike.
    """

    def __init__(
        self,
        model: nn.Module,
        objective: Objective,
        recipe: Recipe,
        out: Path,
        passes: Passes | None = None,
        seal: Seal | None = None,
        board: Board | None = None,
    ) -> None:
        self.model, self.objective, self.out, self._board = model, objective, out, board
        self.recipe = recipe.suited_to(model)
        self.passes = passes or Passes(model)
        self.ranks = self.passes.ranks
        keep_freed_memory()
        self.optimizers = optimizers(model, recipe)
        self.weights, self.device = list(model.parameters()), device_of(model)
        # Each step's number and count of targets, with its loss and its gradient's norm.
        self._unread: deque[tuple[int, int, Arriving]] = deque()
        self._loss: float | None = None
        self.checkpoint = Checkpoint(model, self.optimizers, self.ranks, seal or {})
        if self.ranks.first((out / folder.CHECKPOINT).exists):
            self.checkpoint.restore(out / folder.CHECKPOINT)
        self.ranks.first(lambda: board.catch_up(self.tally.curve) if board else None)

    @property
    def tally(self) -> Tally:
        return self.checkpoint.tally

    def run(self, show: Callable[[Status], None] = lambda status: None) -> Tally:
        """Leaves the chosen weights in the model and in the folder."""
        if self.weights:  # A baseline may have nothing to learn.
            self.advance(self.recipe.validations, show)
            self._choose_weights()
        self._write_log()
        self.checkpoint.save_weights(self.out / folder.WEIGHTS)
        return self.tally

    def advance(self, validations: int, show: Callable[[Status], None]) -> None:
        """Trains until so many of the run's validations have passed, and leaves a checkpoint.

        Ctrl-C or SIGTERM, on any rank, takes effect on all once the step has been saved.
        """
        tally, recipe = self.tally, self.recipe
        saved, began = tally.seconds, time.perf_counter() - tally.seconds
        gpus = [self.device] if self.device.type == "cuda" else []
        with (
            torch.random.fork_rng(devices=gpus),
            watch_backends() as backends,
            HeldSignals() as held,
        ):
            while tally.marks < validations and tally.stale != recipe.patience:
                self.step()
                tally.seconds, signal = self.ranks.sync(time.perf_counter() - began, held.pending)
                progress = recipe.progress(tally.step, tally.seconds)
                marks = math.floor(progress * recipe.validations + 1e-9)
                saves = marks > tally.marks or tally.seconds - saved > _SAVE_SECONDS or signal > 0
                loss = self._read_losses(wait=saves or self._loss is None)
                point = self._review(marks) if marks > tally.marks else None
                if saves:
                    tally.backends, saved = sorted({*tally.backends, *backends}), tally.seconds
                    self._save()
                if signal:
                    held.pending = signal
                    held.deliver()
                show(Status(tally.step, progress, tally.seconds, tally.tokens, loss, point))

    def step(self) -> float:
        """Gives the mean loss of the last step that the device has finished, or NaN if none."""
        tally, recipe = self.tally, self.recipe
        # Dropout is seeded by the step, so a checkpoint needs no generator's state.
        seed_dropout(self.device, recipe.seed, tally.step)
        if not self.model.training:
            self.model.train()
        for weight in self.weights:
            weight.grad = None
        loss = self.passes.step(self.objective, tally.step, recipe)
        norm = gathered(nn.utils.clip_grad_norm_(self.weights, recipe.clip, foreach=True))
        self._unread.append((tally.step + 1, loss.count, Arriving(torch.stack([loss.plain, norm]))))
        latest = self._read_losses(wait=False)
        rate = recipe.rate(tally.step, tally.seconds)
        if self._board:
            self._board.add(tally.step + 1, "step/learning_rate", rate)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        tally.step += 1
        tally.tokens += loss.count
        return latest

    def _is_due(self) -> bool:
        """Whether to read the oldest step. GPUs finish at their own times, and ranks must agree."""
        if self.ranks.size > 1 and self.device.type == "cuda":
            return len(self._unread) > 1
        return self._unread[0][2].arrived

    def _read_losses(self, wait: bool) -> float:
        """Tallies the steps that the device has finished, or all, and gives the last mean loss."""
        while self._unread and (wait or self._is_due()):
            step, count, numbers = self._unread.popleft()
            plain, norm = numbers.read()
            self._check_finite(plain + norm, step)
            self.tally.loss_sum += plain
            self.tally.loss_count += count
            self._loss = plain / count
            if self._board:
                self._board.add(step, "step/loss", self._loss)
                self._board.add(step, "step/gradient_norm", norm)
        return math.nan if self._loss is None else self._loss

    def _validate(self) -> float | None:
        with Placement(self.device, self.recipe.precision).autocast():
            return validate(self.model, self.objective, self.passes)

    def _review(self, marks: int) -> Point:
        tally, loss = self.tally, self._validate()
        if loss is not None:
            self._check_finite(loss, tally.step)
            tally.stale += 1
            if tally.best_loss is None or loss < tally.best_loss:
                tally.best_loss, tally.stale = loss, 0
                self.checkpoint.keep_as_best()
        if marks > self.recipe.validations - self.recipe.average:
            self.checkpoint.add_to_average()
        mean = tally.loss_sum / tally.loss_count
        tally.curve.append(
            Point(step=tally.step, seconds=tally.seconds, train_loss=mean, valid_loss=loss)
        )
        tally.marks, tally.loss_sum, tally.loss_count = marks, 0.0, 0
        if self._board:
            self._board.add_points(tally.curve[-1:])
        return tally.curve[-1]

    def _check_finite(self, value: float, step: int) -> None:
        if not math.isfinite(value):
            kept = (self.out / folder.CHECKPOINT).exists()
            raise Diverged(
                f"Training diverged at step {step}: the loss or its gradient is not finite. "
                + (f"The last good checkpoint is kept in {self.out}. " if kept else "")
                + f"Train again with an --lr below {self.recipe.lr:.2g}, in a new folder."
            )

    def _save(self) -> None:
        self.ranks.first(lambda: self._board.save() if self._board else None)
        self.checkpoint.save(self.out / folder.CHECKPOINT)
        self._write_log()

    def _write_log(self) -> None:
        self.ranks.first(lambda: log.write(self.out, self.tally.curve))

    def _choose_weights(self) -> None:
        """The average of the last checkpoints, unless the best single one validates better."""
        checkpoint, best_loss = self.checkpoint, self.tally.best_loss
        self.model.load_state_dict(checkpoint.average or checkpoint.best)
        loss = self._validate()
        if loss is not None and best_loss is not None and not loss <= best_loss:
            self.model.load_state_dict(checkpoint.best)
