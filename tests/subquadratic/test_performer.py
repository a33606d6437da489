import pytest
import torch

import regard
from tests.harness import equal, in_chunks, layer_of
from tests.oracles import layer_equals, merged, projected, rotated


def directions(layer):
    (buffer,) = layer.buffers()
    return buffer


def by_formula(layer, x, turn=torch.clone):
    """In float64, whose range needs no stabilising shift here."""
    q, k, v = (u.double() for u in projected(layer, x))
    w, outs = directions(layer).double(), []

    def f(u):
        y = turn(u) * u.shape[3] ** -0.25
        return (y @ w.T - y.square().sum(3, keepdim=True) / 2).exp() / len(w) ** 0.5

    q, k = f(q), f(k)
    for t in range(x.shape[1]):
        seen = slice(t + 1 if layer.causal else None)
        state, z = k[:, :, seen].mT @ v[:, :, seen], k[:, :, seen].sum(2)[..., None]
        outs.append(q[:, :, t, None] @ state / (q[:, :, t, None] @ z))
    return merged(layer, torch.cat(outs, dim=2).float())


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("position", "turn"), [("none", torch.clone), ("rope", rotated)])
def test_it_equals_a_loop_over_its_formula(causal, position, turn):
    layer = layer_of(f"performer(20) + {position}", causal=causal)
    layer_equals(layer, lambda x: by_formula(layer, x, turn))


@pytest.mark.parametrize("causal", [False, True])
@torch.no_grad()
def test_features_far_below_the_range_of_float32_still_count(causal):
    layer, x = layer_of("performer(20)", causal=causal), 6 * torch.randn(2, 70, 16)
    assert (projected(layer, x)[1].square().sum(3) / 8**0.5 / 2).max() > 150
    equal(layer(x), expected := by_formula(layer, x), 1e-3)
    if causal:
        equal(in_chunks(layer, x, [3, 1, 66], layer.new_cache()), expected, 1e-3)


@pytest.mark.parametrize("causal", [False, True])
@torch.no_grad()
def test_its_error_against_softmax_falls_as_the_root_of_the_features(causal):
    exact, x = layer_of("scaled-dot", causal=causal, bias=False), torch.randn(2, 24, 16) / 3

    def error(features):
        layer = regard.Attention(f"performer({features})", 16, 2, causal=causal, bias=False)
        layer.projections = exact.projections
        return (layer(x) - exact(x)).norm() / exact(x).norm()

    few, more, many = (sum(error(m) for _ in range(6)) / 6 for m in (8, 128, 2048))
    assert many < more / 2.5 and more < few / 2.5 and many < 0.03


def test_its_directions_are_orthogonal_in_blocks_and_otherwise_gaussian():
    w = directions(regard.Attention("performer(8003)", 16, 2))
    assert w.shape == (8003, 8)
    blocks = w[:8000].view(-1, 8, 8)
    equal((blocks @ blocks.mT).triu(1), torch.zeros_like(blocks))
    assert blocks.mean(0).abs().max() < 0.15
    lengths = w.square().sum(1)  # Chi-squared, with 8 degrees of freedom.
    assert [lengths.mean().item(), lengths.var().item()] == pytest.approx([8, 16], rel=0.1)


def test_its_directions_are_saved_with_the_weights():
    layer, other, x = layer_of("performer(8)"), layer_of("performer(8)"), torch.randn(1, 5, 16)
    other.load_state_dict(layer.state_dict())
    assert torch.equal(other(x), layer(x))
