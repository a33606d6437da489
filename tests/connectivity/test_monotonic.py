import itertools

import pytest
import torch

import regard
from tests.harness import equal, layer_of, weights_of
from tests.stepping import REAL, equals_steps, hidden


def chances(layer, states, h):
    """p, [step, position]"""
    scores = torch.stack([hidden(layer, z, h).tanh() @ layer.scorer.vector[0] for z in states])
    return torch.sigmoid(scores + layer.stages["monotonic"].offset)


def by_paths(p):
    """Adds up the chance of every sequence of stops that never goes back."""
    rows = [[0.0] * p.shape[1] for _ in p]
    for steps in range(1, len(p) + 1):
        for stops in itertools.combinations_with_replacement(range(p.shape[1]), steps):
            moves = enumerate(itertools.pairwise((0, *stops)))
            chance = torch.stack([(1 - p[i, a:b]).prod() * p[i, b] for i, (a, b) in moves]).prod()
            rows[steps - 1][stops[-1]] += chance
    return torch.stack([torch.stack(row) for row in rows])


def test_a_weight_is_the_chance_of_all_the_paths_that_stop_there():
    layer = layer_of("monotonic", heads=1, context_dim=6)
    equals_steps(layer, lambda z, h: by_paths(chances(layer, z, h)), steps=3)


@torch.no_grad()
def test_hard_decoding_resumes_at_the_last_stop_until_it_passes_the_end():
    layer = layer_of("monotonic(hard=true)", heads=1)
    z, h = torch.randn(8, 12, 16), torch.randn(8, 6, 16)
    expected = torch.zeros(8, 12, 7)
    for row in range(8):
        stop = 0
        for step, p in enumerate(chances(layer, z[row], h[row])):
            stop = next((j for j in range(stop, 6) if p[j] > 0.5), 6)
            expected[row, step, stop] = 1
    assert expected[..., 1:6].any() and expected[..., 6].any()
    assert torch.equal(weights_of(layer, z, h)[:, 0], expected[..., :6])


def test_training_is_soft_even_if_decoding_is_hard():
    soft, hard = layer_of("monotonic(0)"), layer_of("monotonic(0, hard=true)").train()
    hard.load_state_dict(soft.state_dict())
    z, h = torch.randn(3, 4, 16), torch.randn(3, 9, 16)
    assert torch.equal(hard(z, h, key_mask=REAL), soft(z, h, key_mask=REAL))


@pytest.mark.parametrize("noise", [1, 0.5])
def test_training_adds_fresh_gaussian_noise_to_each_score(noise):
    layer, x = regard.Attention(f"monotonic({noise})", 2, 2), torch.zeros(2000, 2, 2)
    draws = []
    for _ in range(2):  # With one key, each weight is p times the weight before it.
        first, second = weights_of(layer, x, x[:, :1])[..., 0].unbind(2)
        draws += [*first.logit().T, *(second / first).logit().T]
    samples = torch.stack(draws) / noise
    equal(samples.mean(1), torch.zeros(8), 0.1)
    equal(samples.cov(), torch.eye(8), 0.1)
    assert (samples.abs() < 1).float().mean() == pytest.approx(0.683, abs=0.02)


def test_a_late_stop_survives_where_the_product_of_chances_underflows():
    layer, z, h = layer_of("monotonic"), torch.randn(1, 2, 16), torch.randn(1, 60, 16)
    bias = torch.full((2, 60), 40.0)
    bias[0, :50] = -40
    a = weights_of(layer, z, h, bias=bias)
    equal(a, torch.eye(60)[50].expand_as(a))
    (gradient,) = torch.autograd.grad(layer(z.requires_grad_(), h, bias=bias).sum(), z)
    assert gradient.isfinite().all()
