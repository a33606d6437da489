import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

import regard
from regard import RegardError
from tests.harness import layer_of
from tests.oracles import layer_equals, merged, projected

LAYOUTS = [("multi-query", 1), ("grouped-query(2)", 2), ("grouped-query(6)", 6)]


@pytest.mark.parametrize(("spec", "groups"), LAYOUTS)
def test_it_equals_sdpa_and_multi_head_with_each_kv_head_repeated_in_place(spec, groups):
    layer = layer_of(spec, 24, 6)

    def repeated(x):
        q, k, v = projected(layer, x)
        return merged(layer, sdpa(q, *(t.repeat_interleave(6 // groups, 1) for t in (k, v))))

    layer_equals(layer, lambda x: merged(layer, sdpa(*projected(layer, x), enable_gqa=True)))
    layer_equals(layer, repeated)


@pytest.mark.parametrize(("spec", "groups"), LAYOUTS)
def test_the_cache_holds_only_the_kv_heads(spec, groups):
    layer = layer_of(spec, 24, 6, causal=True)
    layer(torch.randn(1, 7, 24), cache=(cache := layer.new_cache()))
    assert cache.nbytes == 7 * groups * (4 + 4) * 4


@pytest.mark.parametrize(("heads", "groups"), [(1, 1), (4, 1), (8, 2), (10, 2), (12, 3), (32, 8)])
def test_the_default_is_written_into_the_layers_spec(heads, groups):
    spec = layer_of("grouped-query", 2 * heads, heads).mechanism.spec
    assert f"grouped-query(kv_heads={groups})" in str(spec)


def test_groups_that_do_not_divide_the_heads_are_refused():
    with pytest.raises(RegardError, match="Choose kv_heads from: 1, 2, 3, 6"):
        layer_of("grouped-query(4)", 24, 6)


@pytest.mark.parametrize("spec", ["multi-query", "grouped-query(2)"])
def test_attend_refuses_keys_with_other_heads_than_the_spec_names(spec):
    x = torch.randn(1, 4, 3, 8)
    with pytest.raises(regard.RegardError, match="k and v have 4 heads"):
        regard.attend(x, x, x, spec)
