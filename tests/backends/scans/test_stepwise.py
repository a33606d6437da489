import math

import torch

from regard.backends.scans import stepwise
from regard.core.scan import Scan
from tests.harness import equal
from tests.recurrences import by_matrices, inputs_of


def test_a_case_worked_by_hand():
    """The second token halves the first channel, finds 1.2 under its key, and moves that by 2."""
    q, k = torch.tensor([[1.0, 0], [1, 1]]), torch.tensor([[1.0, 0], [0.6, 0.8]])
    v, beta = torch.tensor([[4.0], [5.2]]), torch.tensor([1, 0.5])
    g = torch.tensor([[0, 0], [math.log(0.5), 0]])
    out, state = stepwise.run(Scan(*(x[None, None] for x in (q, k, v, g, beta))))
    equal(state.flatten(), torch.tensor([2 + 0.6 * 2, 0.8 * 2]))
    equal(out.flatten(), torch.tensor([4, 4.8]))


def test_a_rule_of_the_users_gets_the_decayed_state():
    def delta(state, k, v, beta):
        return (
            state
            + k[..., None] @ (beta * v)[..., None, :]
            - ((beta * k)[..., None] @ k[..., None, :] @ state)
        )

    inputs = inputs_of("delta-by-channel", 9)
    equal(tuple(stepwise.run(Scan(**inputs, scale=0.5, write=delta))), by_matrices(**inputs))
    kept = stepwise.run(Scan(**inputs, write=lambda state, k, v, beta: state)).state
    equal(kept, inputs["state"] * inputs["log_decay"].sum(2).exp()[..., None])
