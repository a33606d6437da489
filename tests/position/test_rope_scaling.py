import pytest
import torch
from transformers import LlamaConfig
from transformers.models.llama import modeling_llama as llama

from regard import RegardError
from regard.core.place import Place
from regard.parts import RoPE, RoPEScaling
from tests.harness import equal, in_chunks, layer_of

PLACE = Place(torch.arange(0, 200, 7)[None])


@pytest.fixture
def x():
    return torch.randn(2, 3, PLACE.positions.shape[1], 32)


@pytest.mark.parametrize("method", ["linear", "dynamic", "yarn", "llama3"])
@pytest.mark.parametrize("trained", [4, 64, 4096])
def test_it_equals_transformers(x, method, trained):
    rope = {"rope_type": method, "rope_theta": 500.0, "factor": 3.0}
    if method in ("yarn", "llama3"):
        rope["original_max_position_embeddings"] = trained
    if method == "llama3":
        rope |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
    config = LlamaConfig(
        hidden_size=32,
        num_attention_heads=1,
        max_position_embeddings=trained if method == "dynamic" else 3 * trained,
        rope_parameters=rope,
    )
    waves = llama.LlamaRotaryEmbedding(config)(x, PLACE.positions)
    expected, _ = llama.apply_rotary_pos_emb(x, x, *waves)
    equal(RoPEScaling(method, 3, trained, base=500)(x, PLACE), expected)


def test_ntk_is_rope_with_a_larger_base(x):
    equal(RoPEScaling("ntk", 3)(x, PLACE), RoPE(10000 * 3 ** (32 / 30))(x, PLACE))


@pytest.mark.parametrize("method", ["linear", "ntk", "yarn", "llama3"])
def test_a_static_factor_of_1_changes_nothing(x, method):
    equal(RoPEScaling(method, 1, trained=64)(x, PLACE), RoPE()(x, PLACE))


def test_dynamic_scaling_follows_each_sequences_own_length():
    layer, x = layer_of("rope-scaling(dynamic, trained=8)"), torch.randn(1, 40, 16)
    real, segments = torch.arange(40)[None] < 37, (torch.arange(40)[None] >= 12).long()
    apart = torch.cat([layer(x[:, :12]), layer(x[:, 12:37])], dim=1)
    equal(layer(x, key_mask=real, segments=segments)[:, :37], apart)


def test_dynamic_scaling_takes_a_cache_only_up_to_the_trained_length():
    layer, x = layer_of("rope-scaling(dynamic, trained=8)", causal=True), torch.randn(1, 9, 16)
    equal(in_chunks(layer, x[:, :8], [5, 3], cache := layer.new_cache()), layer(x[:, :8]))
    with pytest.raises(RegardError, match="cache cannot combine beyond 8 tokens"):
        layer(x[:, 8:], cache=cache)
