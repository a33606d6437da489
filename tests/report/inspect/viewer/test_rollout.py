from dataclasses import replace

import pytest
import torch

from regard.report.inspect.viewer.rollout import obstacle, rollout
from tests.report.inspect.viewer.made_up import encoded


def test_a_case_worked_by_hand():
    first, second = encoded(["a", "b"]).maps
    layers = [
        replace(first, weights=torch.tensor([[[0.0, 1.0], [0.0, 1.0]]])),
        replace(second, weights=torch.tensor([[[1.0, 0.0], [1.0, 0.0]]])),
    ]
    assert obstacle(layers) is None
    assert rollout(layers).tolist() == [[[0.5, 0.5], [0, 1]], [[0.5, 0.5], [0.25, 0.75]]]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"site": "cross"}, "Cross-attention"),
        ({"implied": True}, "recurrence"),
        ({"weights": -torch.ones(1, 2, 2)}, "negative"),
        ({"depth": 3}, "gaps"),
    ],
)
def test_layers_that_cannot_be_chained_are_given_a_reason(change, reason):
    first, second = encoded(["a", "b"]).maps
    assert reason in obstacle([first, replace(second, **change)])
