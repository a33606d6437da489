from types import SimpleNamespace

import pytest
from transformers.models.gemma2.modeling_gemma2 import eager_attention_forward

from regard import attend
from tests.harness import equal, qkv
from tests.oracles import attend_equals, future


@pytest.mark.parametrize("cap", [0.5, 3])
def test_it_equals_gemma_2(cap):
    module = SimpleNamespace(num_key_value_groups=2, head_dim=8, training=False)

    def gemma(q, k, v):
        return eager_attention_forward(module, q, k, v, future(70), softcap=cap)[0].transpose(1, 2)

    attend_equals(f"soft-cap({cap})", gemma, qkv(70, kv_heads=2), causal=True)


def test_a_huge_cap_changes_nothing():
    x = qkv(70)
    equal(attend(*x, "soft-cap(1e6)"), attend(*x))
