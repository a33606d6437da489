import torch
from torch_geometric.nn.aggr.utils import InducedSetAttentionBlock, PoolingByMultiheadAttention

from regard.nn import InducedSetBlock, SetPooling
from tests.harness import equal, on, randomised, with_gradients
from tests.modules import fused, module_equals, renamed

REAL = torch.arange(9) < torch.tensor([[9], [5]])


def weights_of(at, block):
    weights = renamed(
        {
            f"{at}.attn.out_proj": block.attention.projections.output,
            f"{at}.layer_norm1": block.attention_norm,
            f"{at}.lin": block.feed_forward,
            f"{at}.layer_norm2": block.feed_forward_norm,
        }
    )
    return weights | {
        f"{at}.attn.in_proj_{n}": fused(block.attention, n) for n in ("weight", "bias")
    }


def run(oracle, weights, *inputs):
    return torch.func.functional_call(oracle, weights, inputs, strict=True)


def test_pooling_equals_torch_geometrics():
    module, oracle = randomised(SetPooling(8, 2, 3)), PoolingByMultiheadAttention(8, 3, 2)
    weights = weights_of("mab", module.block) | renamed({"lin": module.members})
    weights["seed"] = module.queries[None]
    with on("native"):
        x = torch.randn(2, 9, 8)
        module_equals(module, lambda x: run(oracle, weights, x, REAL), x, key_mask=REAL)


def test_the_induced_block_equals_torch_geometrics_on_each_sets_members():
    module, oracle = randomised(InducedSetBlock(8, 2, 3)), InducedSetAttentionBlock(8, 3, 2)
    weights = weights_of("mab1", module.gather) | weights_of("mab2", module.spread)
    weights["ind"], x = module.points[None], torch.randn(2, 9, 8)
    module_equals(module, lambda x: run(oracle, weights, x), x)
    equal(module(x, REAL)[REAL], run(oracle, weights, x, REAL)[REAL])


def test_order_does_not_show_in_pooling_and_passes_through_the_induced_block():
    pool, block = randomised(SetPooling(8, 2)), randomised(InducedSetBlock(8, 2, spec="cosine"))
    x, order = torch.randn(2, 9, 8), torch.randperm(9)
    equal(pool(x[:, order]), pool(x))
    equal(block(x[:, order]), block(x)[:, order])


def test_nan_in_padding_reaches_no_result_and_no_gradient():
    block, x = randomised(InducedSetBlock(8, 2)), torch.randn(2, 9, 8)
    spoiled = x.where(REAL[..., None], torch.nan)
    equal(*(with_gradients(lambda x: block(x, REAL), each) for each in (spoiled, x)))
    block(spoiled, REAL).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in block.parameters())
