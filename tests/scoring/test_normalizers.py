import math

import entmax
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from x_transformers.attend import Attend

from regard import attend
from tests.harness import equal, qkv
from tests.oracles import attend_equals

SUMMING_TO_1 = ["softmax", "sparsemax", "entmax"]


def weights_for(spec, scores):
    q, keys = torch.zeros(1, 1, len(scores), 1), scores.shape[1]
    k, v = torch.zeros(1, 1, keys, 1), torch.eye(keys)[None, None]
    return attend(q, k, v, spec, bias=scores)[0, 0]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("softmax", [0.5741, 0.3482, 0.0777]),
        ("sparsemax", [0.75, 0.25, 0]),
        ("entmax", [0.6740, 0.3260, 0]),
    ],
)
def test_a_row_worked_by_hand(spec, expected):
    equal(weights_for(spec, torch.tensor([[1, 0.5, -1]])), torch.tensor([expected]))


@pytest.mark.parametrize("spec", SUMMING_TO_1)
def test_rows_sum_to_1_and_ignore_a_constant(spec):
    scores = torch.randn(5, 70)
    scores[0] = 0  # Every key ties.
    equal(weights_for(spec, scores).sum(-1), torch.ones(5))
    equal(weights_for(spec, scores + 50 * torch.randn(5, 1)), weights_for(spec, scores))


@pytest.mark.pitfall("M8")
@pytest.mark.parametrize("spec", SUMMING_TO_1)
def test_huge_scores(spec):
    scores = torch.tensor([[1e4, 9e3, -1e4], [-1e30, -torch.inf, -torch.inf]])
    equal(weights_for(spec, scores), torch.tensor([[1.0, 0, 0], [1, 0, 0]]))


def test_softmax_equals_sdpa():
    attend_equals("softmax", sdpa, qkv(9, 70))


@pytest.mark.parametrize(
    ("spec", "oracle"), [("sparsemax", entmax.sparsemax), ("entmax", entmax.entmax15)]
)
def test_the_sparse_ones_equal_the_entmax_package(spec, oracle):
    mask = (torch.rand(9, 70) < 0.6).index_fill(1, torch.tensor(0), True)

    def expected(q, k, v):
        return oracle((q @ k.mT / 8**0.5).masked_fill(~mask, -torch.inf), dim=-1) @ v

    attend_equals(spec, expected, qkv(9, 70), mask=mask)


def test_sigmoid_equals_x_transformers():
    oracle, bias = Attend(sigmoid=True, causal=True), torch.full((4, 70, 70), -math.log(20))
    attend_equals("sigmoid(20)", lambda *x: oracle(*x, attn_bias=bias)[0], qkv(70), causal=True)
