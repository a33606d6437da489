import pytest
import torch

from regard import Attention, RegardError
from tests.harness import each_backend, equal, layer_of, on, randomised, weights_of, with_gradients


def twins(context_dim):
    oracle = randomised(
        torch.nn.MultiheadAttention(24, 3, batch_first=True, kdim=context_dim, vdim=context_dim)
    )
    weights = [oracle.q_proj_weight, oracle.k_proj_weight, oracle.v_proj_weight]
    if context_dim == 24:
        weights = oracle.in_proj_weight.chunk(3)
    layer = Attention("multi-head", 24, 3, context_dim=context_dim)
    names, biases = ("query", "key", "value"), oracle.in_proj_bias.chunk(3)
    for name, weight, bias in zip(names, weights, biases, strict=True):
        getattr(layer.projections, name).load_state_dict({"weight": weight, "bias": bias})
    layer.projections.output.load_state_dict(oracle.out_proj.state_dict())
    return layer, oracle


@each_backend
def test_self_attention_equals_pytorch(backend):
    (layer, oracle), x = twins(24), torch.randn(2, 19, 24)
    real = torch.arange(19) < torch.tensor([[19], [11]])
    with on(backend):
        found = with_gradients(lambda x: layer(x, key_mask=real), x)
    equal(found, with_gradients(lambda x: oracle(x, x, x, key_padding_mask=~real)[0], x))


def test_cross_attention_and_its_weights_equal_pytorch():
    (layer, oracle), x, h = twins(10), torch.randn(2, 5, 24), torch.randn(2, 9, 10)
    real = torch.arange(9) >= torch.tensor([[0], [4]])
    out, weights = oracle(x, h, h, key_padding_mask=~real, average_attn_weights=False)
    equal(layer(x, h, key_mask=real), out)
    equal(weights_of(layer, x, h, key_mask=real), weights)


@each_backend
def test_a_sequence_of_only_padding_gives_the_output_bias(backend):
    layer, real = layer_of("multi-head"), torch.tensor([[True], [False]]).expand(2, 7)
    with on(backend):
        out = layer(torch.randn(2, 7, 16), key_mask=real)
    assert torch.equal(out[1], layer.projections.output.bias.expand(7, -1))


def test_the_width_must_split_into_the_heads():
    with pytest.raises(RegardError, match="width of 10 cannot be split into 3 heads"):
        Attention("multi-head", 10, 3)
