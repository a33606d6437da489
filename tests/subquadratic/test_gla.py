import torch
from torch.nn.functional import logsigmoid

from tests.harness import equal
from tests.oracles import fla, layer_equals
from tests.recurrences import projections, read_out, recurrent, weights


def test_it_equals_flash_linear_attention():
    layer = recurrent("gla", 24, 3)

    def expected(x):
        q, k, v = projections(w := weights(layer), x, 3)
        assert (k.shape[3], v.shape[3], len(w["decay.gate.0"])) == (4, 8, 16)
        gate = x @ w["decay.gate.0"].T @ w["decay.gate.1"].T + w["decay.gate.1.bias"]
        o, _ = fla("gla").naive_recurrent_gla(q, k, v, logsigmoid(gate).view_as(k) / 16)
        return read_out(w, o, x)

    layer_equals(layer, expected)


def test_with_a_constant_decay_for_each_head_it_is_retention():
    retention, gla = recurrent("retention + none"), recurrent("gla(key_dim=8, value_dim=16)")
    gla.load_state_dict(retention.state_dict(), strict=False)
    gamma = 1 - 2.0 ** (-5 - torch.arange(2))
    weights(gla)["decay.gate.1"].data.zero_()
    weights(gla)["decay.gate.1.bias"].data = (gamma**16).logit().repeat_interleave(8)
    equal(gla(x := torch.randn(2, 70, 16)), retention(x))
