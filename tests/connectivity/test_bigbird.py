import math

import pytest
import torch
from transformers import BigBirdConfig
from transformers.models.big_bird import modeling_big_bird as big_bird

from regard import attend
from tests.harness import equal, layer_of, qkv, weights_of
from tests.oracles import eager, layer_equals, tie


def blocks_seen(spec, time, size, heads=3, **options):
    """[head, query block, key block], having checked that blocks are seen whole."""
    layer, x = layer_of(spec, 4 * heads, heads, **options), torch.zeros(1, time, 4 * heads)
    seen, block = weights_of(layer, x)[0] > 0, torch.arange(time) // size
    blocks = seen[:, ::size, ::size]
    assert torch.equal(seen, blocks[:, block][:, :, block])
    return blocks


def test_it_equals_transformers():
    """In evaluation the oracle's random block is block 0, which it thus counts twice."""
    size, time = 4, 48
    layer = layer_of(f"bigbird({size}, random=0)")
    config = BigBirdConfig(hidden_size=16, num_attention_heads=2, block_size=size)
    config.num_random_blocks = 1
    oracle = tie(layer, big_bird.BigBirdBlockSparseAttention(eager(config)), "query key value")
    masks = big_bird.BigBirdModel.create_masks_for_block_sparse_attn(torch.ones(2, time), size)
    blocked, band, rows, columns = masks
    twice = torch.zeros(time, time)
    twice[size:-size, :size] = math.log(2)

    def theirs(x):
        return layer.projections.output(oracle(x, band, rows, columns, blocked, blocked)[0])

    layer_equals(layer, theirs, time, bias=twice)


@pytest.mark.parametrize(("time", "random"), [(59, 3), (24, 3), (27, 4), (30, 1)])
def test_each_row_adds_that_many_distinct_blocks_to_the_fixed_ones(time, random):
    fixed = blocks_seen("bigbird(3, 0)", time, 3)
    seen = blocks_seen(f"bigbird(3, {random})", time, 3)
    assert (seen | ~fixed).all()
    assert torch.equal((seen & ~fixed).sum(-1), (~fixed).sum(-1).clamp(max=random))


def test_the_random_blocks_vary_with_head_seed_and_depth_and_with_nothing_else():
    seen = blocks_seen("bigbird(2)", 60, 2)
    assert torch.equal(seen, blocks_seen("bigbird(2)", 60, 2))
    assert not torch.equal(seen[0], seen[1])
    assert not torch.equal(seen, blocks_seen("bigbird(2, seed=5)", 60, 2))
    assert not torch.equal(seen, blocks_seen("bigbird(2)", 60, 2, depth=1))


def test_every_other_block_is_drawn_about_as_often():
    q = torch.zeros(1, 2000, 12, 1)
    seen = attend(q, q, q, "bigbird(1, 2)", return_weights=True)[1][0, :, 5] > 0
    equal(seen[:, [1, 2, 3, 7, 8, 9, 10]].float().mean(0), torch.full((7,), 2 / 7), 0.03)


def test_it_is_full_attention_for_as_long_as_it_says_that_it_covers():
    layer, full, x = layer_of("bigbird(3, 2)"), layer_of(None), torch.randn(1, 40, 16)
    full.load_state_dict(layer.state_dict())
    for length, covered in [(18, True), (19, False)]:
        real = torch.arange(40)[None] < length  # The padding keeps it off the short cut.
        same = torch.allclose(layer(x, key_mask=real)[real], full(x[:, :length])[0], atol=1e-5)
        assert same == covered == bool(layer.mechanism.idle_parts(length))


def test_fewer_queries_are_the_last_ones():
    q, k, v = qkv(30, kv_heads=2)
    equal(attend(q[:, :, -9:], k, v, "bigbird(2, 1)"), attend(q, k, v, "bigbird(2, 1)")[:, :, -9:])
