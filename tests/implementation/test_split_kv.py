import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from tests.harness import layer_of, qkv
from tests.oracles import attend_equals, layer_equals


@pytest.mark.parametrize("splits", [1, 3, 20, 100])
def test_it_equals_sdpa_when_some_ranges_or_all_are_empty(splits):
    mask = torch.rand(5, 20) < 0.5
    mask[0], mask[1, 3:] = False, False
    attend_equals(f"split-kv({splits})", lambda *x: sdpa(*x, mask), qkv(5, 20), mask=mask)


@pytest.mark.parametrize(
    "spec", ["learned-sinks", "sigmoid", "differential", "alibi + soft-cap(2)"]
)
def test_it_changes_nothing_for_the_parts_that_need_care(spec):
    split, whole = layer_of(f"{spec} + split-kv(3)", causal=True), layer_of(spec, causal=True)
    whole.projections, whole.chain = split.projections, split.chain[:-1]
    layer_equals(split, whole)
