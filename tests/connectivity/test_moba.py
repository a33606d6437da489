import pytest
import torch

from regard import attend
from tests.harness import equal, plain, qkv
from tests.oracles import attend_equals, seen


def by_loop(q, k, size, blocks, bias=None):
    """The mask, one query at a time."""
    k, time = k.repeat_interleave(q.shape[1] // k.shape[1], dim=1), q.shape[2]
    mask = torch.zeros(*q.shape[:3], time, dtype=torch.bool)
    for b, h, i in torch.ones(q.shape[:3]).nonzero().tolist():
        earlier = [slice(n * size, (n + 1) * size) for n in range(i // size)]
        ratings = [q[b, h, i] @ k[b, h, block].mean(0) / q.shape[3] ** 0.5 for block in earlier]
        if bias is not None:
            ratings = [r + bias[i, block].mean() for r, block in zip(ratings, earlier, strict=True)]
        for n in torch.tensor(ratings).argsort(descending=True)[: blocks - 1]:
            mask[b, h, i, earlier[n]] = True
        mask[b, h, i, i - i % size : i + 1] = True
    return mask


@pytest.mark.parametrize(("size", "blocks", "biased"), [(4, 3, False), (3, 2, True), (5, 1, False)])
def test_it_equals_a_loop_over_the_formula(size, blocks, biased):
    q, k, v = qkv(27, kv_heads=2)
    bias = torch.randn(27, 27) if biased else None
    mask = by_loop(q, k, size, blocks, bias)
    spec = f"moba({size}, {blocks})"
    attend_equals(spec, lambda *x: plain(*x, bias, mask=mask), (q, k, v), bias=bias)


def test_it_is_causal_attention_while_its_blocks_cover_the_keys_whatever_is_masked():
    x, mask = qkv(30), torch.rand(30, 30) < 0.7
    sparse, dense = attend(*x, "moba(4, 3)", mask=mask), attend(*x, causal=True, mask=mask)
    equal(sparse[:, :, :12], dense[:, :, :12])
    assert not torch.allclose(sparse[:, :, 12], dense[:, :, 12])


def test_of_equal_blocks_the_latest_win():
    assert seen("moba(2, 3)", 11)[10].nonzero().flatten().tolist() == [6, 7, 8, 9, 10]


@pytest.mark.parametrize("queries", [1, 7, 33])
def test_the_last_query_stands_at_the_last_key(queries):
    q, k, v = qkv(33, 30)
    square = torch.nn.functional.pad(attend(q[:, :, 3:], k, v, "moba(4, 2)"), (0, 0, 3, 0))
    equal(attend(q[:, :, -queries:], k, v, "moba(4, 2)"), square[:, :, -queries:])
