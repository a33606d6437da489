import torch

from regard import attend
from tests.harness import equal, qkv
from tests.oracles import attend_equals, fla


def oracle(*x):
    naive = fla("stickbreaking_attn").naive_stickbreaking_attn
    return [result.transpose(1, 2) for result in naive(*(t.transpose(1, 2) for t in x))]


def test_it_equals_fla():
    attend_equals("stick-breaking", lambda *x: oracle(*x)[0], qkv(70, value_dim=8))


def test_the_weights_and_the_unused_mass_sum_to_1_and_no_token_sees_itself():
    x = qkv(9, value_dim=8)
    _, weights = attend(*x, "stick-breaking", return_weights=True)
    equal(weights.sum(-1) + oracle(*x)[1], torch.ones(2, 4, 9))
    assert not weights.triu().any()
