import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from tests.harness import equal, layer_of


@pytest.mark.parametrize(("spec", "heads"), [("unprojected", 2), ("unprojected(heads=4)", 4)])
def test_each_head_attends_on_its_share_of_the_channels(spec, heads):
    x, h = torch.randn(2, 5, 16), torch.randn(2, 9, 16)
    shares = zip(x.chunk(heads, -1), h.chunk(heads, -1), strict=True)
    equal(layer_of(spec)(x, h), torch.cat([sdpa(q, k, k) for q, k in shares], -1))
