import torch
from torch.nn.functional import linear
from transformers import Qwen3NextConfig
from transformers.models.qwen3_next import modeling_qwen3_next as qwen

import regard
from tests.harness import equal, layer_of
from tests.oracles import eager, future, layer_equals, tie


def test_with_a_gate_and_partial_rope_it_equals_qwen3_next():
    spec = "qk-norm + gated-output + grouped-query(2) + rope(channels=4)"
    layer = layer_of(spec, 32, 4, causal=True, bias=False)
    rope = {"rope_type": "default", "rope_theta": 10000.0, "partial_rotary_factor": 0.5}
    config = Qwen3NextConfig(
        hidden_size=32,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=8,
        rope_parameters=rope,
    )
    oracle = tie(layer, qwen.Qwen3NextAttention(eager(config), 0), "q_proj k_proj v_proj o_proj")
    del oracle.q_proj, oracle.q_norm.weight, oracle.k_norm.weight

    def expected(x):
        query, gate = layer.projections.query, layer.stages["gated-output"].gate
        both = torch.stack([w.view(4, 8, 32) for w in (query.weight, gate.weight)], 1)
        oracle.q_proj = lambda x: linear(x, both.flatten(0, 2))
        oracle.q_norm.weight = layer.query_maps[0].weight - 1
        oracle.k_norm.weight = layer.key_maps[0].weight - 1
        waves = qwen.Qwen3NextRotaryEmbedding(config)(x, torch.arange(70)[None])
        return oracle(x, waves, future(70))[0]

    layer_equals(layer, expected)


def test_at_unit_gain_it_is_cosine_with_a_scale_of_root_d():
    normed, cosine = regard.Attention("qk-norm", 32, 2), regard.Attention("cosine(4)", 32, 2)
    cosine.projections = normed.projections
    x = torch.randn(2, 9, 32)
    equal(normed(x), cosine(x))
