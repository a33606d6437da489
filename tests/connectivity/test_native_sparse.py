import sys
from unittest import mock

import pytest
import torch

from regard import RegardError
from tests.harness import equal, layer_of, plain, weights_of
from tests.oracles import fla, layer_equals, merged, projected


@pytest.fixture
def naive_nsa(monkeypatch):
    """Its file imports a mean over blocks that is written in Triton."""

    def mean_pooling(x, size, *_):
        return torch.stack([block.mean(1) for block in x.split(size, dim=1)], dim=1)

    for name in ("fla.ops.utils", "fla.ops.utils.pooling"):
        monkeypatch.setitem(sys.modules, name, mock.Mock(mean_pooling=mean_pooling))
    return fla("nsa").naive_nsa


def gates_of(layer, x):
    """Each [batch, time, head]."""
    return layer.stages["native-sparse"].gates(x).sigmoid().unflatten(-1, (-1, 3)).unbind(-1)


@pytest.mark.filterwarnings("ignore:Flash Attention is not installed")
def test_it_equals_flash_linear_attention_and_a_window(naive_nsa):
    """The oracle needs 16 heads in a group, and its own window needs a GPU."""
    layer = layer_of("native-sparse(4, 5, 6) + grouped-query(2)", 64, 32)
    with torch.no_grad():
        for weight in layer.parameters():
            weight /= 2

    def oracle(x):
        (q, k, v), (first, second, third) = projected(layer, x), gates_of(layer, x)
        by_time = [t.transpose(1, 2) for t in (q, k, v)]
        two = naive_nsa(*by_time, first, second, block_counts=5, block_size=4).transpose(1, 2)
        return merged(layer, two + third.mT[..., None] * plain(q, k, v, causal=True, window=6))

    layer_equals(layer, oracle, 42)


def test_before_a_block_is_whole_it_is_causal_attention_under_two_gates():
    layer = layer_of("native-sparse(8, 3, 7)")

    def oracle(x):
        _, second, third = gates_of(layer, x)
        gate = (second + third).mT[..., None]
        return merged(layer, gate * plain(*projected(layer, x), causal=True))

    layer_equals(layer, oracle, 7)


def test_a_rows_weights_sum_to_its_gates():
    layer, x = layer_of("native-sparse(3, 4, 2)"), torch.randn(2, 30, 16)
    equal(weights_of(layer, x).sum(-1)[..., 2:], sum(gates_of(layer, x)).mT[..., 2:])


def test_alibi_acts_on_the_means_as_the_same_bias_written_out_does():
    layer, bare = layer_of("native-sparse(3, 4, 2) + alibi"), layer_of("native-sparse(3, 4, 2)")
    bare.load_state_dict(layer.state_dict(keep_vars=True), assign=True)
    distance = (torch.arange(30)[:, None] - torch.arange(30)).abs()
    bias = -torch.tensor([2**-4, 2**-8])[None, :, None, None] * distance
    layer_equals(layer, lambda x: bare(x, bias=bias), 30)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [("native-sparse(blocks=2)", "3 or more"), ("native-sparse + shaw(values=true)", "means")],
)
def test_what_it_cannot_do_is_refused_with_the_reason(spec, reason):
    with pytest.raises(RegardError, match=reason):
        layer_of(spec)
