import pytest
import torch
from transformers import NystromformerConfig
from transformers.models.nystromformer.modeling_nystromformer import NystromformerSelfAttention

import regard
from regard import RegardError
from regard.backends.dispatch import watch_backends, watch_calls
from tests.harness import equal, layer_of, plain, qkv, with_gradients
from tests.oracles import attend_equals, layer_equals, tie


@pytest.mark.parametrize("time", [6, 24])
@pytest.mark.parametrize("width", [None, 5])
def test_it_equals_transformers(time, width):
    layer = layer_of(regard.parts.Nystrom(6, width))
    config = NystromformerConfig(
        hidden_size=16, num_attention_heads=2, num_landmarks=6, segment_means_seq_len=time
    )
    oracle = tie(layer, NystromformerSelfAttention(config), "query key value")
    oracle.init_option = "exact"  # Its default scales the inverse's start by the whole batch.
    oracle.conv_kernel_size, oracle.conv.padding = width, (2, 0)

    def theirs(x):
        weights = {"conv.weight": layer.stages["nystrom"].taps[:, None, :, None]} if width else {}
        return layer.projections.output(torch.func.functional_call(oracle, weights, x)[0])

    layer_equals(layer, theirs, time)


def test_runs_of_unequal_length_and_many_steps_give_the_formula_with_a_true_inverse():
    def formula(q, k, v):
        def weights(a, b):
            return (a @ b.mT / 8**0.5).softmax(3)

        k, v = (x.repeat_interleave(2, dim=1) for x in (k, v))
        of_q, of_k = (
            torch.stack([run.mean(2) for run in x.split([3, 2, 3, 2], 2)], 2) for x in (q, k)
        )
        return weights(q, of_k) @ weights(of_q, of_k).inverse() @ weights(of_q, k) @ v

    inputs = [x.double() for x in qkv(10, kv_heads=2)]
    attend_equals("nystrom(4, iterations=30)", formula, inputs)


def test_a_true_inverse_is_exact_when_every_token_equals_its_landmark():
    q, k, v = (x.double() for x in qkv(12))
    q, k = (x[:, :, :4].repeat_interleave(3, dim=2) for x in (q, k))
    equal(regard.attend(q, k, v, "nystrom(4, iterations=30)"), plain(q, k, v))


@pytest.mark.parametrize("length", [1, 3, 4])
def test_a_short_row_gets_plain_attention_even_beside_a_long_one(length):
    inputs, real = qkv(11, kv_heads=2), torch.arange(11) >= torch.tensor([[11 - length], [0]])
    mask = real[:, None, None]
    found = with_gradients(lambda *x: regard.attend(*x, "nystrom(4)", mask=mask), *inputs)
    expected = with_gradients(lambda *x: plain(*x, mask=mask), *inputs)
    equal([x[0] for x in found], [x[0] for x in expected])
    assert not torch.allclose(found[0][1], expected[0][1], atol=1e-2)


def test_attend_returns_the_weights_that_it_applied_with_dropout():
    q, k, v = qkv(13)
    out, weights = regard.attend(q, k, v, "nystrom(4)", dropout=0.5, return_weights=True)
    equal(weights @ v, out)
    assert not torch.allclose(out, regard.attend(q, k, v, "nystrom(4)"), atol=1e-2)


def test_the_kernel_takes_both_long_products():
    with watch_backends() as used, watch_calls() as calls:
        layer_of("nystrom(6, 3)")(torch.randn(2, 50, 16), key_mask=torch.rand(2, 50) < 0.8)
    assert used == {"native"}
    assert [call.shape for call in calls] == [(2, 2, 6, 50), (2, 2, 50, 6)]


def test_bfloat16_rounds_only_the_result():
    narrow = [x.bfloat16() for x in qkv(40)]
    expected = regard.attend(*(x.float() for x in narrow), "nystrom(8)").bfloat16()
    assert torch.equal(regard.attend(*narrow, "nystrom(8)"), expected)
    with torch.autocast("cpu"):
        assert torch.equal(regard.attend(*narrow, "nystrom(8)"), expected)


@pytest.mark.parametrize(
    "other", ["sigmoid", "sparsemax", "learned-sinks", "talking-heads", "top-k"]
)
def test_weights_other_than_softmaxs_are_refused(other):
    with pytest.raises(RegardError, match=f"nystrom and {other}.*plain softmax"):
        layer_of(f"nystrom + {other}")


def test_a_mistake_is_named():
    with pytest.raises(RegardError, match="convolution must be odd"):
        layer_of("nystrom(convolution=4)")
    with pytest.raises(RegardError, match=r"weights for its convolution.*regard\.Attention"):
        regard.attend(*qkv(5), "nystrom(convolution=3)")
    with pytest.raises(RegardError, match="3 queries and 5 keys"):
        regard.attend(*qkv(3, 5), "nystrom")
    with pytest.raises(RegardError, match="nystrom and causal"):
        regard.attend(*qkv(5), "nystrom", causal=True)
