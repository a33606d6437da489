from functools import partial

import pytest
import torch
from torch.testing import assert_close

import regard
from regard.backends import by_degree
from regard.backends.dispatch import watch_calls
from regard.layers.record import record_edges
from regard.training.memory import PeakMemory
from tests.edge_lists import directed
from tests.harness import randomised, with_gradients

NODES = 21


@pytest.mark.parametrize(
    "spec", ["gatv2 + sparsemax", "top-k(3) + soft-cap(2)", "causal + multi-query + learned-sinks"]
)
@pytest.mark.parametrize("shape", [(2, 1, NODES, NODES), (4, 1, NODES), (NODES, 1)], ids=str)
def test_it_equals_the_reference_under_every_other_restriction(monkeypatch, spec, shape):
    monkeypatch.setattr(by_degree, "_NUMBERS", 1)  # Several blocks for each degree.
    layer = randomised(regard.Attention(spec, 16, 4, dropout=0.3))
    options = {
        "edges": directed(NODES, density=0.4),
        "key_mask": torch.rand(2, NODES) < 0.8,
        "segments": (torch.arange(NODES) > torch.tensor([[4], [15]])).long(),
        "mask": torch.rand(shape) < 0.8,
    }

    def on(backend, x, bias):
        torch.manual_seed(1)
        with regard.use_backend(backend):
            return layer(x, bias=bias, **options)

    inputs = torch.randn(2, NODES, 16), torch.randn(shape)
    with watch_calls() as calls:
        found = with_gradients(partial(on, "tiled"), *inputs)
    assert by_degree.takes(calls[0])
    assert_close(found, with_gradients(partial(on, "reference"), *inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("spec", "dtype"), [("gat + sparsemax", torch.float32), ("gat", torch.float64)]
)
def test_memory_is_linear_in_the_edges_even_with_a_hub(spec, dtype):
    nodes = 20_000
    star = torch.stack([torch.arange(nodes), torch.zeros(nodes).long()])
    index = torch.cat([star, torch.randint(nodes, (2, nodes))], dim=1)
    layer, x = regard.Attention(spec, 2, 1).to(dtype), torch.randn(1, nodes, 2, dtype=dtype)
    with PeakMemory() as memory, record_edges(layer):
        layer(x, edges=index).sum().backward()
    assert memory.peak < 1000 * nodes  # A byte for each pair would be twenty times that.


def test_torch_func_differentiates_over_edges():
    layer, x = randomised(regard.Attention("gatv2", 8, 2)), torch.randn(1, 9, 8, requires_grad=True)
    loss = partial(lambda index, x: layer(x, edges=index).square().sum(), directed(9))
    assert_close(torch.func.grad(loss)(x), *torch.autograd.grad(loss(x), x), atol=1e-4, rtol=1e-4)
