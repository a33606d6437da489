import pytest
import torch
from attn_gym import masks as gym
from torch.nn.attention.flex_attention import and_masks, create_mask
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import LongformerConfig
from transformers.masking_utils import chunked_causal_mask_function
from transformers.models.longformer.modeling_longformer import LongformerSelfAttention

from regard import RegardError
from tests.harness import equal, in_chunks, layer_of, qkv, weights_of
from tests.oracles import attend_equals, layer_equals, seen, tie

TIME = 150
FORMULAS = {
    "dilated(5, 3)": lambda i, j: (i - j) % 3 == 0 and abs(i - j) < 15,
    "dilated(40, 2) + dilated(30, 3)": lambda i, j: (i - j) % 6 == 0 and abs(i - j) < 80,
    "chunked(50)": lambda i, j: i // 50 == j // 50,
    "longformer(4, 2)": lambda i, j: abs(i - j) < 4 or i < 2 or j < 2,
    "longformer(9, 1) + longformer(3, 5) + chunked(100)": lambda i, j: (
        (abs(i - j) < 9 or min(i, j) < 1)
        and (abs(i - j) < 3 or min(i, j) < 5)
        and (i < 100) == (j < 100)
    ),
}


def mask_of(formula):
    return torch.tensor([[formula(i, j) for j in range(TIME)] for i in range(TIME)])


@pytest.mark.parametrize("spec", FORMULAS)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("queries", [TIME, 7, 1])
def test_a_pattern_equals_sdpa_under_its_formula(spec, causal, queries):
    mask = mask_of(FORMULAS[spec])
    mask = (mask.tril() if causal else mask)[-queries:]
    attend_equals(spec, lambda *x: sdpa(*x, mask), qkv(queries, TIME), causal=causal)


def test_prefix_lm_equals_sdpa_under_its_formula():
    mask = mask_of(lambda i, j: j <= i or j < 70)
    attend_equals("prefix-lm(70)", lambda *x: sdpa(*x, mask), qkv(TIME))


@pytest.mark.parametrize(
    ("spec", "causal", "oracle"),
    [
        ("prefix-lm(3)", True, gym.generate_prefix_lm_mask(3)),
        ("prefix-lm(70)", True, gym.generate_prefix_lm_mask(70)),
        # attn-gym takes the greatest distance, where regard counts keys. Its window is causal,
        ("sliding-window(1)", True, gym.generate_sliding_window(0)),
        ("sliding-window(70)", True, gym.generate_sliding_window(69)),
        # and its dilated window is two-sided.
        ("sliding-window(9)", False, gym.generate_dilated_sliding_window(8, 1)),
        ("dilated(5, 3)", False, gym.generate_dilated_sliding_window(12, 3)),
        ("dilated(40, 2)", False, gym.generate_dilated_sliding_window(78, 2)),
        (
            "dilated(5, 3)",
            True,
            and_masks(gym.generate_dilated_sliding_window(12, 3), gym.causal_mask),
        ),
    ],
)
def test_a_pattern_equals_attn_gym(spec, causal, oracle):
    mask = create_mask(oracle, 1, 1, TIME, TIME, "cpu")
    assert torch.equal(seen(spec, TIME, causal=causal), mask[0, 0])
    attend_equals(spec, lambda *x: sdpa(*x, mask), qkv(TIME), causal=causal)


@pytest.mark.parametrize(
    ("spec", "twin"),
    [
        ("dilated(5, 1)", "sliding-window(5)"),
        ("longformer(5, 0)", "sliding-window(5)"),
        ("prefix-lm(0)", None),
        ("chunked(20)", None),
        ("longformer(19, 1)", None),
        (f"chunked({2**70}) + dilated({2**70}, 1) + longformer({2**70}, {2**70})", None),
    ],
)
def test_identities(spec, twin):
    assert torch.equal(seen(spec, 20, causal=True), seen(twin, 20, causal=True))


def test_chunks_count_from_the_first_real_token_as_in_transformers():
    padding, i = torch.tensor([3, 0]), torch.arange(20)
    real = i >= padding[:, None]
    rows = torch.arange(2)[:, None, None]
    expected = chunked_causal_mask_function(6, padding)(rows, 0, i[:, None], i)
    layer = layer_of("chunked(6)", causal=True)
    found = weights_of(layer, torch.randn(2, 20, 16), key_mask=real)[:, 0] > 0
    assert torch.equal(found[real], expected[real])


def test_longformer_equals_transformers():
    layer = layer_of("longformer(5, 2)")
    config = LongformerConfig(hidden_size=16, num_attention_heads=2, attention_window=[8])
    oracle = tie(layer, LongformerSelfAttention(config, 0), "query key value")
    tie(layer, oracle, "query_global key_global value_global")
    chosen = (torch.arange(64) < 2).expand(2, -1)

    def expected(x):
        return layer.projections.output(oracle(x, chosen * 1e4, chosen & False, chosen, True)[0])

    layer_equals(layer, expected, time=64)


@pytest.mark.pitfall("C5")
@pytest.mark.parametrize(
    ("spec", "kept"), [("dilated(4, 3)", 9), ("chunked(6)", 5), ("longformer(5, 2)", 6)]
)
@torch.no_grad()
def test_the_cache_stops_at_the_keys_that_a_later_query_can_need(spec, kept):
    layer, x = layer_of(spec, causal=True), torch.randn(1, 60, 16)
    cache = layer.new_cache()
    equal(in_chunks(layer, x, [3, 27, *[1] * 30], cache), layer(x))
    assert cache.nbytes == kept * 2 * 16 * 4


def test_a_prefix_must_reach_the_cache_whole():
    layer, x = layer_of("prefix-lm(5)"), torch.randn(2, 9, 16)
    equal(in_chunks(layer, x, [5, 1, 3], layer.new_cache()), layer(x))
    with pytest.raises(RegardError, match=r"first 5 tokens.*holds 4"):
        in_chunks(layer, x, [4, 5], layer.new_cache())
