import pytest
import torch

from regard import RegardError
from tests.harness import equal, layer_of, weights_of
from tests.stepping import REAL, equals_plain_score, hidden


def test_the_context_is_that_of_the_score():
    equals_plain_score(layer_of("pointer"), "bahdanau")


@pytest.mark.parametrize("length", [5, 70])
def test_the_cache_gives_weights_that_can_be_trained(monkeypatch, length):
    monkeypatch.setattr("regard.backends.tiled._NUMBERS", 2**8)
    layer, z, h = layer_of("pointer", heads=1), torch.randn(6, 16), torch.randn(length, 16)
    scores = torch.stack([hidden(layer, x, h).tanh() @ layer.scorer.vector[0] for x in z])
    layer(z[None], h[None], cache=(cache := layer.new_cache()))
    found, expected = cache.state["pointer"][0], scores.softmax(1)
    equal(found, expected)
    equal(
        *(torch.autograd.grad(a[:, 2].log().sum(), layer.parameters()) for a in (found, expected))
    )


@pytest.mark.parametrize("spec", ["pointer", "pointer + coverage", "scaled-dot + pointer"])
def test_it_points_with_the_mean_of_the_heads(spec):
    layer, z, h = layer_of(spec), torch.randn(3, 4, 16), torch.randn(3, 9, 16)
    a = weights_of(layer, z, h, key_mask=REAL, cache=(cache := layer.new_cache()))
    equal(cache.state["pointer"], a.mean(1))


@pytest.mark.parametrize("other", ["differential", "talking-heads"])
def test_weights_that_may_be_negative_are_refused(other):
    with pytest.raises(RegardError, match="may be negative"):
        layer_of(f"pointer + {other}")
