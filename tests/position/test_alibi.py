import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers.models.bloom.modeling_bloom import build_alibi_tensor
from x_transformers.x_transformers import AlibiPositionalBias

from tests.harness import qkv
from tests.oracles import attend_equals, future


@pytest.mark.parametrize("heads", [1, 3, 6, 8, 12, 20])
def test_it_equals_x_transformers_and_bloom(heads):
    bias = AlibiPositionalBias(heads)(9, 70)
    attend_equals("alibi", lambda *x: sdpa(*x, bias), qkv(9, 70, heads=heads))
    by_key = build_alibi_tensor(torch.ones(1, 70), heads, torch.float32) + future(70)
    attend_equals("alibi", lambda *x: sdpa(*x, by_key), qkv(70, heads=heads), causal=True)
