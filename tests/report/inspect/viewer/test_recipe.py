from dataclasses import replace

import pytest
import torch

from regard.report.inspect.viewer.recipe import find_recipe
from tests.report.inspect.viewer.made_up import attention, tokens

SEQUENCES = {"source": tokens(list("abcdefg")), "target": tokens(list("wxyz"))}


@pytest.mark.parametrize("scale", [0.5, 1.0])
def test_a_bias_by_offset_is_found(scale):
    table = torch.randn(3, 10)
    bias = table[:, torch.arange(7) - torch.arange(4)[:, None] + 3]
    recipe = find_recipe(attention(SEQUENCES, "cross", 0, bias=bias, scale=scale))
    assert recipe.scale == scale
    torch.testing.assert_close(recipe.bias[:, 0], table)
    assert 0 < recipe.error < 1e-4


def test_a_causal_mask_is_a_bias_by_offset():
    recipe = find_recipe(attention(SEQUENCES, "decoder", 0))
    assert recipe.bias[0, 0].isneginf().tolist() == [False] * 4 + [True] * 3


def test_what_a_recipe_would_get_wrong_has_none():
    layer = attention(SEQUENCES, "encoder", 0)
    one_masked = torch.zeros(7, 7)
    one_masked[3, 4] = -torch.inf
    assert find_recipe(layer) is not None
    assert find_recipe(attention(SEQUENCES, "encoder", 0, bias=torch.randn(7, 7))) is None
    assert find_recipe(attention(SEQUENCES, "encoder", 0, bias=one_masked)) is None
    assert find_recipe(replace(layer, weights=layer.scores.sigmoid())) is None
    assert find_recipe(replace(layer, weights=layer.weights * torch.nan)) is None
