from math import nan

import pytest
import torch

from regard.models.names import resolve
from regard.tasks.forecast.task import Forecast
from regard.tasks.options import Options
from tests.series import CAUSAL, monthly, saved


@pytest.fixture
def objective(tmp_path):
    task = Forecast(Options(data=saved(monthly(), tmp_path / "s.csv")), [CAUSAL])
    return task.objective(resolve(CAUSAL, task.terms.scale, "forecast").build(0))


def test_each_step_of_a_causal_model_learns_the_steps_after_it(objective):
    (history, every_step), targets, _ = objective.batch(0, 0)
    assert every_step and targets.shape[1:] == (24, 5, 2)
    assert torch.equal(targets[:, 3], history[:, 4:9])
    assert next(objective.validation()).targets.shape[1:] == (5, 2)


def test_a_spike_counts_in_proportion_and_an_unknown_value_not_at_all(objective):
    outputs = torch.zeros(1, 3, 1, requires_grad=True)
    loss = objective.compare(outputs, torch.tensor([[[0.5], [10.0], [nan]]]))
    loss.objective.backward()
    assert (float(loss.plain), loss.count) == (100.25, 2)
    assert outputs.grad.flatten().tolist() == [-1, -2, 0]


def test_every_step_is_learned_and_the_last_is_reported(objective):
    outputs = torch.zeros(1, 2, 1, 1, requires_grad=True)
    loss = objective.compare(outputs, torch.tensor([0.2, 0.5]).view(1, 2, 1, 1))
    loss.objective.backward()
    assert (float(loss.plain), loss.count) == (0.25, 1)
    assert outputs.grad.flatten().tolist() == pytest.approx([-0.2, -0.5])
