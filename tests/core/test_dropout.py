import pytest
import torch

from regard import attend
from regard.core.dropout import Dropout
from regard.core.tile import Tile
from tests.harness import (
    each_dropping_backend,
    equal,
    layer_of,
    on,
    qkv,
    threads,
    with_gradients,
)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_it_drops_its_rate_independently_and_keeps_the_mean(rate):
    whole = slice(0, 128)
    scaled = Dropout.draw(rate)(torch.ones(4, 4, 128, 128), Tile(whole, whole, 4, "cpu"))
    dropped = (scaled == 0).float()
    assert dropped.mean() == pytest.approx(rate, abs=0.005)
    assert scaled.max() == pytest.approx(1 / (1 - rate))
    for axis in range(4):
        assert (dropped * dropped.roll(1, axis)).mean() == pytest.approx(rate**2, abs=0.005)


@each_dropping_backend
def test_a_rate_of_1_drops_everything(backend):
    with on(backend):
        assert not any(x.any() for x in with_gradients(lambda *x: attend(*x, dropout=1), *qkv(9)))


@pytest.mark.pitfall("D4")
@each_dropping_backend
@pytest.mark.parametrize("spec", ["scaled-dot", "bahdanau"])
def test_a_layer_drops_only_in_training(backend, spec):
    layer, never, x = layer_of(spec, dropout=0.5), layer_of(spec), torch.randn(2, 9, 16)
    never.load_state_dict(layer.state_dict())
    with on(backend):
        assert torch.equal(layer(x), never(x))
        assert torch.equal(layer(x), never.train()(x))
        assert not torch.allclose(layer.train()(x), never(x), atol=0.01)


@pytest.mark.pitfall("D5")
@each_dropping_backend
@pytest.mark.parametrize("queries", [1, 130])
def test_backward_drops_the_same_weights_on_any_number_of_threads(backend, queries):
    q, k, _ = qkv(queries, 260, batch=1, heads=2)
    v, dout = torch.eye(260).repeat(1, 2, 1, 1).requires_grad_(), torch.randn(1, 2, queries, 260)
    masks = []
    for forward, backward in [(1, 3), (3, 1)]:
        torch.manual_seed(5)
        with on(backend):
            with threads(forward):
                weights = attend(q, k, v, dropout=0.5)
            with threads(backward):
                equal(torch.autograd.grad(weights, v, dout)[0], weights.mT @ dout)
            later = attend(q, k, v, dropout=0.5)
        masks.append(weights == 0)
    assert torch.equal(*masks)
    assert not torch.equal(masks[0][:, 0], masks[0][:, 1])
    assert not torch.equal(masks[0], later == 0)
