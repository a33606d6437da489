"""One step of each task in any layout, for the tests that every layout gives one gradient."""

from dataclasses import dataclass, field, replace
from functools import cache

import torch

from regard.models.names import resolve
from regard.tasks.job import Job
from regard.tasks.names import task_named
from regard.tasks.options import Options
from regard.training.shards import gathered
from tests.tasks.small import small

SIZE = "dim=16, heads=2, dropout=0"


@dataclass(frozen=True, eq=False)
class Case:
    task: str
    model: str
    settings: dict = field(default_factory=dict)


CASES = {
    "translation": Case(
        "translation", f"transformer(layers=2, {SIZE}, cross=coverage + pointer)", {"easy_steps": 0}
    ),
    "recurrent": Case("translation", "gru(dim=16, dropout=0):bahdanau"),
    "lent keys": Case("language", f"gpt(layers=4, {SIZE}, tied=false):cross-layer + rope"),
    "extra loss": Case("language", f"gpt(layers=2, {SIZE}):deepseek-sparse(4)", {"batch_size": 5}),
    "one row": Case("language", "lstm(dim=16, dropout=0)", {"batch_size": 1}),
    "few targets": Case("language", f"gpt(layers=1, {SIZE}):prefix-lm(30)"),
    "recall": Case("recall", f"gpt(layers=2, {SIZE}):gated-deltanet"),
    "adversarial": Case("sentiment", f"encoder(layers=2, {SIZE})", {"adversarial": 0.1}),
    "augmented": Case("image", f"vit(layers=1, {SIZE})", {"shift": 0.2, "flip": True}),
    "video": Case("video", f"vit(layers=1, {SIZE}):divided-space-time", {"batch_size": 5}),
    "gaps": Case("forecast", f"forecaster(layers=1, {SIZE}, causal=true):deepseek-sparse(2)"),
}


@cache
def job_of(case, folder):
    (folder := folder / case.task).mkdir(parents=True, exist_ok=True)
    kind = task_named(case.task)
    settings = {**kind.defaults, **small(case.task, folder).settings, **case.settings}
    task = kind(Options(**settings, steps=9, precision="float32", clip=1e9), [case.model])
    if case.task == "forecast":  # Rows then differ in how many targets they have.
        truth = task.dataset.train.truth
        truth[torch.arange(len(truth)) % 23 < 9] = torch.nan
    return Job(case.model, resolve(case.model, task.terms.scale, case.task), 0, task)


def first_step(job, spread, out):
    """Its loss and targets, its gradients, and the validation loss before it."""
    trainer = replace(job, spread=spread)._trainer(0.01, out)
    found = {"valid": trainer._validate(), "loss": trainer.step(), "targets": trainer.tally.tokens}
    weights = trainer.model.named_parameters()
    return found | {name: gathered(x.grad) for name, x in weights if x.grad is not None}


def same_step(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-6)
