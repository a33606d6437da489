import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from regard import attend
from tests.harness import each_backend, equal, equals_plain, on, qkv, with_gradients


@each_backend
@pytest.mark.parametrize("kv_heads", [1, 2, 6])
def test_it_equals_pytorch(backend, kv_heads):
    x = qkv(19, 31, heads=6, kv_heads=kv_heads)
    with on(backend):
        found = with_gradients(attend, *x)
    equal(found, with_gradients(lambda *x: sdpa(*x, enable_gqa=True), *x))


def test_the_scale_may_come_from_the_spec_or_the_call():
    x = qkv(5, 9)
    equal(attend(*x, "scaled-dot(0.7)"), sdpa(*x, scale=0.7))
    equal(attend(*x, "scaled-dot(0.1)", scale=0.7), sdpa(*x, scale=0.7))


@each_backend
@pytest.mark.parametrize("scale", [0.0, -0.5])
def test_a_scale_of_zero_or_less_keeps_the_causal_mask(backend, scale):
    equals_plain(backend, *qkv(9), causal=True, scale=scale)


@each_backend
@pytest.mark.parametrize("constant", [0, 50])
def test_softmax_by_hand_whatever_constant_is_added(backend, constant):
    scores = torch.tensor([1, 0.5, -1]).view(1, 1, 3, 1) + constant
    with on(backend):
        out = attend(torch.ones(1, 1, 1, 1), scores, torch.eye(3)[None, None])
    equal(out.flatten(), torch.tensor([0.5741, 0.3482, 0.0777]))
