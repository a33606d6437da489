from unittest import mock

import pytest
import torch
from transformers.models.informer.modeling_informer import InformerProbSparseAttention

import regard
from regard.parts import ProbSparse
from tests.harness import equal, layer_of, on, qkv, weights_of
from tests.oracles import layer_equals, tie


@pytest.mark.parametrize(("time", "factor", "sampled"), [(70, 5, 25), (33, 2, 8), (9, 5, 9)])
def test_it_equals_transformers_informer_on_the_same_sample(time, factor, sampled):
    layer = layer_of(ProbSparse(factor))
    oracle = InformerProbSparseAttention(16, 2, sampling_factor=factor)
    tie(layer, oracle, "q_proj k_proj v_proj out_proj")
    sample = ProbSparse().sample(torch.tensor(time), sampled)
    with on("native"), mock.patch("torch.randint", return_value=sample):
        layer_equals(layer, lambda x: oracle(x)[0], time)


def test_the_sample_is_spread_over_the_sequence_and_follows_the_seed():
    first, second = (ProbSparse(seed=n).sample(torch.tensor(10), 2000) for n in (0, 1))
    assert first.bincount().min() > 150 and first.max() == 9
    assert not torch.equal(first, second)


@pytest.mark.parametrize("more", ["", "+ sparsemax", "+ learned-sinks + alibi", "+ bahdanau"])
def test_the_other_queries_weigh_their_keys_alike_whatever_the_score(more):
    weights = weights_of(layer_of(f"probsparse(2) {more}"), torch.randn(2, 40, 16))
    lazy = ((weights - 1 / 40).abs() < 1e-7).all(-1)
    assert ((~lazy).sum(-1) == 8).all()


def test_the_mean_is_over_the_keys_that_a_query_may_see():
    (q, k, v), mask = qkv(40), torch.rand(40, 40) < 0.5
    found = regard.attend(q, k, v, "probsparse(1)", mask=mask)
    means = mask / mask.sum(1, keepdim=True) @ v
    assert (((found - means).abs().amax(-1) > 1e-4).sum(-1) == 4).all()


def test_fewer_queries_than_keys_choose_among_themselves():
    q, k, v = qkv(30, 300)
    found = regard.attend(q, k, v, "probsparse(1)")
    attended = (found - regard.attend(q, k, v)).abs().amax(-1) < 1e-5
    assert (attended.sum(-1) == 4).all()


def test_training_and_evaluation_agree_and_draw_no_random_number():
    layer, x = layer_of("probsparse"), torch.randn(2, 50, 16)
    state, expected = torch.get_rng_state(), layer(x)
    equal(layer.train()(x), expected, 0)
    assert torch.equal(torch.get_rng_state(), state)
