import torch
from x_transformers.attend import Attend

import regard
from tests.harness import equal, layer_of
from tests.oracles import layer_equals, merged, projected


def test_it_equals_x_transformers():
    layer = layer_of("talking-heads", 16, 4, causal=True)
    oracle = Attend(heads=4, causal=True, pre_talking_heads=True, post_talking_heads=True)
    first, second = oracle.pre_softmax_talking_heads, oracle.post_softmax_talking_heads
    del first.weight, second.weight

    def expected(x):
        mixes = layer.stages["talking-heads"]
        first.weight = (mixes.of_scores - torch.eye(4))[..., None, None]
        second.weight = mixes.of_weights[..., None, None]
        return merged(layer, oracle(*projected(layer, x))[0])

    layer_equals(layer, expected)


def test_it_starts_as_plain_attention_even_under_a_mask_for_each_head():
    talking, plain = regard.Attention("talking-heads", 16, 4), regard.Attention(None, 16, 4)
    plain.projections, x, mask = (
        talking.projections,
        torch.randn(2, 9, 16),
        torch.rand(4, 9, 9) < 0.3,
    )
    equal(talking(x, mask=mask), plain(x, mask=mask))
