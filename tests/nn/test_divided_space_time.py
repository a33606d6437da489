import pytest
import torch
from transformers import TimesformerConfig
from transformers.models.timesformer.modeling_timesformer import TimesformerLayer

import regard
from regard.nn import DividedSpaceTime
from tests.harness import on, randomised
from tests.modules import fused, module_equals, renamed


def test_it_equals_transformers_layer():
    block = randomised(DividedSpaceTime(8, 2, (3, 2, 4), hidden=12))
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12}
    config = TimesformerConfig(
        image_size=4, patch_size=1, num_frames=3, layer_norm_eps=1e-5, **sizes
    )
    oracle = TimesformerLayer(config, 0).eval()
    weights = renamed(
        {
            "temporal_layernorm": block.time_norm,
            "temporal_dense": block.time_output,
            "layernorm_before": block.space_norm,
            "layernorm_after": block.feed_forward_norm,
            "intermediate.dense": block.feed_forward[0],
            "output.dense": block.feed_forward[2],
        }
    )
    for name, layer in {"temporal_attention": block.time, "attention": block.space}.items():
        weights |= renamed({f"{name}.output.dense": layer.projections.output})
        weights |= {
            f"{name}.attention.qkv.{kind}": fused(layer, kind) for kind in ("weight", "bias")
        }
    # The oracle orders its tokens by patch, and then by frame.
    order = torch.cat([torch.tensor([0]), 1 + torch.arange(24).view(3, 8).T.flatten()])

    def theirs(x):
        (out,) = torch.func.functional_call(oracle, weights, x[:, order], strict=True)
        return out[:, order.argsort()]

    with on("native"):
        module_equals(block, theirs, torch.randn(2, 25, 8))


def test_a_pattern_acts_within_frames_and_not_across_them():
    block = DividedSpaceTime(8, 2, (3, 2, 4), spec="axial", class_token=False, depth=1)
    with regard.record(block) as maps:
        block(torch.randn(2, 24, 8))
    assert maps["time"].shape == (16, 2, 3, 3) and maps["time"].all()
    assert torch.equal(maps["space"][5, 0] > 0, torch.block_diag(*torch.ones(2, 4, 4)) > 0)


def test_what_does_not_fit_the_grid_is_refused():
    with pytest.raises(regard.RegardError, match="class_token=False"):
        DividedSpaceTime(8, 2, (3, 2, 4), spec="swin")
    with pytest.raises(regard.RegardError, match="a class token and 3 x 2 x 4 patches"):
        DividedSpaceTime(8, 2, (3, 2, 4))(torch.randn(2, 24, 8))
