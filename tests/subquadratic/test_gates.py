"""The published initialisation, in a bare layer and after a gpt has set its own weights."""

import pytest
import torch
from torch.nn.functional import softplus

import regard
from regard.models.names import resolve
from tests.harness import equal
from tests.recurrences import weights

HEADS = 400


def is_uniform(x, low, high):
    """By Kolmogorov and Smirnov's distance, at a level of one in a thousand."""
    shares = ((x.detach().flatten() - low) / (high - low)).sort().values
    distance = (shares - torch.linspace(0, 1, len(shares))).abs().max()
    return shares[0] > -1e-4 and shares[-1] < 1 + 1e-4 and distance < 1.95 / len(shares) ** 0.5


@pytest.mark.parametrize("in_gpt", [False, True])
@pytest.mark.parametrize(
    ("name", "least"), [("kimi-delta", 1), ("mamba2", 1), ("gated-deltanet", 0)]
)
def test_rates_start_uniform_and_steps_log_uniform(name, least, in_gpt):
    if in_gpt:
        model = f"gpt(layers=1, dim={HEADS}, heads={HEADS}, hidden=1):{name}"
        w = weights(resolve(model, task="language").build(3).decoder.blocks[0].attention)
    else:
        w = weights(regard.Attention(name, HEADS, HEADS))
    rates = w["decay.log_rate"].exp()
    assert is_uniform(rates, least, 16) and rates.min() < least + 0.5
    assert is_uniform(softplus(w["decay.bias"]).log10(), -3, -1)
    assert is_uniform(w["convolutions.v"], -0.5, 0.5)  # As those of nn.Conv1d, at a width of 4.
    equal(w["readout"], torch.ones_like(w["readout"]), 0)
