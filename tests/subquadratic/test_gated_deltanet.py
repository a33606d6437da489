import pytest
import torch
from torch.nn.functional import silu
from transformers import Qwen3NextConfig
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextGatedDeltaNet

from regard import RegardError
from tests.harness import equal
from tests.oracles import layer_equals, with_weights
from tests.recurrences import joined_taps, recurrent, weights


@pytest.mark.parametrize("key_heads", [6, 2])
def test_it_equals_the_layer_of_qwen3_next(key_heads):
    fewer = f", key_heads={key_heads}" * (key_heads < 6)
    layer = recurrent(f"gated-deltanet(key_dim=5, value_dim=3, eps=1e-3{fewer})", 24, 6)
    config = Qwen3NextConfig(
        hidden_size=24,
        linear_num_key_heads=key_heads,
        linear_num_value_heads=6,
        linear_key_head_dim=5,
        linear_value_head_dim=3,
        rms_norm_eps=1e-3,
    )
    w = weights(layer)

    def by_group(*names):
        return torch.cat([w[name].view(key_heads, -1, 24) for name in names], dim=1).flatten(0, 1)

    theirs = {
        "in_proj_qkvz.weight": by_group("query", "key", "value", "readout.gate"),
        "in_proj_ba.weight": by_group("beta", "decay.gate"),
        "conv1d.weight": joined_taps(w),
        "A_log": w["decay.log_rate"],
        "dt_bias": w["decay.bias"],
        "norm.weight": w["readout"],
        "out_proj.weight": w["output"],
    }
    layer_equals(layer, with_weights(Qwen3NextGatedDeltaNet(config, 0), theirs))


def test_without_decay_it_is_deltanet_with_a_gate():
    gated, plain, x = recurrent("gated-deltanet"), recurrent("deltanet"), torch.randn(2, 70, 16)
    weights(gated)["decay.log_rate"].data.fill_(-torch.inf)
    weights(gated)["output"].data = torch.eye(16)
    plain.load_state_dict(gated.state_dict(), strict=False)
    equal(gated(x), plain(x) * silu(x @ weights(gated)["readout.gate"].T))


def test_key_heads_must_divide_the_heads():
    with pytest.raises(RegardError, match=r"gated-deltanet.*key_heads"):
        recurrent("gated-deltanet(key_heads=3)", 16, 4)
