import pytest
import torch

import regard
from regard.backends.dispatch import watch_calls
from tests.oracles import fla, layer_equals
from tests.recurrences import projections, read_out, recurrent, weights


@pytest.mark.parametrize(
    "arguments", ["", "key_dim=5, value_dim=3, convolution=2", "convolution=0"]
)
def test_it_equals_flash_linear_attention(arguments):
    layer = recurrent(f"deltanet({arguments})", 24, 3)

    def expected(x):
        w = weights(layer)
        q, k, v = (u.transpose(1, 2) for u in projections(w, x, 3))
        q, k = (u / (u.square().sum(3, keepdim=True) + 1e-6).sqrt() for u in (q, k))
        o, _ = fla("delta_rule").delta_rule_recurrence(q, k, v, (x @ w["beta"].T).sigmoid().mT)
        return read_out(w, o.transpose(1, 2), x)

    layer_equals(layer, expected)


def test_keys_keep_a_length_of_one_under_yarns_factor():
    with watch_calls() as calls:
        regard.Attention("deltanet + rope-scaling(yarn, factor=128)", 32)(torch.randn(1, 9, 32))
    torch.testing.assert_close(calls[0].k.norm(dim=3), torch.ones(1, 1, 9), atol=1e-3, rtol=0)
