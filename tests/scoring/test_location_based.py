import pytest
import torch

from regard import RegardError
from tests.harness import each_backend, equal, layer_of, on, weights_of
from tests.stepping import REAL, equals_steps
from tests.workbench import network_of


@each_backend
def test_the_scores_are_the_first_rows_of_w_times_z(backend):
    layer = layer_of("location-based(12)", heads=1, context_dim=6)
    with on(backend):
        equals_steps(layer, lambda z, h: (z @ layer.scorer.weight[: len(h)].T).softmax(1))


def test_the_weights_do_not_depend_on_the_source():
    layer, z = layer_of("location-based"), torch.randn(3, 4, 16)
    first, second = (weights_of(layer, z, h, key_mask=REAL) for h in torch.randn(2, 3, 9, 16))
    assert torch.equal(first, second)


def test_given_positions_choose_the_rows():
    layer, z, h = layer_of("location-based(9)", heads=1), *torch.randn(2, 1, 3, 16)
    at = torch.tensor([[2, 5, 8]])
    found = weights_of(layer, z, h, positions=at, context_positions=at)
    equal(found[:, 0], (z @ layer.scorer.weight[at[0]].T).softmax(-1))
    with pytest.raises(RegardError, match="positions=10"):
        layer(z, h, positions=at, context_positions=at + 1)


@pytest.mark.pitfall("C7")
def test_a_longer_source_is_refused_and_padding_does_not_count():
    layer, z, h = layer_of("location-based(6)"), torch.randn(3, 4, 16), torch.randn(3, 9, 16)
    equal(layer(z[:2], h[:2], key_mask=REAL[:2])[:1], layer(z[:1], h[:1, :6]))
    with pytest.raises(RegardError, match=r"has 6 positions, and the source has 9"):
        layer(z, h, key_mask=REAL)


@pytest.mark.parametrize("name", ["gru:location-based(7)", "transformer(cross=location-based(7))"])
def test_a_model_knows_the_longest_sentence_that_it_can_read(name):
    assert network_of(name).longest == 7


@pytest.mark.parametrize("other", ["multi-head", "grouped-query", "qk-norm"])
def test_maps_of_the_keys_are_refused(other):
    with pytest.raises(RegardError, match="reads no key"):
        layer_of(f"location-based + {other}")
