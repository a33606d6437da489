import pytest
import torch
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb
from transformers.models.qwen2_vl import configuration_qwen2_vl as configuration
from transformers.models.qwen2_vl import modeling_qwen2_vl as qwen

from regard import RegardError
from regard.core.place import Place
from regard.parts import RoPE, RoPEND
from tests.harness import equal, layer_of


def test_two_axes_equal_qwen2_vls_vision_tower():
    x, at = torch.randn(1, 3, 9, 16), torch.randint(30, (1, 9, 2))
    config = configuration.Qwen2VLVisionConfig(embed_dim=16, num_heads=1)
    cos, sin = qwen.Qwen2VLVisionRotaryEmbedding(config)(x, at[0])
    equal(RoPEND()(x, Place(coordinates=at)), apply_rotary_pos_emb(x, x, cos[None], sin[None])[0])


def test_three_axes_equal_qwen2_vl():
    x, at = torch.randn(2, 3, 9, 128), torch.randint(30, (2, 9, 3))
    rope = {"rope_type": "default", "rope_theta": 10000.0}
    config = configuration.Qwen2VLTextConfig(
        hidden_size=128, num_attention_heads=1, rope_parameters=rope
    )
    waves = qwen.Qwen2VLRotaryEmbedding(config)(x, at.permute(2, 0, 1))
    equal(RoPEND(3)(x, Place(coordinates=at)), apply_rotary_pos_emb(x, x, *waves)[0])


def test_three_equal_coordinates_are_rope():
    x, place = torch.randn(2, 3, 9, 16), Place(torch.arange(9)[None])
    equal(RoPEND(3)(x, place), RoPE()(x, place))


@pytest.mark.parametrize(("grid", "sizes"), [("2, [4]", (6, 4)), ("3, [3, 4]", (2, 3, 4))])
def test_a_grid_reads_the_tokens_row_by_row(grid, sizes):
    gridded, placed = layer_of(f"rope-nd({grid})"), layer_of(f"rope-nd({len(sizes)})")
    placed.projections, x = gridded.projections, torch.randn(2, 24, 16)
    equal(gridded(x), placed(x, positions=torch.cartesian_prod(*map(torch.arange, sizes))[None]))


@pytest.mark.parametrize(
    ("spec", "message"),
    [("rope-nd", r"rope-nd\(axes=3\)"), ("rope", "use rope-nd"), ("alibi", "Only rope-nd")],
)
def test_coordinates_that_would_be_ignored_are_refused(spec, message):
    with pytest.raises(RegardError, match=message):
        layer_of(spec)(torch.randn(2, 5, 16), positions=torch.zeros(2, 5, 3, dtype=torch.long))
