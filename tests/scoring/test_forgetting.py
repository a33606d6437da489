import pytest
import torch
from torch.nn.functional import logsigmoid

from tests.harness import equal, layer_of
from tests.oracles import fla, layer_equals, merged, projected


def test_it_equals_fla():
    layer = layer_of("forgetting")

    def expected(x):
        g = logsigmoid(layer.stages["forgetting"].gate(x))
        q, k, v = (t.transpose(1, 2) for t in projected(layer, x))
        out = fla("forgetting_attn").naive_forgetting_attn(q, k, v, g)
        return merged(layer, out.transpose(1, 2))

    layer_equals(layer, expected)


@pytest.mark.parametrize(("twin", "g"), [("alibi", [-(2**-4), -(2**-8)]), ("none", [0.0, 0.0])])
@torch.no_grad()
def test_a_constant_gate_is_alibi_and_an_open_one_is_nothing(twin, g):
    layer, other, x = layer_of("forgetting"), layer_of(twin, causal=True), torch.randn(2, 70, 16)
    other.projections = layer.projections
    layer.stages["forgetting"].gate.weight.zero_()
    layer.stages["forgetting"].gate.bias.copy_(torch.tensor(g).exp().logit())
    equal(layer(x), other(x))


@torch.no_grad()
def test_large_sums_of_gates_lose_nothing():
    layer, x = layer_of("forgetting + sliding-window(8)"), torch.randn(1, 20_000, 16)
    layer.stages["forgetting"].gate.bias.fill_(-3)
    equal(layer(x)[:, -20:], layer(x[:, -40:])[:, -20:])


def test_the_cache_holds_one_more_number_for_each_head():
    layer = layer_of("forgetting")
    layer(torch.randn(1, 7, 16), cache=(cache := layer.new_cache()))
    assert cache.nbytes == 7 * (2 * 16 + 2) * 4
