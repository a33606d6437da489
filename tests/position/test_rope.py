import cmath

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import LlamaConfig
from transformers.models.gptj import modeling_gptj as gptj
from transformers.models.llama import modeling_llama as llama
from transformers.models.qwen3_next import modeling_qwen3_next as qwen

from regard import RegardError, attend
from regard.core.place import Place
from regard.parts import RoPE
from tests.harness import equal, layer_of, qkv, weights_of

POSITIONS = torch.tensor([[0, 1, 2, 3, 4], [3, 9, 10, 50, 77]])


def llama_waves(x, positions, channels, base=10000.0):
    rope = {"rope_type": "default", "rope_theta": base}
    config = LlamaConfig(hidden_size=channels, num_attention_heads=1, rope_parameters=rope)
    return llama.LlamaRotaryEmbedding(config)(x, positions)


@pytest.mark.parametrize("base", [10000.0, 50.0])
def test_the_half_layout_equals_llama(base):
    x = torch.randn(2, 3, 5, 16)
    expected, _ = llama.apply_rotary_pos_emb(x, x, *llama_waves(x, POSITIONS, 16, base))
    equal(RoPE(base)(x, Place(POSITIONS)), expected)


def test_the_interleaved_layout_equals_gptj():
    x = torch.randn(2, 3, 5, 16)
    sin, cos = gptj.create_sinusoidal_positions(80, 16)[POSITIONS].chunk(2, -1)
    expected = gptj.apply_rotary_pos_emb(x.transpose(1, 2), sin, cos).transpose(1, 2)
    equal(RoPE(layout="interleaved")(x, Place(POSITIONS)), expected)


@pytest.mark.parametrize(("rope", "dim"), [(RoPE(channels=6), 16), (RoPE(), 7)])
def test_a_partial_rotation_equals_qwen3_next(rope, dim):
    x = torch.randn(2, 3, 5, dim)
    expected, _ = qwen.apply_rotary_pos_emb(x, x, *llama_waves(x, POSITIONS, 6))
    equal(rope(x, Place(POSITIONS)), expected)


def test_attend_rotates_q_at_the_last_positions_and_never_v():
    q, k, v = qkv(3, 9)
    rotated = RoPE()(q, Place(torch.arange(6, 9)[None])), RoPE()(k, Place(torch.arange(9)[None]))
    equal(attend(q, k, v, "rope"), sdpa(*rotated, v))


def test_a_layer_rotates_as_attend_does():
    x = torch.randn(2, 1, 9, 16)
    equal(layer_of("rope + unprojected", heads=1)(x[:, 0]), attend(x, x, x, "rope")[:, 0])


@pytest.mark.pitfall("C7")
@pytest.mark.parametrize("layout", ["half", "interleaved"])
@pytest.mark.parametrize("shift", [32, 10**7], ids=["C7-near", "C7-far"])
def test_it_keeps_norms_and_scores_ignore_a_common_shift(layout, shift):
    rope, (q, k, _) = RoPE(layout=layout), qkv(5)
    equal(rope(q, Place(POSITIONS + shift)).norm(dim=-1), q.norm(dim=-1))
    equal(*(rope(q, Place(at)) @ rope(k, Place(at)).mT for at in (POSITIONS, POSITIONS + shift)))


def test_the_layouts_differ_by_even_channels_then_odd():
    x, order = torch.randn(2, 3, 5, 8), [0, 2, 4, 6, 1, 3, 5, 7]
    equal(
        RoPE(layout="interleaved")(x, Place(POSITIONS))[..., order],
        RoPE()(x[..., order], Place(POSITIONS)),
    )


@pytest.mark.pitfall("C6")
def test_positions_that_bfloat16_cannot_tell_apart_get_their_own_rotations():
    positions = [256, 257, 4096, 4097]
    x = torch.tensor([1.0, 0.0]).expand(1, 1, 4, 2).bfloat16()
    with torch.autocast("cpu"):
        turned = RoPE()(x, Place(torch.tensor([positions])))
    assert turned.dtype == torch.bfloat16
    equal(
        turned[0, 0], torch.view_as_real(torch.tensor([cmath.rect(1, p) for p in positions])), 2e-2
    )


@pytest.mark.pitfall("C6")
@pytest.mark.parametrize("how", ["cast", "autocast"])
@torch.no_grad()
def test_a_bfloat16_layer_keeps_distant_positions(how):
    layer = layer_of("rope + sliding-window(4)", causal=True).bfloat16().float()
    x = (torch.randn(1, 4098, 16) / 2).bfloat16()
    expected = layer(x.float())
    with torch.autocast("cpu", enabled=how == "autocast"):
        found = layer.bfloat16()(x) if how == "cast" else layer(x.float())
    assert found.dtype == torch.bfloat16
    equal(found[:, [256, 257, 4096, 4097]], expected[:, [256, 257, 4096, 4097]], 2e-2)


@pytest.mark.pitfall("C3")
def test_positions_start_at_the_first_real_token_and_skip_padding():
    layer, x = layer_of("rope"), torch.randn(1, 6, 16)
    real = torch.tensor([False, True, False, False, True, True])
    padded = weights_of(layer, x, key_mask=real[None])
    equal(padded[:, :, real][..., real], weights_of(layer, x[:, real]))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("rope(channels=3)", "must be even"),
        ("rope(channels=10)", "10 channels of heads that are 8 wide"),
        ("rope(layout=split)", "half or interleaved"),
        ("rope(base=0)", "above 0"),
    ],
)
def test_bad_arguments_are_refused(spec, message):
    with pytest.raises(RegardError, match=message):
        attend(*qkv(3), spec)
