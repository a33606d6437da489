import torch
from x_transformers.attend import Attend

from regard import attend
from tests.harness import equal, qkv
from tests.oracles import attend_equals, seen


def test_it_equals_x_transformers():
    mask = torch.rand(2, 1, 9, 70) < 0.5
    oracle = Attend(sparse_topk=5)
    attend_equals("top-k(5)", lambda *x: oracle(*x, mask=mask)[0], qkv(9, 70), mask=mask)


def test_a_row_with_fewer_allowed_keys_keeps_them_all():
    x = qkv(20)
    equal(attend(*x, "top-k(8)", causal=True)[:, :, :8], attend(*x, causal=True)[:, :, :8])
    equal(attend(*x, "top-k(20)"), attend(*x))


def test_ties_keep_more_than_k():
    assert seen("top-k(2)", 6).all()
