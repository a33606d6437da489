import pytest
import torch

from tests.harness import equal, layer_of


@pytest.mark.parametrize("score", ["bahdanau", "luong-concat", "luong-general", "coverage"])
@pytest.mark.parametrize("groups", [1, 2])
def test_the_heads_of_a_group_share_its_map_of_the_keys(score, groups):
    grouped = layer_of(f"{score} + grouped-query({groups})", heads=4)
    full, shared = layer_of(f"{score} + multi-head", heads=4), grouped.state_dict()
    for name, weight in full.state_dict().items():
        if weight.shape != shared[name].shape:
            repeated = shared[name].unflatten(0, (groups, -1)).repeat_interleave(4 // groups, 0)
            shared[name] = repeated.flatten(0, 1)
    full.load_state_dict(shared)
    z, h = torch.randn(2, 3, 16), torch.randn(2, 5, 16)
    equal(grouped(z, h), full(z, h))
