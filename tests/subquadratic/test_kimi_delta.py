import torch
from transformers import KimiLinearConfig
from transformers.models.kimi_linear.modeling_kimi_linear import KimiLinearDeltaAttention

from tests.harness import equal, weights_of
from tests.oracles import layer_equals, with_weights
from tests.recurrences import kimi_weights, recurrent, weights


def test_it_equals_the_layer_of_kimi_linear():
    config = KimiLinearConfig(hidden_size=24, linear_num_heads=3, linear_head_dim=8)
    layer = recurrent("kimi-delta", 24, 3)
    layer_equals(layer, with_weights(KimiLinearDeltaAttention(config, 0), kimi_weights(layer)))


def test_with_one_decay_for_all_channels_it_has_the_weights_of_gated_deltanet():
    kimi, gated = recurrent("kimi-delta"), recurrent("gated-deltanet")
    ours, theirs = weights(kimi), weights(gated)
    for name in ours.keys() & theirs.keys():
        ours[name].data = theirs[name].data
    ours["decay.bias"].data = theirs["decay.bias"].repeat_interleave(8)
    ours["decay.gate.0"].data[:2] = theirs["decay.gate"]
    ours["decay.gate.1"].data = torch.eye(2, 8).repeat_interleave(8, dim=0)
    equal(weights_of(kimi, x := torch.randn(2, 70, 16)), weights_of(gated, x))
