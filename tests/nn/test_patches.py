import pytest
import torch
from transformers import ViTConfig
from transformers.models.vit.modeling_vit import ViTEmbeddings

from regard import RegardError
from regard.nn import PatchEmbedding
from tests.harness import randomised
from tests.modules import module_equals
from tests.oracles import with_weights


def test_it_equals_transformers_embeddings():
    module = randomised(PatchEmbedding(3, 8, (12, 20), 4))
    weights = {
        "cls_token": module.class_token[None, None],
        "position_embeddings": module.positions[None],
        "patch_embeddings.projection.weight": module.project.weight.view(8, 3, 4, 4),
        "patch_embeddings.projection.bias": module.project.bias,
    }
    oracle = ViTEmbeddings(ViTConfig(hidden_size=8, image_size=(12, 20), patch_size=4))
    module_equals(module, with_weights(oracle, weights), torch.randn(2, 3, 12, 20))


@pytest.mark.parametrize(("patch", "sides"), [(2, (1, 2, 2)), ((2, 3, 4), (2, 3, 4))])
def test_a_clips_patches_are_a_strided_convolution(patch, sides):
    module = randomised(PatchEmbedding(3, 8, (4, 6, 8), patch, class_token=False, positions=False))

    def convolved(x):
        kernel = module.project.weight.view(8, 3, *sides)
        return torch.conv3d(x, kernel, module.project.bias, sides).flatten(2).mT

    module_equals(module, convolved, torch.randn(2, 3, 4, 6, 8))


def test_sizes_that_do_not_fit_are_refused():
    with pytest.raises(RegardError, match="16 x 16 do not tile an input of 28 x 32"):
        PatchEmbedding(1, 8, (28, 32))
    with pytest.raises(RegardError, match=r"this one is \[2, 1, 8, 4\]"):
        PatchEmbedding(1, 8, (4, 8), 4)(torch.zeros(2, 1, 8, 4))
