import errno
import json
import math
import os
from dataclasses import asdict, replace
from itertools import count, pairwise
from types import SimpleNamespace

import pytest
import torch

from regard import RegardError
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.tasks.translation.objective import TranslationObjective
from regard.training import folder, tensor_files
from regard.training.checkpoint import read_weights
from regard.training.recipe import Recipe
from regard.training.trainer import Trainer, validate
from tests.harness import equal
from tests.workbench import BYTES, VOCABULARY

EXAMPLES = [([3 + n % 7] * (1 + n % 5), [10 + n % 7] * (1 + n % 3)) for n in range(30)]
RECIPE = Recipe(
    steps=20,
    minutes=None,
    seed=0,
    lr=0.01,
    warmup=3,
    weight_decay=0.05,
    clip=1.0,
    validations=20,
    average=3,
    patience=None,
    precision="float32",
)


class Scripted(TranslationObjective):
    """Validates with the given losses in turn, and has a NaN loss at the step `diverge`."""

    def __init__(self, losses=(), diverge=None):
        super().__init__(EXAMPLES, EXAMPLES[:1] if losses else [], 24, 0, 0.1, BYTES)
        self.losses, self.diverge = list(losses), diverge

    def batch(self, step, seed):
        self.step = step + 1
        return super().batch(step, seed)

    def loss(self, model, batch):
        loss = super().loss(model, batch)
        if not model.training:
            return replace(loss, plain=torch.tensor(self.losses.pop(0) * loss.count))
        return (
            replace(loss, objective=loss.objective * math.nan)
            if self.step == self.diverge
            else loss
        )


def trainer_in(out, objective=None, model="gru:luong-dot", **changes):
    out.mkdir(exist_ok=True)
    torch.manual_seed(0)
    network = resolve(model, Scale(8, 1, dropout=0.2)).build(VOCABULARY)
    objective = objective or TranslationObjective(EXAMPLES, EXAMPLES[:5], 24, 4, 0.1, BYTES)
    return Trainer(network, objective, replace(RECIPE, **changes), out)


def stop_after(trainer, step):
    def interrupt(status):
        if status.step == step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.run(interrupt)


def weights_by_step(trainer):
    history = {}
    trainer.run(lambda status: history.update({status.step: trainer.checkpoint.snapshot()}))
    return history


def untimed(tally):
    return asdict(tally) | {"seconds": 0, "curve": [p | {"seconds": 0} for p in tally.curve]}


@pytest.mark.pitfall("K1")
@pytest.mark.parametrize(
    ("model", "stop", "changes"),
    [
        ("transformer", 7, {}),
        ("transformer", 7, {"precision": "auto"}),
        ("lstm:bahdanau", 7, {"validations": 4}),
        ("gru", 19, {}),
        ("gru", 20, {}),
    ],
)
def test_a_resumed_run_is_identical_bit_for_bit(tmp_path, model, stop, changes):
    whole = trainer_in(tmp_path / "whole", model=model, **changes).run()
    stop_after(trainer_in(tmp_path / "cut", model=model, **changes), stop)
    resumed = trainer_in(tmp_path / "cut", model=model, **changes)
    assert stop - 5 < resumed.tally.step <= stop
    torch.manual_seed(123)
    assert untimed(resumed.run()) == untimed(whole)
    for name in (folder.WEIGHTS, folder.CHECKPOINT):
        equal(*(tensor_files.read(tmp_path / run / name)[0] for run in ("whole", "cut")), 0)


@pytest.mark.pitfall("K1")
def test_the_count_towards_an_early_stop_survives_a_resume(tmp_path):
    stop_after(trainer_in(tmp_path, Scripted([3, 1, 2, 2]), patience=3), 4)
    assert trainer_in(tmp_path, Scripted([2] * 20), patience=3).run().step == 5


def test_an_early_stop_keeps_the_best_weights(tmp_path):
    history = weights_by_step(trainer_in(tmp_path, Scripted([3, 4, 2, 2, 5, 2]), patience=2))
    assert max(history) == 5
    equal(read_weights(tmp_path).weights, history[3], 0)


@pytest.mark.parametrize("losses", [[], [5, 4, 3, 2, 3, 1]], ids=["no validation", "better"])
def test_the_last_checkpoints_are_averaged(tmp_path, losses):
    history = weights_by_step(trainer_in(tmp_path, Scripted(losses), steps=10, validations=5))
    mean = {name: sum(history[step][name] for step in (6, 8, 10)) / 3 for name in history[10]}
    equal(read_weights(tmp_path).weights, mean, 1e-6)


def test_the_best_checkpoint_beats_an_average_that_validates_worse(tmp_path):
    trainer = trainer_in(tmp_path, Scripted([5, 4, 3, 2, 3, 2.5]), steps=10, validations=5)
    best = weights_by_step(trainer)[8]
    equal(read_weights(tmp_path).weights, best, 0)
    equal(trainer.model.state_dict(), best, 0)


@pytest.mark.pitfall("K5")
def test_divergence_names_its_step_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(RegardError, match=r"diverged at step 5.*checkpoint is kept.*--lr"):
        trainer_in(tmp_path, Scripted(diverge=5)).run()
    saved = read_weights(tmp_path)
    assert saved.tally.step == 4
    assert all(weight.isfinite().all() for weight in saved.weights.values())


@pytest.mark.pitfall("K2")
def test_a_full_disk_names_the_file_and_keeps_the_previous_checkpoint(tmp_path, monkeypatch):

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    stop_after(trainer_in(tmp_path), 3)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RegardError, match=r"checkpoint\.safetensors: No space left"):
        trainer_in(tmp_path).run()
    assert read_weights(tmp_path).tally.step == 3
    assert not list(tmp_path.glob("*.partial"))


def test_training_lowers_the_loss_and_logs_each_validation(tmp_path):
    trainer = trainer_in(tmp_path, validations=4)
    before, tally = validate(trainer.model, trainer.objective), trainer.run()
    assert validate(trainer.model, trainer.objective) < before - 0.5
    log = [json.loads(line) for line in (tmp_path / folder.LOG).read_text().splitlines()]
    assert log == tally.curve
    assert [point["step"] for point in log] == [5, 10, 15, 20]


def test_training_leaves_the_callers_random_numbers_alone(tmp_path):
    trainer = trainer_in(tmp_path, steps=2)
    before = torch.get_rng_state()
    trainer.run()
    assert torch.equal(torch.get_rng_state(), before)


def test_gradients_are_clipped(tmp_path):
    trainer = trainer_in(tmp_path, steps=1, clip=0.01)
    trainer.run()
    norm = torch.cat([weight.grad.flatten() for weight in trainer.model.parameters()]).norm()
    assert norm == pytest.approx(0.01, rel=1e-3)


def test_a_budget_in_minutes_counts_the_time_before_a_resume(tmp_path, monkeypatch):
    clock = SimpleNamespace(perf_counter=count(0, 10).__next__)
    monkeypatch.setattr("regard.training.trainer.time", clock)
    stop_after(trainer_in(tmp_path, steps=None, minutes=1.0), 4)
    tally = trainer_in(tmp_path, steps=None, minutes=1.0).run()
    assert (tally.step, tally.seconds) == (6, 60)


def test_the_rate_warms_up_and_then_falls_without_passing_its_peak():
    recipe = replace(RECIPE, steps=100, warmup=10)
    rates = [recipe.rate(step, 0.0) for step in range(100)]
    assert all(0 < a < b for a, b in pairwise(rates[:10]))
    assert all(a >= b > 0 for a, b in pairwise(rates[10:]))
    assert rates[-1] < max(rates) <= recipe.lr
