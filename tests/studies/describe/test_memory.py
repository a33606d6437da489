import json
from dataclasses import replace
from unittest import mock

import pytest
import torch

from regard.data.stream import Windows
from regard.models.names import resolve
from regard.report.describe.facts import TrainingPlan
from regard.studies.describe.memory import rank_memory
from regard.tasks.language.objective import LanguageObjective
from regard.training.memory import PeakMemory
from regard.training.passes import Passes, Spread
from regard.training.recipe import Recipe
from regard.training.rows import Rows
from regard.training.trainer import Trainer
from tests.workbench import refusal, succeeds

SMALL = "gpt(layers=4, dim=64, heads=2, context=64)"


class Noise(LanguageObjective):
    def __init__(self, vocabulary, rows):
        self.tokens = torch.randint(vocabulary, (rows, 64))

    def rows(self, step, seed):
        return Rows(len(self.tokens), lambda rows: Windows(*[self.tokens[rows]] * 2, None))

    def batch(self, step, seed):
        return self.rows(step, seed).take(slice(None))

    def validation(self):
        return [self.rows(0, 0).take(slice(1))]


@pytest.mark.parametrize(
    ("model", "vocabulary", "options"),
    [
        (SMALL, 100, {"batch_size": 16}),
        (SMALL, 100, {"batch_size": 16, "precision": "bfloat16"}),
        (SMALL, 100, {"batch_size": 32, "recompute": True}),
        (SMALL, 100, {"batch_size": 16, "accumulate": 2}),
        (SMALL, 4000, {"batch_size": 4, "optimizer": "adamw"}),
        ("gpt(layers=4, dim=128, context=64)", 100, {"batch_size": 1}),
        (
            "gpt(layers=3, dim=64, context=64, activation=swiglu, norm_kind=rms):multi-query+alibi",
            100,
            {"batch_size": 8},
        ),
    ],
)
def test_the_estimate_is_near_the_measured_peak_of_a_run(model, vocabulary, options, tmp_path):
    plan, architecture = TrainingPlan(1, **options), resolve(model, task="language")
    recipe = Recipe(3, None, 0, 1e-3, 0, 0.0, 1.0, 3, 3, None, plan.precision, plan.optimizer)
    objective = Noise(vocabulary, plan.batch_size)
    # Some kernels give way to PyTorch when they are watched, and that keeps more.
    untraced = mock.patch("regard.backends.native.eager.count_modes", return_value=0)
    with untraced, PeakMemory() as measured:
        network = architecture.build(vocabulary)
        passes = Passes(network, Spread(accumulate=plan.accumulate, recompute=plan.recompute))
        Trainer(network, objective, recipe, tmp_path, passes).run()
    estimate = rank_memory(architecture, vocabulary, 64, plan).peak
    print(f"{model} {options}: {estimate:,} bytes estimated, and {measured.peak:,} measured")
    assert estimate == pytest.approx(measured.peak, rel=0.05)


def test_sharding_divides_the_state_and_ranks_divide_the_batch():
    gpt3 = resolve("gpt(preset=gpt3, layers=2)", task="language")
    plan = TrainingPlan(1, batch_size=64, optimizer="adamw")
    one, plain, sharded, accumulating = (
        rank_memory(gpt3, 50_257, 2048, replace(plan, **options))
        for options in ({}, {"ranks": 8}, {"ranks": 8, "shard": True}, {"accumulate": 8})
    )
    assert one.weights == plain.weights == one.gradients == one.optimizer / 2
    assert sharded.optimizer == pytest.approx(one.optimizer / 8, rel=1e-3)
    assert plain.activations == sharded.activations == accumulating.activations
    assert plain.activations == one.activations / 8


def test_show_prints_it_and_gives_it_as_json():
    flags = "--ranks", "2", "--shard", "--recompute", "--batch-size", "12", "--accumulate", "2"
    facts = json.loads(succeeds("show", SMALL, *flags, "--json").out)
    assert facts["memory"]["tokens"] == 3 * 64
    assert facts["memory"]["weights"] == 4 * facts["parameters"] / 2
    assert "sharded, recomputing" in succeeds("show", SMALL, *flags).out
    assert "without activations" in succeeds("show", "lstm(dim=8)", "--ranks", "1").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gpt", "--shard"], "Add --ranks"),
        (["gpt", "--ranks", "0"], "ranks"),
        (["gpt", "--ranks", "2", "--precision", "float16"], "bfloat16"),
        (["rope", "--ranks", "2"], "gpt:rope"),
    ],
)
def test_flags_that_size_nothing_are_refused(arguments, words):
    assert words in refusal("show", *arguments)
