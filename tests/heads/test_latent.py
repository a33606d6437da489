import pytest
import torch
from transformers import DeepseekV3Config
from transformers.models.deepseek_v3 import modeling_deepseek_v3 as deepseek

from regard import RegardError
from tests.harness import equal, in_chunks, layer_of, weights_of, with_gradients
from tests.oracles import eager, future, layer_equals


@pytest.mark.parametrize("query_rank", [None, 10])
def test_it_equals_deepseek_v3(query_rank):
    more = f", query_rank={query_rank}" if query_rank else ""
    layer = layer_of(f"latent(rank=12, rotary=4{more})", 24, 4, causal=True)
    config = DeepseekV3Config(
        hidden_size=24,
        num_attention_heads=4,
        num_key_value_heads=4,
        kv_lora_rank=12,
        q_lora_rank=query_rank,
        qk_rope_head_dim=4,
        qk_nope_head_dim=6,
        v_head_dim=6,
    )
    oracle, p = deepseek.DeepseekV3Attention(eager(config), 0), layer.projections
    oracle.kv_a_proj_with_mqa, oracle.kv_b_proj, oracle.o_proj = p.down, p.up, p.output
    oracle.kv_a_layernorm.weight = p.norm.weight
    if query_rank:
        oracle.q_a_proj, oracle.q_b_proj = p.query[0], p.query[2]
        oracle.q_a_layernorm.weight = p.query[1].weight
    else:
        oracle.q_proj = p.query[0]

    def expected(x):
        waves = deepseek.DeepseekV3RotaryEmbedding(config)(x, torch.arange(70)[None])
        return oracle(x, waves, future(70))[0]

    layer_equals(layer, expected)


@pytest.mark.parametrize(
    "spec",
    ["latent", "latent(position=none) + gated-output", "latent(position=rope-scaling) + alibi"],
)
def test_the_absorbed_form_equals_the_expanded_one(spec):
    layer, x = layer_of(spec, 32, 4, causal=True), torch.randn(2, 20, 32)
    absorbed = with_gradients(lambda x: in_chunks(layer, x, [7, 1, 12], layer.new_cache()), x)
    equal(absorbed, with_gradients(layer, x))
    equal(weights_of(layer, x, cache=layer.new_cache()), weights_of(layer, x))


@pytest.mark.parametrize("grad", [False, True])
def test_the_cache_holds_one_latent_and_the_rotary_channels(grad):
    layer = layer_of("latent(rank=12, rotary=4)", 24, 4, causal=True)
    with torch.set_grad_enabled(grad):
        layer(torch.randn(3, 7, 24), cache=(cache := layer.new_cache()))
    assert cache.nbytes == 3 * 7 * (12 + 4) * 4


@pytest.mark.parametrize("position", ["alibi", "rope + alibi", "3"])
def test_its_position_must_be_a_rotation_or_none(position):
    with pytest.raises(RegardError, match="latent: position must be"):
        layer_of(f"latent(position={position})")
