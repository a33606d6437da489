import math

import pytest
import torch
from torch import nn

from regard.tasks.supervised.examples import Batch, Examples
from regard.tasks.supervised.scores import ForecastScores, LabelScores, measure


class Given(Examples):
    """The network's outputs are its inputs."""

    def __init__(self, outputs, targets):
        self.outputs, self.targets = outputs, targets

    def __len__(self):
        return len(self.targets)

    def batch(self, indices, training=False):
        return Batch((self.outputs[indices],), self.targets[indices])

    def hashes(self):
        return range(len(self))


def rows_of(outputs, targets, size=None):
    return measure(nn.Identity(), Given(outputs, targets), size)


def test_labels_are_scored_as_worked_by_hand():
    p = torch.tensor([[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]])
    scores = LabelScores(rows_of(p.log(), torch.tensor([0, 0, 0, 2])), ["a", "b", "c"])
    assert scores.metrics == pytest.approx({"accuracy": 0.5, "loss": 1.5 * math.log(2)})
    details = scores.details()
    by_class = [(c["label"], c["count"], c["accuracy"]) for c in details["by_class"]]
    assert by_class == [("a", 3, pytest.approx(1 / 3)), ("c", 1, 1.0)]
    assert details["mistakes"] == [{"label": "a", "predicted": "b", "count": 2}]


def test_the_last_batch_is_scored():
    torch.manual_seed(0)
    logits, targets = torch.randn(10, 3), torch.randint(3, (10,))
    assert torch.equal(rows_of(logits, targets, 4), rows_of(logits, targets, 1))
    assert len(rows_of(logits, targets, 4)) == 10


def test_an_unknown_value_is_not_scored():
    truth = torch.tensor([[[1.0], [torch.nan]], [[-3.0], [2.0]]])
    scores = ForecastScores(rows_of(torch.zeros(2, 2, 1), truth), horizon=2)
    assert scores.metrics == pytest.approx({"mse": 14 / 3, "mae": 2.0})
    assert [ahead["mse"] for ahead in scores.details()["by_horizon"]] == [5.0, 4.0]


def test_the_stretches_cover_the_horizon_once():
    scores = ForecastScores(rows_of(torch.zeros(3, 20, 2), torch.ones(3, 20, 2)), horizon=20)
    stretches = scores.details()["by_horizon"]
    assert [n for a in stretches for n in range(a["from"], a["to"] + 1)] == list(range(1, 21))


def test_overlapping_windows_do_not_narrow_the_interval():
    """A mean of n independent squares of N(0, 1) has a deviation of sqrt(2 / n)."""
    torch.manual_seed(0)
    windows = torch.randn(4000).unfold(0, 50, 1)[..., None]
    low, high = ForecastScores(rows_of(0 * windows, windows), horizon=50).estimates[0].interval
    assert 0.6 < (high - low) / (2 * 1.96 * (2 / 4000) ** 0.5) < 1.3
