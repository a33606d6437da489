import pytest
import torch

from regard.decoding.likeliest import likeliest


@pytest.mark.parametrize("size", [7, 4096, 5003])
@pytest.mark.parametrize("count", [1, 4])
def test_it_equals_topk_wherever_the_best_lie(size, count):
    scores = torch.randn(6, size)
    scores[0, -3:] += 9  # Past the last whole block.
    scores[1, :5] += 9  # In one block.
    scores[2, 5:] = -torch.inf
    assert all(map(torch.equal, likeliest(scores, count), scores.topk(count)))
