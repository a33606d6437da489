import math

import pytest
import torch
from transformers import DiffLlamaConfig
from transformers.models.diffllama import modeling_diffllama as diffllama

from regard import RegardError
from tests.harness import equal, layer_of, weights_of
from tests.oracles import eager, future, layer_equals, tie


@pytest.mark.parametrize(("depth", "kv_heads"), [(0, 8), (3, 4)])
def test_it_equals_diffllama(depth, kv_heads):
    spec = f"differential + rope + grouped-query({kv_heads})"
    layer = layer_of(spec, 32, 8, causal=True, depth=depth)
    config = DiffLlamaConfig(hidden_size=32, num_attention_heads=8, num_key_value_heads=kv_heads)
    oracle = diffllama.DiffLlamaAttention(eager(config), depth)
    tie(layer, oracle, "q_proj k_proj v_proj o_proj")
    del oracle.lambda_q1, oracle.lambda_q2, oracle.lambda_k1, oracle.lambda_k2

    def expected(x):
        oracle.lambda_q1, oracle.lambda_q2 = layer.stages["differential"].a
        oracle.lambda_k1, oracle.lambda_k2 = layer.stages["differential"].b
        waves = diffllama.DiffLlamaRotaryEmbedding(config)(x, torch.arange(70)[None])
        return oracle(x, waves, future(70))[0]

    layer_equals(layer, expected)


def test_each_pairs_weights_sum_to_1_minus_lambda():
    layer = layer_of("differential", 16, 4, depth=2)
    first, second = (layer.stages["differential"].a * layer.stages["differential"].b).sum(1).exp()
    share = 1 - (first - second + 0.8 - 0.6 * math.exp(-0.6))
    equal(weights_of(layer, torch.randn(2, 9, 16)).sum(-1), share.expand(2, 2, 9))


@pytest.mark.parametrize(
    ("spec", "heads"), [("differential", 3), ("differential + multi-query", 4)]
)
def test_odd_heads_are_refused(spec, heads):
    with pytest.raises(RegardError, match="even number"):
        layer_of(spec, 12, heads)
