import pytest
import torch
from torch.nn.functional import softplus
from transformers import Mamba2Config
from transformers.models.mamba2.modeling_mamba2 import Mamba2Mixer

import regard
from regard import RegardError
from tests.harness import equal, weights_of
from tests.oracles import fla, layer_equals, with_weights
from tests.recurrences import joined_taps, projections, recurrent, weights


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_it_equals_the_mixer_of_transformers(groups):
    layer = recurrent(f"mamba2(key_dim=5, groups={groups})", 24, 6)
    sizes = {"num_heads": 6, "head_dim": 8, "state_size": 5, "n_groups": groups, "chunk_size": 16}
    w = weights(layer)
    joined = "readout.gate", "value", "key", "query", "decay.gate"
    theirs = {
        "in_proj.weight": torch.cat([w[name] for name in joined]),
        "conv1d.weight": joined_taps(w, "vkq"),
        "conv1d.bias": torch.cat([w[f"convolutions.{name}.bias"] for name in "vkq"]),
        "A_log": w["decay.log_rate"],
        "dt_bias": w["decay.bias"],
        "D": w["readout.skip"],
        "norm.weight": w["readout"],
        "out_proj.weight": w["output"],
    }
    layer_equals(layer, with_weights(Mamba2Mixer(Mamba2Config(hidden_size=24, **sizes), 0), theirs))


@torch.no_grad()
def test_its_core_is_gla_with_one_decay_for_each_head():
    layer, x = recurrent("mamba2(groups=2)"), torch.randn(2, 20, 16)
    c, b, u = projections(w := weights(layer), x, 2)
    dt = softplus(x @ w["decay.gate"].T + w["decay.bias"])[..., None]
    g = -w["decay.log_rate"].exp()[:, None] * dt
    o, _ = fla("gla").naive_recurrent_gla(c * 16**0.5, b, dt * u, g.expand_as(b))
    equal(weights_of(layer, x) @ u.transpose(1, 2), o.transpose(1, 2))


def test_the_skip_starts_at_one():
    assert weights(regard.Attention("mamba2", 16, 2))["readout.skip"].tolist() == [1, 1]


def test_groups_must_divide_the_heads():
    with pytest.raises(RegardError, match=r"mamba2.*groups"):
        recurrent("mamba2(groups=3)", 16, 4)
